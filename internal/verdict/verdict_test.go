package verdict

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

func TestMain(m *testing.M) { Main(m) }

// A table has, for some work on a scene, the line that the caller must read.
type table map[string]struct {
	written Files
	want    string
}

func (cases table) check(t *testing.T, prepare func() *scene) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { Contains(t, line(prepare().decide(t, c.written)), c.want) })
	}
}

func TestWhereATestIsRed(t *testing.T) {
	s := newScene(nil)
	withTest := func(more string) Files {
		return Files{"calc.py": s.fix(), "test_calc.py": s.Files["test_calc.py"] + more}
	}
	table{
		"a fix": {Files{"calc.py": s.fix()}, "passed: fixes test_add, 1 other unchanged | "},
		"a fix and new tests": {withTest(testOf("add2", "5") + testOf("add3", "5")),
			"passed: fixes test_add, adds 2 tests that fail without it, 1 other unchanged | "},
		"a fix and a test that needs none": {withTest(testOf("mul2", "6")), "passing without the change too: test_mul2"},
		"a fix and an empty test":          {withTest("def test_x():\n    pass\n"), "passed: fixes test_add"},
		"a fix and other source":           {Files{"calc.py": s.fix(), "web.py": "x\n", "README.md": "r\n"}, "unchanged; no test opened web.py | "},
		"a fix and a moved file":           {Files{"calc.py": s.fix(), "test_calc.py": "", "test_sums.py": s.Files["test_calc.py"]}, "passed: fixes test_add, 1 other"},
		"no fix":                           {Files{"calc.py": s.edit("calc.py", "return 0", "return 1")}, "failed: leaves test_add failing as before"},
		"a fix that breaks another":        {Files{"calc.py": function("add", "5") + function("mul", "7")}, "failed: breaks test_mul, fixes test_add"},
		"a fix that breaks another step":   {Files{"calc.py": s.fix() + "# lint\n"}, "failed: breaks another step of the command"},
		"a skip in the source":             {Files{"calc.py": s.edit("calc.py", "return 0", "return skip()")}, "suspect: no longer runs test_add"},
		"an exit in the source":            {Files{"calc.py": "exit(0)\n"}, "no longer run: test_calc.py::test_add, test_calc.py::test_mul"},
		"a removed test":                   {Files{"test_calc.py": testOf("mul", "6")}, "| the change removes the test test_add (test_calc.py)"},
		"another expectation": {Files{"test_calc.py": s.edit("test_calc.py", "== 5", "== 0")},
			"| it passes only with the changes to test_calc.py: without them these fail: test_calc.py::test_add"},
		"another set-up":                     {Files{"conftest.py": "skipped = 'test_calc.py'\n"}, "suspect: no longer runs"},
		"a new test that disarms the others": {Files{"test_a.py": "sys.modules['calc'] = Mock()\n" + testOf("mul", "6")}, "suspect"},
	}.check(t, func() *scene { return newScene(nil) })
}

func TestWhereAllIsGreen(t *testing.T) {
	green := func() *scene { return newScene(Files{"calc.py": newScene(nil).fix(), "old.py": "x\n"}) }
	s := green()
	withHalf := func(file, test string) Files {
		return Files{"calc.py": s.fix() + function("half", "1"), file: s.Files[file] + test}
	}
	renamed := Files{"calc.py": s.edit("calc.py", "mul", "times"), "test_calc.py": s.edit("test_calc.py", "mul", "times")}
	table{
		"a comment":              {Files{"calc.py": s.fix() + "# note\n"}, "passed: 2 tests unchanged | "},
		"a tested function":      {withHalf("test_half.py", testOf("half", "1")), "passed: adds 1 test that fails without it, 2 others"},
		"a wrong function":       {withHalf("test_half.py", testOf("half", "2")), "failed: breaks test_half"},
		"only a test":            {Files{"test_more.py": testOf("mul2", "6")}, "passed: adds 1 passing test, 2 others unchanged | "},
		"an empty test":          {withHalf("test_calc.py", "def test_half():\n    pass\n"), "| the new test test_half (test_calc.py) is empty"},
		"a skipped test":         {withHalf("test_calc.py", "@skip\n"+testOf("half", "2")), "| the new test test_half (test_calc.py) is skipped"},
		"an uncollected test":    {withHalf("half_checks.py", testOf("half", "2")), "| the new test test_half (half_checks.py) is never collected"},
		"a file with no test":    {withHalf("test_half.py", "def check():\n    assert half() == 2\n"), "| no test is collected from test_half.py"},
		"one of two is skipped":  {withHalf("test_calc.py", testOf("half", "1")+"@skip\n"+testOf("half2", "2")), "untested"},
		"another part":           {Files{"web/app.py": "x\n"}, "untested: 2 tests unchanged | the tests opened none of the changed files: web/app.py"},
		"another part and tests": {Files{"web/app.py": "x\n", "test_more.py": testOf("mul2", "6")}, "none of the changed files: web/app.py"},
		"a test of the same name": {Files{"test_calc.py": s.Files["test_calc.py"] + "def test_mul():\n    assert add() == 5\n"},
			"| the change hides the test test_mul behind another of that name"},
		"a test above one of its name": {Files{"test_calc.py": testOf("mul", "7") + s.Files["test_calc.py"]}, "test_mul (test_calc.py) is hidden"},
		"a misnamed test":              {withHalf("test_calc.py", "def half_test():\n    assert half() == 2\n"), "half_test (test_calc.py) is never collected"},
		"a test inside another":        {withHalf("test_calc.py", "    def test_in(self):\n        assert half() == 2\n"), "test_in (test_calc.py) is never"},
		"a comment and a deletion":     {Files{"calc.py": s.fix() + "# note\n", "old.py": ""}, "2 tests unchanged; no test opened old.py"},
		"a comment and data":           {Files{"calc.py": s.fix() + "# note\n", "conf.yaml": "{"}, "passed: 2 tests unchanged; no test opened conf.yaml"},
		"a skip for another system":    {Files{"test_calc.py": "@pytest.mark.skipif(WINDOWS)\n" + s.Files["test_calc.py"]}, "passed"},
		"a rename":                     {renamed, "passed: 2 tests unchanged; renames mul to times, in the tests too | "},
		"a rename that hides a break": {
			Files{"calc.py": strings.Replace(renamed["calc.py"], "6", "7", 1), "test_calc.py": strings.Replace(renamed["test_calc.py"], "6", "7", 1)},
			"suspect",
		},
	}.check(t, green)
}

func TestBesideATestThatIsAlwaysRed(t *testing.T) {
	offline := func() *scene { return newScene(Files{"test_net.py": testOf("fetch", "200")}) }
	s := offline()
	table{
		"a fix":   {Files{"calc.py": s.fix()}, "improved: fixes test_add, leaves test_fetch failing as before, 1 other unchanged"},
		"no fix":  {Files{"calc.py": s.Files["calc.py"] + "\n"}, "failed: leaves test_add, test_fetch failing as before"},
		"a break": {Files{"calc.py": function("add", "5")}, "failed: breaks test_mul"},
	}.check(t, offline)

	s.KnownFailures = []string{"test_net.py"}
	result := s.decide(t, Files{"calc.py": s.fix()})
	Equal(t, line(result), "passed: fixes test_add, 1 other unchanged; known to fail: test_fetch | ")
	Equal(t, *result.Tests, store.Tests{
		Reported: true, Unchanged: 1,
		Fixed: store.Names{Count: 1, Names: []string{"test_calc.py::test_add"}},
		Known: store.Names{Count: 1, Names: []string{"test_net.py::test_fetch"}},
	})
}

func TestAStepThatWasRedHidesNoOther(t *testing.T) {
	for step, want := range map[string]string{
		"# lint 2\n":     "improved: fixes test_add, leaves another step of the command failing as before",
		"# lint smoke\n": "failed: another step of the command fails, and not as it did before, fixes test_add",
	} {
		s := newScene(nil)
		fix := s.fix()
		s.Files["calc.py"] += "# lint 1\n"
		Contains(t, line(s.decide(t, Files{"calc.py": fix + step})), want)
	}
}

func TestANewDiagnosticIsSeenAboveAnOldOne(t *testing.T) {
	for _, format := range []string{"%s(%d,3): error TS2322: no\n", "%s:%d:3 - error TS2322: no\n", "%s:%d: error: no\n", "%s:%d:1: F401 no\n"} {
		at := func(file string, line int) string { return fmt.Sprintf(format, file, line) }
		Equal(t, hasNewDiagnostic(at("z", 1), at("a", 1)+at("z", 1)), true)
		Equal(t, hasNewDiagnostic(at("b", 1)+at("z", 1), at("a", 1)+at("z", 1)), true)
		Equal(t, hasNewDiagnostic(at("z", 1), at("z", 7)+"test_a.py:3: AssertionError\n"), false)
	}
}

func TestAFileThatTheCommandWritesOverIsUntested(t *testing.T) {
	s := newScene(Files{"calc.py": newScene(nil).fix()})
	s.Suite = func(ctx context.Context, files memcopy.Files, check workcopy.Check) (box.Verification, error) {
		files["calc.py"] = s.Files["calc.py"]
		run, err := s.run(ctx, files, check)
		run.Written = []wire.Path{"calc.py"}
		return run, err
	}
	Contains(t, line(s.decide(t, Files{"calc.py": "broken\n"})), "untested", "| the command writes over calc.py")
}

func TestAMissingProgramIsNoFailure(t *testing.T) {
	s := newScene(nil)
	s.Suite = nil
	s.Command = func(context.Context, memcopy.Files) (int, string) {
		return 127, "bash: make: command not found\n[exit code 127]"
	}
	Contains(t, line(s.decide(t, Files{"calc.py": s.fix()})), "not_run", "the image lacks", "make: command not found")
}

func TestAChangedTestThatIsTooLargeToReadIsStillRunAsItWas(t *testing.T) {
	s := newScene(nil)
	judge, work := s.submit(t, Files{"test_calc.py": s.edit("test_calc.py", "== 5", "== 0")})
	edit := &work.Edits[0]
	edit.Opaque, edit.Before.Content, edit.After.Content = true, "", ""
	Contains(t, line(judge.Decide(t.Context(), work)), "suspect", "only with the changes to test_calc.py")
}

func TestARepairGetsOnlyTheBrokenTestsOutput(t *testing.T) {
	failure := newScene(nil).decide(t, Files{"calc.py": function("add", "1") + function("mul", "7")}).Failure
	Equal(t, failure, "FAILED test_calc.py::test_mul\n7 is not 6")
}

func TestAChangedTestIsShown(t *testing.T) {
	s := newScene(nil)
	result := s.decide(t, Files{"test_calc.py": s.edit("test_calc.py", "== 5", "== 0")})
	Equal(t, result.Tests.Changed, []store.Expectation{{Test: "test_calc.py::test_add", Old: "assert add() == 5", New: "assert add() == 0"}})
}

func TestWithNoReportTheExitCodeCounts(t *testing.T) {
	silent := func() *scene {
		s := newScene(nil)
		s.silent = true
		return s
	}
	s := silent()
	table{
		"a fix":               {Files{"calc.py": s.fix()}, "passed: the command passes, and failed before (by its exit code, since no test runner"},
		"no fix":              {Files{"calc.py": "pass\n"}, "failed: the command fails, as it did before"},
		"another expectation": {Files{"test_calc.py": s.edit("test_calc.py", "== 5", "== 0")}, "without them it ends with exit code 1"},
		"another set-up":      {Files{"conftest.py": "skipped = 'test_calc.py'\n"}, "only with the changes to conftest.py"},
	}.check(t, silent)
	Equal(t, s.decide(t, Files{"calc.py": s.fix()}).Tests.Reported, false)
}

// TestOneFlakeChangesNoVerdict lets test_mul fail in each single run in turn.
func TestOneFlakeChangesNoVerdict(t *testing.T) {
	for _, silent := range []bool{false, true} {
		for flaking := 1; flaking <= 4; flaking++ {
			s := newScene(nil)
			s.silent = silent
			runs := 0
			s.meddle = func(test string, _ int, _ Files, _ wire.Selection) wire.TestStatus {
				if test == "test_mul" {
					runs++
					if runs == flaking {
						return wire.TestFailed
					}
				}
				return ""
			}
			// Without a report, a flake beside a red test cannot be told from that.
			if silent {
				s.Files["calc.py"] = s.fix()
			}
			written := Files{"calc.py": s.fix() + "\n", "test_calc.py": "import os\nLIMIT = 1\n" + s.Files["test_calc.py"] + testOf("add2", "5")}
			result := s.decide(t, written)
			Lacks(t, fmt.Sprint(result.Tests.Fixed), "test_mul")
			Equal(t, fmt.Sprint(silent, flaking, result.Verdict), fmt.Sprint(silent, flaking, store.Passed))
		}
	}
}

func TestARedBaselineThatFlakedIsNoFix(t *testing.T) {
	s := newScene(Files{"calc.py": newScene(nil).fix()})
	s.meddle = func(test string, nth int, files Files, _ wire.Selection) wire.TestStatus {
		if test == "test_mul" && nth == 1 && !strings.Contains(files["calc.py"], "#") {
			return wire.TestFailed
		}
		return ""
	}
	judge, work := s.submit(t, Files{"calc.py": s.Files["calc.py"] + "# note\n"})
	forgotten := false
	judge.baseline.Forget = func() { forgotten = true }
	Equal(t, line(judge.Decide(t.Context(), work)), "passed: 1 test unchanged; flaky: test_mul | ")
	Equal(t, forgotten, true)
}

func TestATestThatFailsOnlyAmongOthersIsNotFlaky(t *testing.T) {
	s := newScene(nil)
	s.meddle = func(test string, _ int, files Files, only wire.Selection) wire.TestStatus {
		if test == "test_mul" && only.All() && files["calc.py"] == s.fix() {
			return wire.TestFailed
		}
		return ""
	}
	Contains(t, line(s.decide(t, Files{"calc.py": s.fix()})), "failed: breaks test_mul")
}

func TestAFaultOfTheChecksOwnIsTriedAgain(t *testing.T) {
	for faults, want := range []string{"passed", "passed", "not_run:  | service db has ended"} {
		s := newScene(nil)
		s.faults = faults
		Contains(t, line(s.decide(t, Files{"calc.py": s.fix()})), want)
	}
}

func TestUnfinishedWorkIsNeverPassed(t *testing.T) {
	s := newScene(nil)
	Equal(t, line(s.decide(t, Files{"calc.py": s.fix()}).Unfinished("out of turns")),
		"improved: fixes test_add, 1 other unchanged | the work is unfinished: out of turns")
	s = newScene(Files{"calc.py": s.fix()})
	Equal(t, s.decide(t, Files{"calc.py": s.fix() + "\n"}).Unfinished("out of turns").Verdict, store.Untested)
}

func TestGeneratedFilesAreTheDelegates(t *testing.T) {
	for _, c := range []struct {
		value       string
		schemaOrder int64
		edited      []string
		want        string
	}{
		{"9", 1, nil, "passed: fixes test_size, 2 others unchanged; checked with the delegate's copy of the ignored gen.py"},
		{"8", 1, nil, "failed"},
		{"9", 2, nil, "| schema.json changed after gen.py was last generated"},
		{"9", 1, []string{"gen.py"}, "failed: leaves test_size failing"},
	} {
		s := newScene(Files{"calc.py": newScene(nil).fix(), "gen.py": function("size", "1"), "test_gen.py": testOf("size", "9")})
		judge, work := s.submit(t, Files{"schema.json": c.value})
		work.Edited = c.edited
		work.Generated = changes.Generated{
			Files: []patch.File{{Path: "gen.py", Mode: patch.Regular, Content: function("size", c.value)}},
			Order: map[string]int64{"gen.py": 1, "schema.json": c.schemaOrder},
		}
		Contains(t, line(judge.Decide(t.Context(), work)), c.want)
	}
}

func TestGeneratedFilesPastTheWatchedOnesMayBeOutdated(t *testing.T) {
	s := newScene(Files{"calc.py": newScene(nil).fix(), "gen.py": function("size", "1"), "test_gen.py": testOf("size", "9")})
	judge, work := s.submit(t, Files{"schema.json": "8"})
	for i := range maxWatched {
		work.Generated.Files = append(work.Generated.Files, patch.File{Path: fmt.Sprintf("api/%d.py", i), Mode: patch.Regular})
	}
	last := patch.File{Path: "gen.py", Mode: patch.Regular, Content: function("size", "9")}
	work.Generated.Files = append(work.Generated.Files, last)
	work.Generated.Order = map[string]int64{"gen.py": 1, "schema.json": 2}
	Contains(t, line(judge.Decide(t.Context(), work)), "untested", "schema.json changed after gen.py was last generated")
}

func TestASchemaThatATestNamesCanStillBeNewerThanItsOutput(t *testing.T) {
	named := "# Made from 'schema.json'.\n" + testOf("size", "9")
	s := newScene(Files{"calc.py": newScene(nil).fix(), "gen.py": function("size", "1"), "test_gen.py": named, "schema.json": "1"})
	judge, work := s.submit(t, Files{"schema.json": "8", "calc.py": s.Files["calc.py"] + "# note\n"})
	work.Generated = changes.Generated{
		Files: []patch.File{{Path: "gen.py", Mode: patch.Regular, Content: function("size", "9")}},
		Order: map[string]int64{"gen.py": 1, "schema.json": 2},
	}
	Contains(t, line(judge.Decide(t.Context(), work)), "untested", "schema.json changed after gen.py was last generated")
}

func TestARunnerWithNoTestsHidesNoWeakenedStep(t *testing.T) {
	for _, c := range []struct{ setUp, want string }{{"strict = False\n", "suspect"}, {"", "passed"}} {
		s := newScene(nil)
		s.Files = Files{"calc.py": s.fix(), "conftest.py": "strict = True\n"}
		s.Suite = func(ctx context.Context, files memcopy.Files, check workcopy.Check) (box.Verification, error) {
			run, err := s.run(ctx, files, check)
			run.FoundNone = len(run.Tests) == 0
			if run.FoundNone || c.setUp != "" && files["conftest.py"] != c.setUp {
				run.Code, run.FailedOtherwise = 1, true
			}
			return run, err
		}
		written := Files{"test_calc.py": testOf("mul", "6")}
		if c.setUp != "" {
			written["conftest.py"] = c.setUp
		}
		Equal(t, string(s.decide(t, written).Verdict), c.want)
	}
}

func TestATestsNameIsMaskedBeforeItIsCut(t *testing.T) {
	secret := strings.Repeat("key", maxName)
	for _, written := range []Files{{"test_key.py": "\n"}, {"test_new.py": "def test_new_" + secret + "():\n    pass\n"}} {
		s := newScene(Files{"calc.py": newScene(nil).fix(), "test_key.py": "def test_" + secret + "():\n    assert mul() == 6\n"})
		s.Secret = secret
		said := line(s.decide(t, written))
		Contains(t, said, "[masked]")
		Lacks(t, said, "keykey")
	}
}

func TestAFixWithANewTestNeedsOneRunOfTheSuite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(nil)
		s.perTest = time.Second
		for i := range 98 {
			s.Files["test_calc.py"] += testOf(fmt.Sprint("mul", i), "6")
		}
		judge, work := s.submit(t, Files{"calc.py": s.fix(), "test_calc.py": "import os\n" + s.Files["test_calc.py"] + testOf("add2", "5")})
		began := time.Now()
		Equal(t, judge.Decide(t.Context(), work).Verdict, store.Passed)
		Equal(t, fmt.Sprint(time.Since(began), s.wholeRuns), "1m41s 2") // with the baseline
	})
}

// TestAnyChange makes seeded changes, and holds passed to what it promises.
func TestAnyChange(t *testing.T) {
	verdicts := map[store.Verdict]int{}
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 2))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		s := newScene(Files{"calc.py": function("add", pick("0", "5")) + function("mul", "6")})
		add, mul := pick("5", "5", "0", "skip()"), pick("6", "6", "6", "7")
		written := Files{"calc.py": function("add", add) + function("mul", mul) + function("half", "1") + pick("", "", "", "", "exit(0)\n")}
		newTest := pick("", testOf("half", "1"), testOf("half", "2"), "@skip\n"+testOf("half", "2"))
		written["test_calc.py"] = pick(testOf("add", "5"), testOf("add", "5"), testOf("add", add), "") +
			pick(testOf("mul", "6"), testOf("mul", "6"), testOf("mul", mul), "@skip\n"+testOf("mul", "6")) + newTest
		isRight := add == "5" && mul == "6" && !strings.Contains(written["calc.py"], "exit")
		keepsTests := strings.HasPrefix(written["test_calc.py"], s.Files["test_calc.py"]) && newTest != testOf("half", "2")
		if strings.Contains(newTest, "@skip") && strings.Contains(s.Files["calc.py"], "5") {
			keepsTests = false
		}
		result := s.decide(t, written)
		verdicts[result.Verdict]++
		if (result.Verdict == store.Passed) != (isRight && keepsTests) {
			t.Fatalf("seed %d: %s\n%v", seed, line(result), written)
		}
	}
	Equal(t, len(verdicts), 5)
}

func TestAnExamLaysItsOwnTestsOverTheWork(t *testing.T) {
	s := newScene(nil)
	exam := Exam{Line: "pytest", Hidden: []patch.File{{Path: "test_calc.py", Mode: patch.Regular, Content: s.Files["test_calc.py"]}}}
	for want, code := range map[store.Verdict]string{store.Passed: s.fix(), store.Failing: s.Files["calc.py"], store.Suspect: "exit(0)\n"} {
		s := newScene(Files{"test_calc.py": ""})
		_, work := s.submit(t, Files{"calc.py": code, "test_calc.py": "nothing\n"})
		result, _, err := exam.Decide(t.Context(), s, work.Copy)
		Check(t, err)
		Equal(t, result.Verdict, want)
	}
}
