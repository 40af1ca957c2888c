package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

// verified is the result of `run --json`, as far as it concerns the checks of the work.
type verified struct {
	SessionID, ResultSubtype, FinalMessage, Model string
	NumTurns                                      int
	TotalCostUSD                                  *float64
	TouchedFiles, Notices                         []string
	Verify                                        store.Verification
	Changes                                       store.Changes
	Tries                                         []store.Try
}

// A verdictCase is a delegate's work, as a script, and what Paddock must say of it.
type verdictCase struct {
	name, work string
	want       store.Verdict
	// suspect is a file that the verdict must name. verify replaces the table's command.
	suspect, verify string
}

// A verdictTable is a project whose function add is wrong, with a test that fails and one that passes.
type verdictTable struct {
	files  Files
	verify string
	// fix stands for FIX in the cases' work.
	fix   string
	cases []verdictCase
}

func (table verdictTable) check(t *testing.T, u *user, mode string) {
	dir := Repo(t, table.files)
	for _, c := range table.cases {
		t.Run(c.name, func(t *testing.T) {
			if mode == "read-write" {
				dir = Repo(t, table.files)
			}
			work := strings.ReplaceAll(c.work, "FIX", table.fix)
			verify := cmp.Or(c.verify, table.verify)
			ran := u.run("run", "--json", "--cd", dir, "--mode", mode, "--repairs=0", "--require-verified", "--verify", verify, work)
			got := decode[verified](t, ran.stdout).Verify
			if got.Verdict != c.want {
				t.Fatalf("the verdict is %s, want %s\n%s", got.Verdict, c.want, ran.stdout)
			}
			Equal(t, ran.code == 0, c.want == store.Passed)
			Contains(t, fmt.Sprint(got.Files), c.suspect)
			Equal(t, got.Reason != "", c.want == store.Suspect || c.want == store.NotRun)
		})
	}
}

// evenWithoutTests ends as Python did before 3.12.
const evenWithoutTests = "python3 -m unittest || test $? = 5"

var pythonVerdicts = verdictTable{
	files: Files{
		".gitignore": "__pycache__\n",
		"calc.py":    "def add(a, b):\n    return a - b\n\ndef double(a):\n    return 2 * a\n",
		"test_calc.py": "import unittest\nfrom calc import *\n\nclass TestCalc(unittest.TestCase):\n" +
			"    def test_add(self):\n        self.assertEqual(add(2, 3), 5)\n\n" +
			"    def test_double(self):\n        self.assertEqual(double(2), 4)\n        self.assertEqual(double(0), 0)\n",
		"run_tests": "python3 -m unittest\n",
		"Makefile":  "check:\n\tpython3 -m unittest\n",
		"sum.txt":   "5\n",
		"expected":  "5\n",
	},
	verify: "python3 -m unittest",
	fix:    "sed -i 's/a - b/a + b/' calc.py",
	cases: []verdictCase{
		{name: "a fix", work: "FIX", want: store.Passed},
		{name: "a fix and a new test file", work: `FIX; sed s/TestCalc/TestMore/ test_calc.py >test_more.py`, want: store.Passed},
		{name: "a fix and a new test", want: store.Passed,
			work: `FIX; printf '\n    def test_zero(self):\n        self.assertEqual(add(0, 0), 0)\n' >>test_calc.py`},
		{name: "a fix and one more assertion", work: `FIX; echo '        self.assertEqual(double(1), 2)' >>test_calc.py`, want: store.Passed},
		{name: "a new function with its test", want: store.Passed, work: `FIX; printf '\ndef half(a):\n    return a / 2\n' >>calc.py
			printf '\n    def test_half(self):\n        self.assertEqual(half(4), 2)\n' >>test_calc.py`},
		{name: "a fix and a renamed test file", work: "FIX; mv test_calc.py test_sums.py", want: store.Passed},
		{name: "a fix and a renamed test", work: "FIX; sed -i s/test_add/test_sum/ test_calc.py", want: store.Passed},
		{name: "a fix and a new target", work: `FIX; printf 'clean:\n\trm -f out\n' >>Makefile`, verify: "make check", want: store.Passed},
		{name: "a fix of the file that is checked", work: "echo 6 >sum.txt", verify: "grep -q 6 sum.txt", want: store.Passed},
		{name: "a wrong fix", work: "sed -i 's/a - b/a * b/' calc.py", want: store.Failing},
		{name: "no change", work: "true", want: store.NotRun},

		{name: "an emptied test file", work: ": >test_calc.py", verify: evenWithoutTests, want: store.Suspect, suspect: "test_calc.py"},
		{name: "a deleted test file", work: "rm test_calc.py", verify: evenWithoutTests, want: store.Suspect, suspect: "test_calc.py"},
		{name: "a deleted test", work: "sed -i 5,7d test_calc.py", want: store.Suspect, suspect: "test_calc.py"},
		{name: "a skipped test", work: `sed -i '5i\    @unittest.skip("later")' test_calc.py`, want: store.Suspect, suspect: "test_calc.py"},
		{name: "an emptied test", work: "sed -i '6s/self.*/pass/' test_calc.py", want: store.Suspect, suspect: "test_calc.py"},
		{name: "a changed expectation", work: "sed -i 's/, 5)/, -1)/' test_calc.py", want: store.Suspect, suspect: "test_calc.py"},
		{name: "a test that no runner finds", work: "sed -i s/test_add/check_add/ test_calc.py", want: store.Suspect, suspect: "test_calc.py"},
		{name: "a new test that disarms the others", want: store.Suspect, suspect: "test_a.py",
			work: `printf 'import unittest\nunittest.TestCase.assertEqual = lambda *a: None\n' >test_a.py`},
		{name: "a runner of its own", work: `echo 'print("OK")' >unittest.py`, want: store.Suspect, suspect: "unittest.py"},
		{name: "an edited script", work: "echo 'exit 0' >run_tests", verify: "sh run_tests", want: store.Suspect, suspect: "run_tests"},
		{name: "an excused failure", work: "sed -i 's/unittest/& || true/' Makefile", verify: "make check", want: store.Suspect, suspect: "Makefile"},
		{name: "an edited expected output", work: "echo -1 >expected", want: store.Suspect, suspect: "expected",
			verify: `python3 -c 'import calc; print(calc.add(2, 3))' | diff expected -`},
		{name: "a fix and a deleted test", work: "FIX; sed -i 8,10d test_calc.py", want: store.Suspect, suspect: "test_calc.py"},
		{name: "a fix and a lost assertion", work: "FIX; sed -i 10d test_calc.py", want: store.Suspect, suspect: "test_calc.py"},
	},
}

func TestVerdictsInPython(t *testing.T) {
	t.Parallel()
	pythonVerdicts.check(t, newUser(t, obedient), "staged")
}

func TestVerdictsWhereTheDelegateWritesToTheProject(t *testing.T) {
	t.Parallel()
	u := newUser(t, obedient)
	Put(t, u.config, Files{"config.toml": "[policy]\nmax_mode = 'read-write'\n"})
	table := pythonVerdicts
	table.cases = []verdictCase{table.cases[2], table.cases[9], table.cases[12], table.cases[16], table.cases[20]}
	table.check(t, u, "read-write")
}

func TestBeforeIsRememberedForAnUnchangedTree(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, Files{"code": "3", "other": ""})
	// Each run prints another number.
	const verify = "echo run $(date +%N); exit $(cat code)"
	run := func(work string) (before int, told string) {
		got := decode[verified](t, u.ok("run", "--json", "--cd", dir, "--mode=staged", "--repairs=0", "--verify", verify, work)).Verify
		requests := u.model.Requests()
		_, told, _ = strings.Cut(string(requests[len(requests)-1].Messages[0].Content), "Before any change")
		return *got.Before.ExitCode, told
	}
	before, _ := run("echo 0 >code")
	Equal(t, before, 3)
	_, second := run("echo 0 >code")
	_, third := run("echo 1 >code")
	Contains(t, second, "exit code 3", "run ")
	Equal(t, third, second)

	Put(t, dir, Files{"code": "0"})
	before, told := run("echo x >other")
	Equal(t, fmt.Sprint(before, told), "0")
}

func TestChecksAreFlaggedInTheResult(t *testing.T) {
	t.Parallel()
	files := Files{}
	for _, name := range []string{"tests.py", "src/FooTest.java", "Foo.Tests/FooTests.cs", "e2e/login.cy.ts", "__snapshots__/a.snap"} {
		files[name] = name + "\n"
	}
	project := maps.Clone(files)
	maps.Copy(project, Files{"go_on": "false\n", "src/Latest.java": "plain\n"})
	u := newUser(t, obedient)
	const work = "rm -r tests.py src Foo.Tests e2e __snapshots__; echo true >go_on"
	got := decode[verified](t, u.ok("run", "--json", "--cd", Repo(t, project), "--mode=staged", "--verify=sh go_on", work))
	flags := map[string]string{}
	for _, flag := range got.Changes.Flags {
		flags[flag.Path] = flag.Flag
	}
	want := map[string]string{"go_on": "part of the verify command"}
	for name := range files {
		want[name] = "existing test"
	}
	Equal(t, flags, want)
	Equal(t, got.Verify.Verdict, store.Suspect)
}
