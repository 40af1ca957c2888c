//go:build linux

package filetools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

// project makes a working directory named shop, and enters it.
func project(t *testing.T, files Files) string {
	root := filepath.Join(Dir(t, nil), "code", "shop")
	Put(t, root, files)
	t.Chdir(root)
	t.Setenv("HOME", Dir(t, nil))
	return root
}

func TestAPathThatMeansSomethingElse(t *testing.T) {
	root := project(t, Files{"src/a.py": "x\n", "@types/b": "own\n", "types/b": "other\n"})
	for _, path := range []string{
		root[1:] + "/src/a.py", "~/code/shop/src/a.py", "$HOME/shop/src/a.py", "shop/src/a.py", "/src/a.py", `src\a.py`,
		`"src/a.py"`, "src/a.py\n", "@src/a.py", "src/a.py:1:5", "file://" + root + "/src/a.py",
	} {
		Contains(t, Must(Read(t.Context(), root, wire.Read{Path: path}))(t), "1\tx\n[That file's path is ", "src/a.py]")
	}
	Equal(t, Must(Read(t.Context(), root, wire.Read{Path: "@types/b"}))(t), "1\town\n")

	write := func(path string) (string, error) { return Write(root, wire.Write{Path: path, Content: "y"}) }
	for path, meant := range map[string]string{
		root[1:] + "/src/b.py": root + "/src/b.py", "~/x": os.Getenv("HOME") + "/x", `src\new\c.py`: "src/new/c.py",
		"shop/__init__.py": "shop/__init__.py",
	} {
		Contains(t, Must(write(path))(t), "to "+meant+".")
		Equal(t, string(Must(os.ReadFile(meant))(t)), "y")
	}
	Check(t, os.RemoveAll("shop"))
	for _, path := range []string{"shop/src/d.py", "/src/d.py"} {
		_, err := write(path)
		Fails(t, err, "seems to mean src/d.py")
	}
	for _, path := range []string{"src/a.py:12", "src/a.py#L3-L4", "@src/a.py"} {
		_, err := write(path)
		Fails(t, err, "seems to mean src/a.py;")
	}
	Equal(t, Must(List(""))(t), "@types/\nsrc/\ntypes/\n")
	Must(write("./shop/src/d.py"))(t)
}

func TestBracketsInAGlob(t *testing.T) {
	root := project(t, Files{"app/[id]/page.tsx": "x", "app/(auth)/[[...sign-in]]/page.js": "x", "a1.go": "x", "b1.go": "x"})
	for glob, want := range map[string]string{
		"app/[id]/page.tsx": "app/[id]/page.tsx", `app/\[id\]/*`: "app/[id]/page.tsx", "**/[id]/**": "app/[id]/page.tsx",
		"**/(auth)/[[...sign-in]]/page.js": "app/(auth)/[[...sign-in]]/page.js", "app/[id]/": "app/[id]/page.tsx",
		"[a]1.go": "a1.go",
	} {
		Equal(t, Must(Find(t.Context(), root, wire.Find{Pattern: glob}))(t), want+"\n")
	}
	Equal(t, Must(Grep(t.Context(), root, wire.Grep{Pattern: "x", Path: "app/**/*.tsx"}))(t), "app/[id]/page.tsx:1:x\n")
}

func TestAFailedEditNamesTheDifference(t *testing.T) {
	for _, c := range [][3]string{
		{"func f() {\n\treturn 1\n}\n", "func f() {\n    return 1", "in line 2 the file has 1 tab where old_text has 4 spaces"},
		{"x\n\t\tcall(a)\n", "    call(a)", "in line 2 the file has 2 tabs where old_text has 4 spaces"},
		{"say = “hi there”\n", `say = "hi there"`, `a curly quote (“, in JSON \u201c) where old_text has '"'`},
		{"the list in\u00a0current\n", "list in current", "a no-break space"},
		{"one two  \nthree\n", "one two\nthree", "2 spaces where old_text has the line's end"},
		{`it\u2019s here`, "it’s here", `the escape \u2019 written out where old_text has a curly quote`},
		{"from a — to b\n", "from a - to b", "an em dash"},
		{"def f(name):\n  return nmae + 1\n", "nmade", `the nearest word is "nmae"`},
		{"alpha\nbeta\n", "2\tbeta", "starts with a line number"},
		{"total = a + b\n", "total = a - b", "old_text is not in it. The nearest"},
	} {
		_, _, err := replaceText(c[0], c[1], "new", false)
		Fails(t, err, c[2])
	}
}

func TestALazyWriteChangesNothing(t *testing.T) {
	const code, lazy = "a = 1\nb = 2\nc = 3\nd = 4\n", "a = 5\n# ... the rest is unchanged ...\n"
	root := project(t, Files{"a.py": code})
	_, err := Write(root, wire.Write{Path: "a.py", Content: lazy})
	Fails(t, err, "a.py is unchanged", "in place of 4 lines", "edit_file")
	_, err = Edit(root, wire.Edit{Path: "a.py", Old: strings.TrimSpace(code), New: lazy})
	Fails(t, err, "a.py is unchanged", "in place of 4 lines")
	Equal(t, string(Must(os.ReadFile("a.py"))(t)), code)
	Must(Write(root, wire.Write{Path: "a.py", Content: "a = 5\n"}))(t)
}
