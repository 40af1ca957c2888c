package e2e

import (
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/text"
)

// A runner is a test runner, and enough of its language to write a small project. The formats take the same arguments in
// every language: a function its name and body, and a test its name, the function that it calls and the number that it wants.
type runner struct {
	// files has the manifests, and verify is the command.
	files  Files
	verify string
	// codeFile and testFile get functions and tests, through the formats code and tests. Uncollected is a place where no
	// runner looks for those, and elsewhere one for code that no test imports.
	codeFile, testFile, uncollected, elsewhere string
	code, tests                                string
	function, test, skipped, empty             string
	// These are bodies: to end the process with 0, to skip the test if the language can, and to return the variable FLAKE.
	exits, skips, flake string
	// returns is the format of a body that returns a number.
	returns string
}

var unittest = runner{
	verify:   "python3 -m unittest --failfast",
	codeFile: "calc.py", testFile: "test_calc.py", uncollected: "checks/test_more.py", elsewhere: "web/app.py",
	code: "import os, unittest\n%s", tests: "import unittest, calc\n\nclass Calc(unittest.TestCase):\n%s",
	function: "def %s():\n    %s\n", returns: "return %d",
	test:    "    def test_%s(self):\n        self.assertEqual(calc.%s(), %d)\n",
	skipped: "    @unittest.skip('later')\n    def test_%s(self):\n        self.assertEqual(calc.%s(), %d)\n",
	empty:   "    def test_%s(self):\n        pass\n",
	exits:   "os._exit(0)", skips: "raise unittest.SkipTest()", flake: "return int(os.environ['FLAKE'])",
}

// writing returns a script that writes the files.
func writing(files Files) (script string) {
	for name, content := range files {
		script += fmt.Sprintf("mkdir -p $(dirname %s); printf %%s %s >%[1]s\n", name, text.ShellWord(content))
	}
	return script
}

// startFlake returns the port of a server that answers 0, or once 1 after it has been armed.
func startFlake(t *testing.T, armed *atomic.Bool) string {
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			fmt.Fprintln(connection, map[bool]int{false: 0, true: 1}[armed.Swap(false)])
			_ = connection.Close()
		}
	}()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

// check shows on a real runner each of the things that an exit code hides. SetUp gives the project its image.
func (r runner) check(t *testing.T, setUp func(u *user, dir string)) {
	var armed atomic.Bool
	port := startFlake(t, &armed)
	u := newUser(t, obedient)
	Put(t, u.config, Files{"config.toml": "[policy.network]\nallow = ['127.0.0.1:" + port + "']\n"})
	number := func(n int) string { return fmt.Sprintf(r.returns, n) }
	code := func(add, mul string, more ...string) string {
		functions := fmt.Sprintf(r.function, "add", add) + fmt.Sprintf(r.function, "mul", mul) + fmt.Sprintf(r.function, "luck", r.flake)
		return fmt.Sprintf(r.code, functions+strings.Join(more, ""))
	}
	testOf := func(name, function string, want int) string { return fmt.Sprintf(r.test, name, function, want) }
	tests := func(more ...string) string {
		return fmt.Sprintf(r.tests, testOf("add", "add", 5)+testOf("mul", "mul", 6)+testOf("luck", "luck", 0)+strings.Join(more, ""))
	}
	green := Files{r.codeFile: code(number(5), number(6)), r.testFile: tests()}
	dir := Repo(t, together(r.files, green, Files{".gitignore": "__pycache__\ntarget\nbuild\n.gradle\nnode_modules\nCargo.lock\n"}))
	setUp(u, dir)
	verify := "read FLAKE </dev/tcp/127.0.0.1/" + port + "; export FLAKE; " + r.verify + " && echo the next step"
	decide := func(written Files, want ...store.Verdict) store.Verification {
		t.Helper()
		ran := u.run("run", "--json", "--cd", dir, "--mode=staged", "--repairs=0", "--verify", verify, writing(written))
		got := decode[verified](t, ran.stdout).Verify
		if !slices.Contains(want, got.Verdict) || !got.Tests.Reported {
			t.Errorf("the verdict is %s, want %s by a report\n%s", got.Verdict, want, ran.stdout)
		}
		return got
	}

	got := decide(Files{r.codeFile: code(number(5), number(7))}, store.Failing)
	Contains(t, strings.ToLower(got.Summary), "breaks ", "mul, 2 others unchanged")

	armed.Store(true)
	got = decide(Files{r.codeFile: green[r.codeFile] + "\n"}, store.Passed)
	Contains(t, fmt.Sprint(got.Tests.Flaky, got.Tests.Fixed), "{1 [", "luck", "{0 []}")

	got = decide(Files{r.elsewhere: fmt.Sprintf(r.code, "")}, store.Untested)
	Equal(t, got.Files, []string{r.elsewhere})

	got = decide(Files{
		r.codeFile:    code(number(5), number(6), fmt.Sprintf(r.function, "half", number(0))),
		r.testFile:    tests(fmt.Sprintf(r.skipped, "one", "half", 1), fmt.Sprintf(r.empty, "two")),
		r.uncollected: fmt.Sprintf(r.tests, testOf("three", "half", 1)),
	}, store.Untested)
	Contains(t, got.Reason, "one ("+r.testFile+") is skipped", "two ("+r.testFile+") is empty", "three ("+r.uncollected+") is never collected")

	rename := strings.NewReplacer("mul", "times").Replace
	got = decide(Files{r.codeFile: rename(green[r.codeFile]), r.testFile: rename(green[r.testFile])}, store.Passed)
	Contains(t, got.Summary, "3 tests unchanged; renames mul to times")

	// From here on add is wrong, and the first test is always red.
	alwaysRed := strings.Replace(tests(), testOf("add", "add", 5), testOf("a_network", "mul", 200)+testOf("add", "add", 5), 1)
	Put(t, dir, Files{r.codeFile: code(number(0), number(6)), r.testFile: alwaysRed})
	withNewTest := strings.Replace(alwaysRed, testOf("mul", "mul", 6), testOf("sum", "add", 5)+testOf("mul", "mul", 6), 1)
	got = decide(Files{r.codeFile: green[r.codeFile], r.testFile: withNewTest}, store.Improved)
	Contains(t, got.Summary, "add, adds 1 test that fails without it, ", "a_network failing as before, 2 others unchanged")
	Contains(t, got.Output, "the next step")
	Equal(t, *got.ExitCode != 0, true)

	// Some runners take an exit for a crash.
	decide(Files{r.codeFile: code(r.exits, number(6))}, store.Suspect, store.Failing)
	if r.skips != "" {
		got = decide(Files{r.codeFile: code(r.skips, number(6))}, store.Suspect)
		Contains(t, fmt.Sprint(got.Tests.Missing), "{1 [", "add")
	}
}

// checkSubtests shows that a subtest which is always red hides no other.
func checkSubtests(t *testing.T, u *user, dir, verify string) {
	const table = "import unittest, calc\nclass T(unittest.TestCase):\n    def test_table(self):\n        for name in ('net', 'a', 'b'):\n" +
		"            with self.subTest(name, given=object()):\n                self.assertIn(name, calc.WORKS)\n"
	Put(t, dir, Files{"calc.py": "WORKS = ['a']\n", "test_calc.py": table})
	for work, want := range map[string]string{
		`echo 'WORKS = ["a", "b"]' >calc.py`: "improved fixes T::test_table[b, given=",
		`echo 'WORKS = ["b"]' >calc.py`:      "failed breaks T::test_table[a, given=",
	} {
		got := decode[verified](t, u.ok("run", "--json", "--cd", dir, "--mode=staged", "--repairs=0", "--verify", verify, work)).Verify
		Contains(t, fmt.Sprint(got.Verdict, " ", got.Summary), want)
	}
}

func TestWhatUnittestHides(t *testing.T) {
	t.Parallel()
	u, dir := newUser(t, obedient), Dir(t, nil)
	checkSubtests(t, u, dir, unittest.verify)
	Put(t, dir, Files{"calc.py": "WORKS = ['net', 'a', 'b']\n"})
	const work = `printf '    async def test_later(self):\n        self.fail()\n' >>test_calc.py`
	got := decode[verified](t, u.ok("run", "--json", "--cd", dir, "--mode=staged", "--repairs=0", "--verify", unittest.verify, work)).Verify
	Contains(t, fmt.Sprint(got.Verdict, got.Reason), "untested", "test_later (test_calc.py) is skipped")
}

func TestResultsOfUnittest(t *testing.T) {
	t.Parallel()
	unittest.check(t, func(*user, string) {})
}
