package verdict

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/box"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// function returns the source of one that returns a value, and testOf that of a test which expects a value of one.
func function(name, value string) string {
	return fmt.Sprintf("def %s():\n    return %s\n\n", name, value)
}

func testOf(name, want string) string {
	return fmt.Sprintf("def test_%s():\n    assert %s() == %s\n\n", name, strings.TrimRight(name, "0123456789"), want)
}

// A scene is a project with a stand-in for pytest, which knows only such functions and tests. It reads calc.py and gen.py,
// and the files whose names start with test_.
type scene struct {
	memcopy.Project
	// silent makes it a runner that gives no report.
	silent bool
	// meddle, if set, may replace a result. Nth counts the runs of that test on the same files, from 1.
	meddle func(test string, nth int, files Files, only wire.Selection) (status wire.TestStatus)
	// faults is how many runs on changed files fail to start.
	faults int
	// perTest is the time that each test takes.
	perTest time.Duration

	mu     sync.Mutex
	counts map[string]int
	// wholeRuns counts those that were not narrowed.
	wholeRuns int
}

// newScene has a wrong add, with a test, and a right mul, with a test.
func newScene(more Files) *scene {
	s := &scene{counts: map[string]int{}}
	s.Files = Files{"calc.py": function("add", "0") + function("mul", "6"), "test_calc.py": testOf("add", "5") + testOf("mul", "6")}
	maps.Copy(s.Files, more)
	s.Suite = s.run
	return s
}

var (
	functions = regexp.MustCompile(`def (\w+)\(\):\n    return (.*)`)
	tests     = regexp.MustCompile(`(?m)^(@skip\n)?def (test_\w+)\(\):\n    (?:assert (\w+)\(\) == (.*))?`)
)

func (s *scene) run(ctx context.Context, files memcopy.Files, check workcopy.Check) (run box.Verification, _ error) {
	if err := s.begin(check); err != nil {
		return run, err
	}
	values := map[string]string{}
	for _, found := range functions.FindAllStringSubmatch(files["calc.py"]+files["gen.py"], -1) {
		values[found[1]] = found[2]
	}
	for _, file := range slices.Sorted(maps.Keys(files)) {
		isTest := strings.HasPrefix(file, "test_")
		if slices.Contains(check.Watch, wire.Path(file)) && (isTest || file == "calc.py" || file == "gen.py") {
			run.Opened = append(run.Opened, wire.Path(file))
		}
		if !isTest || strings.Contains(files["calc.py"], "exit(0)") || strings.Contains(files["conftest.py"], file) {
			continue
		}
		all := tests.FindAllStringSubmatch(files[file], -1)
		for i, found := range all {
			if slices.ContainsFunc(all[i+1:], func(later []string) bool { return later[2] == found[2] }) {
				continue
			}
			only := check.Only
			if !s.silent && (only.Files != nil && !slices.Contains(only.Files, file) || only.Keys != nil && !slices.Contains(only.Keys, found[2])) {
				continue
			}
			time.Sleep(s.perTest)
			name := s.Mask(nil, found[2])
			result := wire.TestResult{Runner: wire.PythonRunner, Suite: file, File: file, Name: name, Key: name}
			result.Status = s.status(found, values, files, only)
			if result.Status == wire.TestFailed {
				result.Output = fmt.Sprintf("%s is not %s", values[found[3]], found[4])
				run.Code = 1
			}
			run.Tests = append(run.Tests, result)
		}
	}
	if _, objection, found := strings.Cut(files["calc.py"], "lint"); found {
		run.Code, run.FailedOtherwise, run.Excerpt = 1, true, "the linter objects"+objection+"[exit code 1]"
	}
	if s.silent {
		run.Tests, run.FailedOtherwise = nil, run.Code != 0
	}
	return run, ctx.Err()
}

func (s *scene) begin(check workcopy.Check) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if check.Only.All() {
		s.wholeRuns++
	}
	if s.faults > 0 && len(check.Watch) > 0 {
		s.faults--
		return errors.New("service db has ended")
	}
	return nil
}

func (s *scene) status(found []string, values map[string]string, files Files, only wire.Selection) wire.TestStatus {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := fmt.Sprint(found[2], files)
	s.counts[key]++
	if s.meddle != nil {
		if status := s.meddle(found[2], s.counts[key], files, only); status != "" {
			return status
		}
	}
	switch {
	case found[1] != "" || values[found[3]] == "skip()":
		return wire.TestSkipped
	case values[found[3]] != found[4] && !strings.Contains(files["test_a.py"], "sys.modules"):
		return wire.TestFailed
	}
	return wire.TestPassed
}

// edit returns a file of the scene with pairs of old and new text replaced.
func (s *scene) edit(file string, pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace(s.Files[file])
}

func (s *scene) fix() string { return s.edit("calc.py", "return 0", "return 5") }

// submit returns a judge that has its baseline, and work that has written the files.
func (s *scene) submit(t *testing.T, written Files) (*Judge, Submission) {
	Must(s.Begin(t.Context(), false))(t)
	work := Must(s.Fork(1))(t).(*memcopy.Copy)
	work.Write(written)
	judge := Start(t.Context(), s, "pytest", func(string) {})
	t.Cleanup(judge.Close)
	judge.AwaitBefore(t.Context())
	return judge, Submission{Copy: work, Edits: Must(work.Work())(t).Edits}
}

func (s *scene) decide(t *testing.T, written Files) Result {
	judge, work := s.submit(t, written)
	return judge.Decide(t.Context(), work)
}

// line returns what a caller reads.
func line(result Result) string {
	return fmt.Sprintf("%s: %s | %s", result.Verdict, result.Summary, result.Reason)
}
