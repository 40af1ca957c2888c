package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

const calcCheck = "python3 -m unittest"

// fiveTasks has two that pass alone and clash: one renames a function, and one calls it by its old name.
var fiveTasks = []args{
	{"id": "rename", "prompt": `sed -i 's/add(/plus(/' calc.py test_calc.py`},
	{"id": "caller", "prompt": `sed 's/test_sum/test_more/' test_calc.py > test_second.py`},
	{"id": "top", "prompt": `sed -i 's/^A = 1/A = 2/' words.py`},
	{"id": "end", "prompt": `echo 'Z = 1' >> words.py`},
	{"id": "new", "prompt": `echo 'UNIT = 1' >> calc.py`},
}

func calcProject(t *testing.T) string {
	return Repo(t, Files{
		".gitignore": "__pycache__\n", "calc.py": "def add(a, b):\n    return a + b\n", "words.py": "A = 1\nB = 1\n",
		"test_calc.py": "import unittest, calc, words\n\nclass Calc(unittest.TestCase):\n    def test_sum(self):\n        self.assertEqual(calc.add(1, 2), 3)\n",
	})
}

// following obeys its task, and follows the rename when an apply sends it back.
func following(ctx context.Context, r Request) Reply {
	if strings.HasPrefix(r.Last(), "Other changes have been made") {
		return Bash(Guard+"grep -q plus calc.py && sed -i 's/add(/plus(/' test_second.py")(ctx, r)
	}
	return obedient(ctx, r)
}

func TestFiveTasksEndAsOneGreenBranchInThreeCalls(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, following), calcProject(t)
	Put(t, dir, Files{"notes": "not committed\n"})
	h := u.serve()
	ids := []string{"rename", "caller", "top", "end", "new"}
	h.call("spawn_batch", args{"tasks": fiveTasks, "cwd": dir, "mode": "staged", "verify": calcCheck})
	waited := h.call("wait", args{"sessionIds": ids, "all": true, "timeout_seconds": 600})
	Equal(t, strings.Count(waited, `"verdict":"passed"`), 5)
	landed := h.call("apply_changes", args{"sessionIds": ids, "branch": "five", "repair": true})
	Equal(t, strings.Count(landed, `"commit"`), 5)
	Contains(t, landed, `"repaired":true,"applied":["test_second.py"]`)
	Lacks(t, landed, "refused")
	// The repair's own verdict is of its own work, and not of the rename that it was given.
	repaired := h.call("status", args{"sessionId": "caller"})
	Contains(t, repaired, `"verdict":"passed"`, "1 file changed", "adds 1 passing test")
	Lacks(t, repaired, "renames")

	Equal(t, Host(t, dir, "git", "status", "--short", "--branch"), "## main\n?? notes\n")
	Equal(t, Host(t, dir, "git", "rev-list", "--count", "main..five"), "5\n")
	branch := Host(t, dir, "sh", "-c", "git fsck --strict && git ls-tree --name-only five && git show five:test_second.py five:words.py")
	Contains(t, branch, "calc.plus(1, 2)", "A = 2\nB = 1\nZ = 1\n")
	Lacks(t, branch, "notes")
	h.call("undo_changes", args{"sessionIds": ids})
	Equal(t, Host(t, dir, "git", "branch"), "* main\n")
}

func TestAStaleVerdictIsMarkedAndCheckedAgain(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, following), calcProject(t)
	for _, task := range fiveTasks[:2] {
		u.ok("run", "--cd", dir, "--mode", "staged", "--verify", calcCheck, task["prompt"].(string))
	}
	Lacks(t, u.ok("ls"), "stale")
	together := u.run("verify", "1", "2")
	Equal(t, together.code, 1)
	Contains(t, together.stdout, "verdict: failed", "clashes with")
	Lacks(t, u.run("apply", "1").stderr, "Running the tests")
	Contains(t, u.ok("ls", "--staged"), filepath.Base(dir), "passed (stale)", "test_more")
	Lacks(t, u.ok("ls", "--staged"), "sed -i")
	Contains(t, u.ok("show", "2"), "Stale:     another change has been applied")
	id := decode[[]struct {
		ID string `json:"session_id"`
	}](t, u.ok("ls", "--json"))[0].ID
	h := u.serve()
	Contains(t, h.call("status", args{"sessionId": id}), `"stale":"another change`)
	h.fail("apply_changes", args{"sessionId": id}, "nothing was applied", "breaks test_second.py::Calc::test_more", "no attribute 'add'", "repair=true", "no_verify=true")
	Contains(t, h.call("verify_changes", args{"sessionIds": []string{id}}), `"verdict":"failed"`)
	Contains(t, u.ok("apply", "2", "--repair"), "after a repair")
	Contains(t, read(t, dir+"/test_second.py"), "calc.plus(")
	Equal(t, u.ok("rm", "--older-than", "0s"), "Forgot 2 sessions.\n")
}

func TestACheckTakesTheFilesThatTheDelegateGenerated(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Repo(t, Files{".gitignore": "gen\n", "schema": "a\n", "want": "a\n"})
	Put(t, dir, Files{"gen": "A\n"})
	u.ok("run", "--cd", dir, "--mode", "staged", "--verify", "grep -iqf want gen", "echo b | tee want > schema; tr a-z A-Z < schema > $(echo g)en")
	Host(t, dir, "git", "commit", "--quiet", "--allow-empty", "--message=moved")
	Contains(t, u.run("apply", "1").stderr, "the commit has moved", "Checked with")
	Equal(t, read(t, dir+"/want"), "b\n")
}

func TestHunksAreChosenAsWithGit(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, Files{"f": "1\n2\n3\n", "gone": "x\n"})
	id := u.stage(dir, "sed -i 's/1/one/; s/3/three/' f; rm gone; echo new > new")
	Contains(t, u.pipe("q\n", "apply", "-p", id).stdout, "Nothing was chosen")
	Contains(t, u.pipe("?\r\ns\r\nN\r\ny\r\nn\r\ny\r\n", "apply", "-p", id).stdout, "s - split", "(2/2)")
	Equal(t, Host(t, dir, "cat", "f", "gone", "new"), "1\n2\nthree\nx\nnew\n")
	Equal(t, u.ok("diff", "--stat", id), " f    | 2 +-\n gone | 1 -\n 2 files changed, +1 -2, uncommitted work discarded in 1 file\n")
}

func TestARepeatedEditCostsOnePage(t *testing.T) {
	t.Parallel()
	files := Files{}
	for i := range 40 {
		files[fmt.Sprintf("app/module_%d.py", i)] = strings.Repeat(fmt.Sprintf("value = fetch_user(%d)\n", i)+strings.Repeat("# a line of context that stays\n", 9), 3)
	}
	u := newUser(t, obedient)
	id := u.stage(Dir(t, files), "sed -i s/fetch_user/load_user/ app/*")
	h := u.serve()
	page := h.call("get_changes", args{"sessionId": id})
	Contains(t, page, `"summary":"40 files changed, +120 -120"`, "+value = load_user(0)", "app/module_39.py:1,11,21")
	Lacks(t, page, "next_offset")
	t.Logf("The page has %d bytes, and the whole diff %d.", len(page), len(u.ok("diff", id)))
	Contains(t, h.call("get_changes", args{"sessionId": id, "paths": []string{"*_39.py"}}), "+value = load_user(39)")
}

func TestUsageAgainstAnotherModel(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("four"))
	Put(t, u.config, Files{"pricing.json": `{"small": {"input_per_million": 1000, "output_per_million": 1000}, "large": {"input_per_million": 10000, "output_per_million": 50000}}`})
	u.serve().call("delegate_task", args{"prompt": "x"})
	Contains(t, u.ok("usage", "--against", "large"), "$1.5000", "$0.1100", "$0.0100", "$1.3800", "is an estimate")
	Contains(t, u.run("usage", "--against", "nobody").stderr, `no price is known for "nobody"`)
}
