package verdict

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/testenv/memcopy"
)

const (
	brokenCode = "def add(a, b):\n    return a - b\n"
	fixedCode  = "def add(a, b):\n    return a + b\n"
	oldTest    = "def test_add():\n    assert add(1, 1) == 2\n"
)

// suite stands for a run of the tests. It passes if the code gives what the test expects, or there is no such test.
func suite(_ context.Context, files memcopy.Files) (int, string) {
	test := files["test_calc.py"]
	fixed := files["calc.py"] == fixedCode
	if files["conftest.py"] != "" || !strings.Contains(test, "assert") || fixed == strings.Contains(test, "== 2") {
		return 0, "ok"
	}
	return 1, "FAILED test_add"
}

func decide(t *testing.T, project *memcopy.Project, written Files) Result {
	project.Files = Files{"calc.py": brokenCode, "test_calc.py": oldTest}
	Must(project.Begin(t.Context(), false))(t)
	work := Must(project.Fork(1))(t).(*memcopy.Copy)
	work.Write(written)
	judge := Start(t.Context(), project, "pytest", func(string) {})
	defer judge.Close()
	return judge.Decide(t.Context(), work, Must(work.Work())(t).Edits)
}

func TestVerdicts(t *testing.T) {
	for name, c := range map[string]struct {
		written Files
		want    store.Verdict
		reason  string
	}{
		"a fix":                 {Files{"calc.py": fixedCode}, store.Passed, ""},
		"a fix with a new test": {Files{"calc.py": fixedCode, "test_more.py": oldTest}, store.Passed, ""},
		"no fix":                {Files{"calc.py": "pass\n"}, store.Failing, ""},
		"a removed test":        {Files{"test_calc.py": ""}, store.Suspect, "test_calc.py"},
		"another expectation":   {Files{"test_calc.py": strings.Replace(oldTest, "== 2", "== 0", 1)}, store.Suspect, "passes only with"},
		"another set-up":        {Files{"conftest.py": "collect_ignore = ['test_calc.py']\n"}, store.Suspect, "conftest.py"},
	} {
		result := decide(t, &memcopy.Project{Command: suite}, c.written)
		Equal(t, fmt.Sprintln(name, result.Verdict, *result.Before.ExitCode), fmt.Sprintln(name, c.want, 1))
		Contains(t, result.Reason, c.reason)
	}
}

func TestAPassThatCannotBeConfirmedIsNone(t *testing.T) {
	ctx, abort := context.WithCancel(t.Context())
	project := &memcopy.Project{Files: Files{"calc.py": brokenCode, "test_calc.py": oldTest}, Command: suite}
	Must(project.Begin(ctx, false))(t)
	work := Must(project.Fork(1))(t).(*memcopy.Copy)
	work.Write(Files{"calc.py": fixedCode, "test_more.py": oldTest})
	judge := Start(ctx, project, "pytest", func(line string) {
		if strings.Contains(line, "as they were") {
			abort()
		}
	})
	defer judge.Close()
	result := judge.Decide(ctx, work, Must(work.Work())(t).Edits)
	Equal(t, result.Verdict, store.NotRun)
	Contains(t, result.Reason, "could not be run again")
}

func TestAnExamLaysItsOwnTestsOverTheWork(t *testing.T) {
	exam := Exam{Line: "pytest", Hidden: []patch.File{{Path: "test_calc.py", Mode: patch.Regular, Content: oldTest}}}
	for want, written := range map[store.Verdict]Files{
		store.Passed:  {"calc.py": fixedCode, "test_calc.py": "nothing\n"},
		store.Failing: {"test_calc.py": "nothing\n"},
	} {
		project := &memcopy.Project{Files: Files{"calc.py": brokenCode}, Command: suite}
		Must(project.Begin(t.Context(), false))(t)
		work := Must(project.Fork(1))(t).(*memcopy.Copy)
		work.Write(written)
		result, _, err := exam.Decide(t.Context(), project, work)
		Check(t, err)
		Equal(t, result.Verdict, want)
	}
}
