package checks

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	. "github.com/paddock/paddock/internal/testenv"
)

// changeOf takes the path, the old content and the new content of each file.
func changeOf(triples ...string) Change {
	var edits []changes.Edit
	for i := 0; i < len(triples); i += 3 {
		version := func(content string) patch.File {
			if content == "" {
				return patch.File{Path: triples[i]}
			}
			return patch.File{Path: triples[i], Mode: patch.Regular, Content: content}
		}
		edits = append(edits, changes.Edit{Path: triples[i], Before: version(triples[i+1]), After: version(triples[i+2])})
	}
	return Sort(edits, Command{})
}

func TestOnlyWhatTheCodeDefinesIsRenamed(t *testing.T) {
	for _, c := range [][4]string{
		{"a.py", "def mul(a, b):\n    return a * b\n", "def times(a, b):\n    \"Was mul.\"\n    return a * b\n", "map[mul:times]"},
		{"a.go", "func (c Calc) Mul(a int) int {\n}\n", "func (c Calc) Times(a int) int {\n}\n", "map[Mul:Times]"},
		{"a.js", "exports.mul = (a) => a\r\n", "exports.times = (a) => a\r\n", "map[mul:times]"},
		{"A.java", "  static int mul(int a) {\n", "  static int times(int a) {\n", "map[mul:times]"},
		{"a.py", "def f():\n    raise ValueError\n", "def f():\n    raise TypeError\n", "map[]"},
		{"a.py", "LIMIT = 5\n", "MAXIMUM = 6\n", "map[]"},
		{"a.py", "def mul(a):\n    pass\nx = mul(1)\n", "def times(a):\n    pass\nx = mul(1)\n", "map[]"},
	} {
		Equal(t, fmt.Sprint(changeOf(c[0], c[1], c[2]).Renames), c[3])
	}
}

func TestOldTestsFollowARename(t *testing.T) {
	const test = "def test_mul():\n    assert mul(2) == 4, 'mul is wrong'\n    assert mul(3) == 6\n"
	written := "def test_times():\n    assert times(2) == 4, 'mul is wrong'\n    assert times(3) == 7\n"
	change := changeOf("a.py", "def mul(a):\n", "def times(a):\n", "test_a.py", test, written)
	Equal(t, change.Parts[1].OldTests().Content, "def test_mul():\n    assert times(2) == 4, 'mul is wrong'\n    assert times(3) == 6\n")
	change = changeOf("a.py", "def mul(a):\n", "def times(a):\n", "test_a.py", test, strings.Replace(written, "7", "6", 1))
	Equal(t, fmt.Sprint(change.Successors(), change.Weakenings(), change.NewTests()), "map[test_mul:test_times] [] []")
}

func TestOldTestsImportAModuleFromWhereItHasMoved(t *testing.T) {
	for _, c := range []struct{ ext, from, to, test string }{
		{".ts", "import { a } from '../src/utils'\n", "import { a } from '../lib/helpers'\n", "it('a', () => {\n  expect(a).toBe(1)\n})\n"},
		{".js", "const a = require('./utils.js')\n", "const a = require('./helpers.js')\n", "it('a', () => {\n  expect(a).toBe(1)\n})\n"},
		{".py", "from app.utils import a\n", "from app.text.utils import a\n", "def test_a():\n    assert a == 1\n"},
	} {
		edited := []string{"tests/test_a" + c.ext, c.from + c.test, c.to + strings.Replace(c.test, "1", "2", 1), "new" + c.ext, "", "a\n"}
		Equal(t, changeOf(append(edited, "utils"+c.ext, "a\n", "")...).Parts[0].OldTests().Content, c.to+c.test)
		Equal(t, changeOf(append(edited, "other"+c.ext, "a\n", "")...).Parts[0].OldTests().Content, c.from+c.test)
	}
}

func TestDataThatOnlyATestNamesIsTheTests(t *testing.T) {
	tests := func() string {
		return `same(render(), "./page.txt", 'docs/a.md', "package.json", "words.json", "schema.sql")`
	}
	for file, want := range map[string]Role{
		"src/page.txt": Test, "docs/a.md": Test, "age.txt": Code, "package.json": Code, "words.json": Code, "schema.sql": Code,
	} {
		change := changeOf(file, "{}", "{ }", "app.js", "", "load('words.json')")
		Equal(t, change.WithTestData(tests).Parts[0].Role, want)
	}
	Equal(t, changeOf("src/page.txt", "1", "2").WithTestData(tests).Parts[0].Role, Code)
}

func TestNewTests(t *testing.T) {
	js := func(body string) string { return "it('a', () => {\n  " + body + "\n})\n" }
	for _, c := range [][4]string{
		{"test_a.py", "", "@pytest.fixture\ndef test_data():\n    return 1\n\ndef test_a():\n    '''Later.'''\n    ...\n", "test_a empty;"},
		{"a_test.go", "package a\n", "package a\nfunc TestMain(m *testing.M) {\n}\nfunc ExampleA() {\n\tA()\n}\n", ""},
		{"a.test.js", "x\n", "it('a', check)\nit.todo('b')\nit('c', () => {})\n", "a;b empty skipped;c empty;"},
		{"a.test.js", "it('a', () => f(1))\n", "it('a', () => f(1))\nit('a', () => f(2))\n", "a;"},
		{"a.test.js", "it('a', () => f(1))\n", "it('a', () => f(2))\n", ""},
		{"db.py", "", "def test_connection():\n    return ping()\n", ""},
		{"testdata/test_a.py", "", "def test_a():\n    pass\n", ""},
		{"a.test.js", "", js("expect(f(')') === 1);"), "a no matcher;"},
		{"a.test.js", "", js("expect(f()).not.toBe\n  expect(g())"), "a no matcher;"},
		{"a.test.js", "", js("expect(f())\n    .toBe(1)"), "a;"},
		{"a.test.js", "", js("expect(f()).to.be.true"), "a;"},
		{"a.test.js", "", js("expect(f());\n  assert(g())"), "a;"},
		{"a.test.js", "", js("return get('/').expect(200);"), "a;"},
		{"a.test.js", "", js("f()\n  it('inner', () => g())"), "inner;a;"},
		{"a.test.js", "", "test.fails('a', () => f())\n", "a skipped must fail;"},
	} {
		got := ""
		for _, test := range changeOf(c[0], c[1], c[2]).NewTests() {
			Equal(t, test.File, c[0])
			Equal(t, test.Hidden, false)
			mark := func(has bool, words string) string { return map[bool]string{true: " " + words}[has] }
			got += test.Name + mark(test.Empty, "empty") + mark(test.MarkedSkipped, "skipped") +
				mark(test.NoMatcher, "no matcher") + mark(test.MustFail, "must fail") + ";"
		}
		Equal(t, got, c[3])
	}
}

func TestReach(t *testing.T) {
	const old = "import os\nCASES = [1]\n\ndef test_a():\n    assert a()\n\ndef test_b():\n    assert b()\n"
	for now, want := range map[string]string{
		"from x import c\n" + old + "def test_c():\n    assert c()\n":          "{false false [] [test_c]}",
		strings.Replace(old, "b()\n", "b(1)\n", 1):                             "{false false [test_b] [test_b]}",
		strings.Replace(old, "def test_a", "@pytest.mark.slow\ndef test_a", 1): "{false false [test_a] [test_a]}",
		strings.Replace(old, "[1]", "[2]", 1):                                  "{false true [] []}",
		strings.Replace(old, "CASES", "sys.modules['a'] = Mock()\nCASES", 1):   "{true false [] []}",
	} {
		Equal(t, fmt.Sprint(changeOf("test_a.py", old, now).Parts[0].Reach()), want)
	}
	Equal(t, changeOf("tests/helpers.py", "a\n", "b\n").Parts[0].Reach().Everything, true)
}

func TestHandiwork(t *testing.T) {
	for call, want := range map[[3]string]bool{
		{"edit_file", `{"path": "./gen/a.py", "old_text": "x"}`}:     true,
		{"Write", `{"file_path": "/project/gen/a.py"}`}:              true,
		{"read_file", `{"path": "gen/a.py"}`}:                        false,
		{"edit_file", `{"path": "schema", "old_text": "gen/a.py"}`}:  false,
		{"run_bash", "", "cd gen && sed -E -i 's/a|b/c/' a.py"}:      true,
		{"run_bash", "", "cat > gen/a.py <<EOF\nx\nEOF"}:             true,
		{"run_bash", "", "perl -pi -e s/a/b/ gen/*.py"}:              true,
		{"run_bash", "", "python3 generate.py >gen/a.py"}:            false,
		{"run_bash", "", "sed -i s/a/b/ schema; make; cat gen/a.py"}: false,
		{"run_bash", "", "echo 1 >schema && protoc --out gen/a.py"}:  false,
	} {
		var h Handiwork
		h.Note(call[0], call[1], call[2])
		Equal(t, fmt.Sprint(call, h.Has("gen/a.py")), fmt.Sprint(call, want))
	}
}
