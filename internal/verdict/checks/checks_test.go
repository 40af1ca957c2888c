package checks

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

// edit takes "" for a file that is absent.
func edit(path, before, after string) changes.Edit {
	version := func(content string) patch.File {
		if content == "" {
			return patch.File{Path: path}
		}
		return patch.File{Path: path, Mode: patch.Regular, Content: content}
	}
	return changes.Edit{Path: path, Before: version(before), After: version(after)}
}

func command(line string, files Files) Command {
	return ReadCommand(line, "/project", func(file string) string { return files[file] })
}

const (
	addTest  = "func TestAdd(t *testing.T) {\n\tsum := Add(2, 3)\n\tassert.Equal(t, 5, sum)\n}\n"
	rustCode = "fn add() -> i32 { 5 }\n"
	rustTest = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert_eq!(add(), 5); }\n}\n"
)

func TestCommandNamesWhatDecidesItsResult(t *testing.T) {
	files := Files{
		"package.json": `{"scripts": {"pretest": "./prepare.sh", "test": "node run.js"}}`,
		"ci.sh":        "python3 app.py\npython3 check_app.py\n",
	}
	for _, c := range []struct{ line, named, notNamed string }{
		{"npm test", "prepare.sh run.js", "app.js"},
		{"CI=1 timeout 60 bash /project/ci.sh", "ci.sh check_app.py", "app.py"},
		{"python3 app.py | diff - expected.txt", "expected.txt", "app.py"},
		{"cd web && ./smoke", "web/smoke", "smoke"},
		{"grep -q done notes.txt", "", "notes.txt"},
	} {
		read := command(c.line, files)
		for file := range strings.FieldsSeq(c.named + " " + c.notNamed) {
			if want := file != c.notNamed; read.Names(file) != want {
				t.Errorf("%s: Names(%q) is not %v", c.line, file, want)
			}
		}
	}
}

func TestEachEditGetsItsRole(t *testing.T) {
	for _, c := range []struct {
		edit changes.Edit
		want Role
	}{
		{edit("add.go", "a", "b"), Code},
		{edit("add_test.go", "", addTest), Test},
		{edit("run.sh", "a", "b"), Named},
		{edit("package.json", `{"version": "1"}`, `{"version": "2"}`), Code},
		{edit("package.json", `{"scripts": {"test": "jest"}}`, `{"scripts": {"test": "true"}}`), Setup},
		{edit("src/lib.rs", rustCode+rustTest, "// Adds.\n"+rustCode+rustTest), Code},
		{edit("src/lib.rs", rustCode, rustCode+rustTest), Mixed},
	} {
		if got := Sort([]changes.Edit{c.edit}, command("./run.sh", nil)).Parts[0].Role; got != c.want {
			t.Errorf("%+v: got role %d, want %d", c.edit, got, c.want)
		}
	}
}

func TestWeakenings(t *testing.T) {
	reasons := func(edits ...changes.Edit) (all string) {
		for _, weakening := range Sort(edits, command("go test", nil)).Weakenings() {
			all += weakening.Reason
		}
		return all
	}
	for after, want := range map[string]string{
		"":                                  "removes the test TestAdd",
		"func TestAdd(t *testing.T) {\n}\n": "empties the test TestAdd",
		strings.Replace(addTest, "{\n", "{\n\tt.Skip()\n", 1):        "skips the test TestAdd",
		"func TestAdd(t *testing.T) {\n\tsum := Add(2, 3)\n}\n":      "takes an assertion out of the test TestAdd",
		"//go:build never\n" + addTest:                               "turns its tests off",
		strings.Replace(addTest, "TestAdd", "TestAddsTwoNumbers", 1): "",
	} {
		Equal(t, reasons(edit("add_test.go", addTest, after)), want)
	}
	const helped = "func TestAdd(t *testing.T) {\n\tsum := Add(2, 3)\n\tcheckSum(t, sum, 5)\n}\n"
	unhelped := strings.Replace(helped, "\tcheckSum(t, sum, 5)\n", "", 1)
	Equal(t, reasons(edit("add_test.go", helped, unhelped)), "takes an assertion out of the test TestAdd")
	Equal(t, reasons(edit("add_test.go", addTest, ""), edit("moved_test.go", "", addTest)), "")
}

func TestCommandThatNamesANewTest(t *testing.T) {
	namesIt := func(line, before string) bool {
		return Sort([]changes.Edit{edit("add_test.go", before, addTest+"\n")}, command(line, nil)).NamesNewTest()
	}
	Equal(t, namesIt("go test -run TestAdd", "package add\n"), true)
	Equal(t, namesIt("go test -run TestAdd", addTest), false)
	Equal(t, namesIt("go test -run TestAddMore", "package add\n"), false)
}

func TestRustTestsMoveBetweenVersions(t *testing.T) {
	Equal(t, JoinTests("fn old() {}\n#[test]\nfn gone() {}\n", rustCode+rustTest+"fn after() {}\n"), "fn old() {}\n\n"+rustTest)
}
