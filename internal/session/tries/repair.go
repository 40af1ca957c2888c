package tries

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes/patch"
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

func (r *run) startJudge() {
	if r.Verify != "" && r.Checker != nil {
		r.judge = verdict.Start(r.ctx, r.Checker, r.Verify, r.Progress)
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
			text.Clip(t.run.Verify, maxCommand)+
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
	if r.judge == nil || !t.mayRepair() {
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
	r.update(func() { t.repairs++ })
	r.Log.TryChanged(t.number, message)
	return message
}

// mayRepair reports whether the try has a repair left, and a turn for it.
func (t *try) mayRepair() bool {
	r := t.run
	r.mu.Lock()
	defer r.mu.Unlock()
	return t.repairs < r.Repairs && (r.Limits.MaxIterations == 0 || t.turns < r.Limits.MaxIterations)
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
	if len(t.run.start.Edits) > 0 {
		account = "\n\nAnother model has tried this request, and failed. " +
			"You start from the files as they were before it tried, with all the changes that earlier requests made."
	}
	if own := t.ownChanges(); len(own) > 0 {
		account += "\nIt had changed:\n" + text.Clip(strings.Join(own, "\n"), maxAccount/3)
	}
	if t.err != nil {
		account += "\nIt ended with: " + text.Line(t.err.Error(), maxAccount/5)
	}
	if t.grade() == store.Failing || t.leftItFailing() {
		account += "\n" + text.Ends(t.failure(), maxAccount)
	}
	return account
}

// ownChanges lists the try's changes that the session did not have before.
func (t *try) ownChanges() (lines []string) {
	earlier := map[string]patch.File{}
	for _, edit := range t.run.start.Edits {
		earlier[edit.Path] = edit.After
	}
	isOwn := map[string]bool{}
	for _, edit := range t.work.Edits {
		isOwn[edit.Path] = earlier[edit.Path] != edit.After
	}
	for _, change := range t.changes.Files {
		if isOwn[string(change.Path)] {
			lines = append(lines, change.Porcelain())
		}
	}
	return lines
}
