package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict"
)

const (
	// baselineWait is how long a delegate's start waits to hear what fails already. After that it is told when that is known.
	baselineWait = time.Second
	// grace is what verify gets once the call's time is up, so that a quick one still judges the work.
	grace = 10 * time.Second
	// maxCommand and maxAccount bound what a delegate is told of the command, and of another try.
	maxCommand = 2000
	maxAccount = 1500

	noChange   = "no file changed"
	noCommands = "the tools in force leave out run_bash, and verify would run the delegate's code; add run_bash to have it run"
)

// told is what a try's delegate knows of how its work is checked.
type told struct{ command, baseline bool }

func (r *Run) startJudge() {
	if command := r.plan.verifyCommand(); command != "" && r.plan.mayRunCommands() {
		r.judge = verdict.Start(r.ctx, r.manager.host, r.plan.sandbox, command)
	}
}

// news returns what the delegate has yet to be told.
func (t *try) news() string {
	judge := t.run.judge
	if judge == nil || t.told.baseline {
		return ""
	}
	var news []string
	if !t.told.command {
		t.told.command = true
		news = append(news, "When you have answered, your changes are checked with this command, which must pass: "+
			text.Clip(t.run.plan.verifyCommand(), maxCommand)+
			"\nYou may add tests. Do not delete, skip or weaken a test to make it pass.")
		ctx, cancel := context.WithTimeout(t.run.working, baselineWait)
		defer cancel()
		judge.AwaitBaseline(ctx)
	}
	baseline, known := judge.Baseline()
	t.told.baseline = known
	if baseline.Failed() {
		news = append(news, fmt.Sprintf("Before any change, the check fails with exit code %d:\n%s",
			*baseline.ExitCode, strings.TrimSpace(baseline.Excerpt)))
	}
	return strings.Join(news, "\n")
}

// review checks the work after an answer, and returns the request for a repair, or "".
func (t *try) review(ctx context.Context) string {
	r := t.run
	if r.judge == nil || !r.mayRepair(t) {
		return ""
	}
	previous := t.verdict
	t.check(ctx)
	needed := t.grade() == store.Failing || t.leftItFailing()
	if !needed || ctx.Err() != nil || r.isOutOfMoney() {
		return ""
	}
	message := t.failure()
	if previous == t.verdict {
		message = "You have changed nothing since the last check. " + message
	}
	if t.grade() == store.Failing {
		message += t.failedBefore()
	}
	message += "\n\nFix the cause with your tools, and then answer again. Do not delete, skip or weaken a test."
	r.repairStarts(t, message)
	return message
}

// leftItFailing reports whether the delegate changed nothing, though the caller gave it a command that fails.
// A policy's command does not count, since the task may have been a question.
func (t *try) leftItFailing() bool {
	if t.grade() != store.NotRun || t.verdict.Reason != noChange {
		return false
	}
	baseline, _ := t.run.judge.Baseline()
	return baseline.Failed()
}

// failure says how the check failed.
func (t *try) failure() string {
	command := text.Line(t.verdict.Command, 200)
	if t.grade() == store.Failing {
		return fmt.Sprintf("The check `%s` fails with exit code %d:\n%s",
			command, *t.verdict.ExitCode, strings.TrimSpace(t.verdict.Excerpt))
	}
	baseline, _ := t.run.judge.Baseline()
	t.told.baseline = true
	return fmt.Sprintf("No file has changed, and the check `%s` still fails with exit code %d:\n%s",
		command, *baseline.ExitCode, strings.TrimSpace(baseline.Excerpt))
}

// failedBefore lets the delegate tell its own faults from those that it found.
func (t *try) failedBefore() string {
	baseline, _ := t.run.judge.Baseline()
	switch {
	case baseline.ExitCode != nil && *baseline.ExitCode == 0:
		return "\n\nIt passed before your changes."
	case !baseline.Failed() || t.told.baseline:
		return ""
	case baseline.Excerpt == t.verdict.Excerpt:
		t.told.baseline = true
		return "\n\nIt failed in the same way before your changes."
	}
	return "\n\n" + t.news()
}

// account tells the next backend what came of this try.
func (t *try) account() string {
	account := "\n\nAnother model has tried this task, and failed. Its changes were thrown away, so you start from a clean tree."
	if len(t.change.touched) > 0 {
		account += "\nIt had changed:\n" + text.Clip(strings.Join(t.change.touched, "\n"), maxAccount/3)
	}
	if t.err != nil {
		account += "\nIt ended with: " + text.Line(t.err.Error(), maxAccount/5)
	}
	if t.grade() == store.Failing || t.leftItFailing() {
		account += "\n" + text.Ends(t.failure(), maxAccount)
	}
	return account
}

// lastCheck gives the verdict on the work as its sandbox has left it.
func (t *try) lastCheck(ctx context.Context) {
	r := t.run
	if r.judge == nil {
		return
	}
	if r.plan.checksOnce() {
		t.check(r.ctx)
		return
	}
	// A delegate that was stopped at a limit of its own still has its work checked.
	if cause := context.Cause(ctx); cause != nil && r.working.Err() == nil {
		ctx = r.working
	}
	if errors.Is(context.Cause(ctx), errTimedOut) && t.err != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(r.ctx, grace, context.Cause(ctx))
		defer cancel()
	}
	r.clock.resume()
	defer r.clock.pause()
	t.check(ctx)
}

// check brings the verdict up to the work. It runs nothing for work that it has judged.
func (t *try) check(ctx context.Context) {
	judge := t.run.judge
	work, err := t.work()
	switch {
	case err != nil:
		t.verdict = new(judge.NotRun("the changes cannot be read: " + err.Error()))
	case t.verdict != nil && t.judged == work.Revision:
	case len(work.Edits) == 0 && t.run.plan.Verify == "":
		t.verdict = nil
	case len(work.Edits) == 0:
		// An evaluation reports whether another backend would have taken over, which depends on that.
		if !t.run.plan.checksOnce() || t.run.plan.Supplied != nil {
			judge.AwaitBaseline(ctx)
		}
		t.verdict = new(judge.NotRun(noChange))
	case ctx.Err() != nil:
		t.verdict = new(judge.NotRun(context.Cause(ctx).Error()))
	default:
		t.verdict = new(judge.Decide(ctx, work))
	}
	t.judged = work.Revision
}

func (t *try) work() (verdict.Work, error) {
	if t.layer == "" {
		return t.run.judge.Written(t.sandbox.Touched())
	}
	return verdict.Staged(t.run.layerAt(t.layer))
}
