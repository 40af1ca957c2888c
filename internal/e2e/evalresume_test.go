package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
)

func TestResumeAndBudget(t *testing.T) {
	t.Parallel()
	var asked atomic.Int32
	interrupt := make(chan struct{})
	u := newUser(t, func(ctx context.Context, r Request) Reply {
		if asked.Add(1) == 3 {
			close(interrupt)
			return Hang(ctx, r)
		}
		return Reply{Text: "done"}
	})
	Put(t, u.config, Files{"pricing.json": dollarATurn})
	tasks, out, flags := suite(t, harborTask("a", "", "true", nil)), t.TempDir(), []string{"--repeat", "6", "--parallel", "1"}
	first := u.command(append([]string{"eval", tasks, "--out-dir", out}, flags...)...)
	Check(t, first.Start())
	<-interrupt
	Check(t, first.Process.Signal(syscall.SIGKILL))
	_ = first.Wait()
	Contains(t, u.run("eval", tasks, "--out-dir", out).stderr, "holds an earlier run")
	Contains(t, u.run("eval", tasks, "--out-dir", out, "--resume", "--strict").stderr, "of the first run")

	capped := u.evaluateIn(out, tasks, append(flags, "--resume", "--max-budget-usd", "3.5")...)
	capped.wants(t, 1, "ppp")
	Contains(t, capped.stdout+capped.stderr, "3 trials did not run to the end", "--max-budget-usd")
	done := u.evaluateIn(out, tasks, append(flags, "--resume")...)
	done.wants(t, 0, "pppppp")
	// Six verdicts, one trial that was killed, and one that the budget stopped.
	Equal(t, fmt.Sprint(asked.Load(), done.Summary.SpentUSD, *done.Summary.Backends[0].CostPerSolved), "8 7 1")
}

func TestResumeRunsAgainWhatHasChanged(t *testing.T) {
	t.Parallel()
	u := newUser(t, Echo)
	dir := Repo(t, together(harborTask("a", "", "true", nil), harborTask("b", "", "true", nil), harborTask("c", "[", "true", nil)))
	out := t.TempDir()
	first := u.evaluateIn(out, dir)
	first.wants(t, 3, "ppe")
	Equal(t, first.Commit+"\n", Host(t, dir, "git", "rev-parse", "HEAD"))
	Contains(t, u.ok("--version"), " "+first.Trials[0].Version+"\n")

	commitFiles(t, dir, "Edit two tasks", together(harborTask("b", "", "false", nil), Files{"c/task.toml": ""}))
	second := u.evaluateIn(out, dir, "--resume")
	second.wants(t, 0, "pfp")
	Equal(t, len(u.model.Requests()), 4)
	Equal(t, second.Trials[0].Commit, first.Commit)
	Contains(t, second.stdout, "--resume ran 2 trials again", "b, c")
	Contains(t, second.report(t, "summary.md"), "the task has changed since it passed", "it ended in an error")
}

func TestResumeInARepository(t *testing.T) {
	t.Parallel()
	const tasks = "[[tasks]]\nname = 'a'\nprompt = 'x'\nverify = 'true'\n[[tasks]]\nname = 'b'\nprompt = 'x'\nverify = "
	u := newUser(t, Echo)
	dir := Repo(t, Files{"paddock-eval.toml": tasks + "'true'"})
	out := t.TempDir()
	u.evaluateIn(out, dir).wants(t, 0, "pp")
	commitFiles(t, dir, "Edit one task", Files{"paddock-eval.toml": tasks + "'test -e new'"})
	edited := u.evaluateIn(out, dir, "--resume")
	edited.wants(t, 0, "pf")
	Equal(t, edited.Summary.Reruns, 1)
	commitFiles(t, dir, "Change what both start from", Files{"new": ""})
	u.evaluateIn(out, dir, "--resume").wants(t, 0, "pp")
	Equal(t, len(u.model.Requests()), 5)
}

// releasedTasks is the suite of testdata/format1-eval, which 083b4bb wrote with a model that says "done".
// That release passed b, by the mean of its rewards, and took c for an error.
func releasedTasks(t testing.TB) string {
	return suite(t,
		harborTask("a", "", "true", nil),
		harborTask("b", "", "", testScript(`echo '{"correct": 0, "tests_run": 12}' >/logs/verifier/reward.json`)),
		harborTask("c", "", "", testScript("exit 1")))
}

func TestResultsOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("done"))
	released := Must(filepath.Abs("testdata/format1-eval"))(t)
	out := t.TempDir()
	Check(t, os.CopyFS(out, os.DirFS(released)))
	resumed := u.evaluateIn(out, releasedTasks(t), "--resume")
	resumed.wants(t, 0, "pff")
	Equal(t, len(u.model.Requests()), 1)
	Contains(t, resumed.stdout, "An older Paddock ran 2 trials", "--resume ran 1 trial again")

	baseline := "--baseline=" + released + "/results.json"
	u.evaluate(releasedTasks(t), baseline).wants(t, 0, "pff")
	fewer := suite(t, harborTask("a", "", "true", nil))
	u.evaluate(fewer, baseline, "--task", "a").wants(t, 0, "p")
	missing := u.evaluate(fewer, baseline)
	missing.wants(t, 1, "p")
	Contains(t, missing.stdout, "task b is missing", "task c is missing")
}

func TestARecommendationCanBePasted(t *testing.T) {
	t.Parallel()
	u := newUser(t, func(ctx context.Context, r Request) Reply {
		if r.Model == "small" && strings.Contains(string(r.Body), "the-hard-one") {
			return Reply{Text: "done"}
		}
		return Steps(Bash("touch made"), Say("done"))(ctx, r)
	})
	Put(t, u.config, Files{"pricing.json": `{"small": {"input_per_million": 100, "output_per_million": 0},
		"large": {"input_per_million": 10000, "output_per_million": 0}}`})
	dir := Repo(t, Files{"paddock-eval.toml": "[[tasks]]\nname = 'a'\nprompt = 'simple'\nverify = 'test -e made'\n" +
		"[[tasks]]\nname = 'b'\nprompt = 'the-hard-one'\nverify = 'test -e made'\n"})
	e := u.evaluate(dir, "--backend", "default/large", "--backend", "default")
	e.wants(t, 0, "pppf")
	Contains(t, e.stdout, "default, then default/large: solves 100%, at $1.0150 a task", "too small to tell", `escalate = ["default/large"]`)
	Contains(t, e.report(t, "report.html"), "escalate = [")
	Equal(t, len(Must(filepath.Glob(u.config+"/*.toml"))(t)), 0)

	Put(t, u.config, Files{"config.toml": e.Summary.Recommendation.Config})
	delegated := u.ok("run", "--json", "--cd", dir, "--mode", "staged", "--verify", "test -e made", "the-hard-one")
	Contains(t, delegated, `"verdict": "passed"`, `"large"`)
}
