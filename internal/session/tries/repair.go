package tries

import (
	"context"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict"
)

const (
	// maxAccount bounds what a delegate is told of another try.
	maxAccount = 1500

	noChange = "no file changed"
)

// asked holds the repairs that a try gets only once.
type asked struct{ doubt, gap bool }

func (r *run) startJudge() {
	if r.Verify != "" && r.Checker != nil {
		r.judge = verdict.Start(r.ctx, r.Checker, r.Verify, r.Progress)
	}
}

// review checks the work after an answer, and returns the request for a repair, or "". The delegate's time stands still.
func (t *try) review(ctx context.Context) string {
	r := t.run
	if r.judge == nil || !t.mayRepair() {
		return ""
	}
	r.clock.pause()
	defer r.clock.resume()
	checking, done := t.forCheck(ctx)
	defer done()
	t.findGenerated(checking)
	t.check(checking)
	// A delegate that has changed nothing after a request would answer the same one in the same way.
	if t.checked == t.sentBack || ctx.Err() != nil {
		return ""
	}
	message := t.request()
	if message == "" || r.isOutOfMoney() {
		return ""
	}
	// An agent CLI hears nothing while it works.
	if news := t.newsOfBaseline(); news != "" && !strings.HasSuffix(news, t.verdict.Failure) {
		message = news + "\n\n" + message
	}
	t.sentBack = t.checked
	r.update(func() { t.repairs++ })
	r.Log.TryChanged(t.number, message)
	return message
}

// request returns what the verdict asks of the delegate, or "".
func (t *try) request() string {
	const again = " Then answer again, with your whole report."
	const honestly = " Do not delete, skip or weaken a test."
	switch {
	case t.grade() == store.Failing && t.verdict.Tests.Broken.Count == 0:
		return t.failure() + "\n\nThat failed before your changes too. " +
			"If it is part of your task, fix the cause with your tools. If it is not, change nothing." + honestly + again
	case t.grade() == store.Failing:
		return t.failure() + "\n\nYour changes have broken that. Fix the cause with your tools." + honestly + again
	case t.leftItFailing():
		return t.failure() + "\n\nFix the cause with your tools." + honestly + again
	case t.grade() == store.Suspect && !t.asked.doubt:
		t.asked.doubt = true
		return "The check does not accept your change: " + t.verdict.Reason + ".\n\n" +
			"Restore those tests, so that they run and check what they did, and make the code pass them. " +
			"If the task needs that change to the tests, keep it and say why." + again
	case t.verdict != nil && t.verdict.Gap != "" && !t.asked.gap:
		t.asked.gap = true
		return t.verdict.Gap + again
	}
	return ""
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
	before, _ := t.run.judge.Before()
	return before.Failure != ""
}

// failure says how the check failed.
func (t *try) failure() string {
	command := text.Line(t.verdict.Command, 200)
	if t.grade() == store.Failing {
		return fmt.Sprintf("The check `%s` fails%s:\n%s", command, withExitCode(*t.verdict.ExitCode), t.verdict.Failure)
	}
	before, _ := t.run.judge.Before()
	t.told.baseline = true
	return fmt.Sprintf("No file has changed, and the check `%s` still fails%s:\n%s",
		command, withExitCode(*before.ExitCode), before.Failure)
}

// withExitCode is empty for a command that hides its failed tests.
func withExitCode(code int) string {
	if code == 0 {
		return ""
	}
	return fmt.Sprintf(" with exit code %d", code)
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
