package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

// A fixHistory is a Python project that grows by a function at a time.
type fixHistory struct {
	t   *testing.T
	dir string
}

// newHistory has a policy that the user trusts, and has not committed.
func newHistory(t *testing.T, u *user) fixHistory {
	h := fixHistory{t: t, dir: Repo(t, together(function("base", "1"), testOf("base", "1"), Files{"tests/__init__.py": ""}))}
	Put(t, h.dir, Files{".paddock.toml": "verify = 'python3 -B -m unittest'\n", ".git/info/exclude": ".paddock.toml\n*-eval.toml\n"})
	u.ok("policy", "trust", "--yes", "--cd", h.dir)
	return h
}

func function(name, value string) Files {
	return Files{name + ".py": "def " + name + "():\n    return " + value + "\n"}
}

func testOf(name, value string) Files {
	return Files{"tests/test_" + name + ".py": "import unittest, " + name + "\n\nclass Test(unittest.TestCase):\n" +
		"    def test_it(self):\n        self.assertEqual(" + name + "." + name + "(), " + value + ")\n"}
}

// add commits a function with its test.
func (h fixHistory) add(name, value, message string, flags ...string) string {
	return commitFiles(h.t, h.dir, message, together(function(name, value), testOf(name, value)), flags...)
}

func (h fixHistory) git(args ...string) { Host(h.t, h.dir, "git", args...) }

func (h fixHistory) tasks() string { return read(h.t, h.dir+"/paddock-eval.toml") }

func TestMine(t *testing.T) {
	t.Parallel()
	u := newUser(t, Steps(Bash("git log --all --format=%s; ls . tests; cat tests/test_base.py"), Echo))
	h := newHistory(t, u)
	h.add("base", "2", "Make base return two, as \"\"\"callers\"\"\" expect\n\nSigned-off-by: Test <test@example.com>")
	commitFiles(t, h.dir, "Only code", function("idle", "1"))
	commitFiles(t, h.dir, "Tidy up, and test what worked", together(function("idle", "0 + 1"), testOf("idle", "1")))
	h.add("bumped", "1", "Bump", "--author=dependabot[bot] <bot@example.com>")
	h.add("bumped", "0", `Revert "Bump"`)
	commitFiles(t, h.dir, "Get it wrong", together(function("wrong", "1"), testOf("wrong", "2")))
	// Its new test passes on the parent, where only the older one fails.
	oldNews := Files{"tests/test_more.py": testOf("idle", "1")["tests/test_idle.py"]}
	commitFiles(t, h.dir, "Get it right", together(function("wrong", "2"), oldNews))
	h.git("checkout", "--quiet", "-b", "feature")
	commitFiles(t, h.dir, "Add a function", function("brand_new", "3"))
	commitFiles(t, h.dir, "Test it", testOf("brand_new", "3"))
	h.git("checkout", "--quiet", "main")
	commitFiles(t, h.dir, "Go on meanwhile", Files{"README.md": "words"})
	h.git("merge", "--quiet", "--no-ff", "--message", "Merge pull request #1 from example/feature", "feature")
	Put(t, h.dir, function("base", "'work in progress'"))

	said := u.ok("eval", "mine", "--cd", h.dir)
	Contains(t, said, "Of 7 candidates: 2 kept, 5 dropped", "2  its tests pass on the parent", "1  a bot made it",
		"1  it is a revert", "1  its tests do not pass on the commit")
	Contains(t, h.tasks(), "Add a function\n\nTest it", "the statement is too thin", "does not give: brand_new", "Make base return two")
	Lacks(t, h.tasks(), "Signed-off-by", "Merge pull", "README")
	Contains(t, u.ok("eval", "check", h.dir, "--repeat", "1"), "Sound: 2 of 2 tasks")

	u.evaluate(h.dir, "--task", "make-base-*").wants(t, 0, "f")
	Contains(t, u.model.Requests()[1].Last(), "Start of the task", "base.base(), 1")
	Lacks(t, u.model.Requests()[1].Last(), "return two", "idle")
	Equal(t, Host(t, h.dir, "git", "status", "--porcelain"), " M base.py\n")
	Equal(t, u.leftovers(), nil)
}

func TestMineGoesOnAndKeepsTheUsersEdits(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("Add the function 'second', which returns 2."))
	h := newHistory(t, u)
	first := h.add("first", "1", "Add first")
	second := h.add("second", "2", "Add second")
	Contains(t, u.ok("eval", "mine", "--cd", h.dir, "--limit", "1", "--backend", "default"), "has 1 task from history")
	Contains(t, h.tasks(), second, "which returns 2", "written_by_model = 'small'")
	Lacks(t, string(u.model.Requests()[0].Body), "return 2")

	edited := strings.ReplaceAll(h.tasks(), "\n", "\r\n") + "# mine"
	Put(t, h.dir, Files{"paddock-eval.toml": edited})
	Contains(t, u.ok("eval", "mine", "--cd", h.dir), "Of 1 candidate: 1 kept")
	Equal(t, strings.HasPrefix(h.tasks(), edited), true)
	Contains(t, h.tasks(), "solution = '"+first)

	// A task that the user has deleted stays away, until the file goes.
	Put(t, h.dir, Files{"paddock-eval.toml": edited})
	Contains(t, u.ok("eval", "mine", "--cd", h.dir), "has 1 task from history")
	Check(t, os.Remove(h.dir+"/paddock-eval.toml"))
	Contains(t, u.ok("eval", "mine", "--cd", h.dir), "has 2 tasks from history")
	Equal(t, strings.Count(h.tasks(), "[[tasks]]"), 2)
}

func TestMineKeepsNothingThatProvesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	h := newHistory(t, u)
	commitFiles(t, h.dir, "Leave no test to run", together(function("added", "1"), Files{"tests/test_base.py": "import added\n"}))
	r := u.run("eval", "mine", "--cd", h.dir)
	Equal(t, r.code, 1)
	Contains(t, r.stdout, "1  its tests do not pass on the commit")
	Contains(t, u.run("eval", "mine", "--cd", h.dir, "--since", "2099-01-01").stdout, "Read 0 commits")

	for dir, want := range map[string]string{Repo(t, Files{"a": ""}): "paddock init --yes", Dir(t, nil): "not in a git repository"} {
		r := u.run("eval", "mine", "--cd", dir)
		Equal(t, r.code, 2)
		Contains(t, r.stderr, want)
	}
}
