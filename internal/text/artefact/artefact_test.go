package artefact

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func functions(count int) (code string) {
	for i := range count {
		code += fmt.Sprintf("def f%d():\n    return %d\n\n", i, i)
	}
	return code
}

func TestACommentInPlaceOfCode(t *testing.T) {
	for _, comment := range []string{
		"# ... the rest is unchanged ...", "// ... existing code ...", "/* ... full function ... */", "(rest of methods ...)",
		"/* remaining methods */", "# rest of implementation...", "-- Rest of the file remains the same", "// ...",
		"<!-- other sections omitted for brevity -->", "{/* keep existing code here */}", "# 其余代码保持不变", "... rest of the code ...",
	} {
		found := Find("a.py", functions(30), functions(1)+comment+"\n")
		if found == nil || !found.Certain {
			t.Fatalf("%s passes: %v", comment, found)
		}
		Contains(t, found.What, "in place of 58 lines")
		// It is the file's own, once it is there.
		Equal(t, Find("a.py", functions(30)+comment, functions(1)+comment), nil)
	}
	// With nothing lost, only a reviewer can tell.
	Equal(t, Find("new.py", "", functions(1)+"# ... the rest is unchanged ...\n").Certain, false)
}

func TestWhatCameWithTheText(t *testing.T) {
	for _, c := range [][4]string{
		{"notes.txt", "a\nb\n", "1\ta\n2\tb\n3\tc\n", "line numbers"},
		{"notes.txt", "a\nb\n", "     1|a\n     2|b\n", "line numbers"},
		{"copy.py", "", "1\timport a\n2\t\n3\ta.b()\n", "line numbers"},
		{"a.py", functions(3), functions(1) + "[more follows; continue with offset=4]\n", "a tool's note"},
		{"a.js", "x = 'long'\n", "x = 'lo… [2000 more bytes in this line]\n", "a tool's note"},
		{"a.py", functions(2), strings.ReplaceAll(functions(3), "\n", `\n`), `\n where`},
		{"a.py", "", "```python\nx = 1\n```\n", "code fence"},
	} {
		found := Find(c[0], c[1], c[2])
		if found == nil || !found.Certain {
			t.Fatalf("%q passes", c[2])
		}
		Contains(t, found.What, c[3])
	}
}

func TestHonestWritesPass(t *testing.T) {
	for _, c := range [][3]string{
		{"a.py", functions(30), functions(1)},
		{"a.py", functions(3), "class A(Protocol):\n    def f(self):\n        ...\n"},
		{"a.py", functions(3), "# The rest of the file is parsed lazily, which keeps the start quick.\n# Loading...\n"},
		{"a.js", functions(3), "const [a,\n...rest] = f(\n...other\n)\nf(\n[...existing]\n)\n"},
		{"a.go", functions(3), "// Existing code calls this with nil.\n// The other cases are unchanged by this option.\n"},
		{"README.md", "one\ntwo\n", "Add this:\n```js\n// ... existing code ...\n```\n"},
		{"ids.tsv", "a\nb\n", "1\ta\n2\tb\n"},
		{"list.txt", "", "1\tapples\n2\tpears\n"},
		{"steps.md", "a\nb\n", "1. a\n2. b\n"},
		{"a.json", "", `{"text": "a\nb\nc\n"}`},
		{"a.md", "", "```\nx\n```\n"},
	} {
		Equal(t, Find(c[0], c[1], c[2]), nil)
	}
}
