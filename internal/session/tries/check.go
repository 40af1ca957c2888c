package tries

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/workcopy"
)

// forCheck returns the context of a check, given the try's. A check has its own limit on time, and is also due to work
// that was stopped at a limit. So only an abort ends it, or another attempt that has passed.
func (t *try) forCheck(ctx context.Context) (context.Context, func()) {
	checking, cancel := context.WithCancelCause(t.run.ctx)
	stop := context.AfterFunc(ctx, func() {
		if cause := context.Cause(ctx); errors.Is(cause, ending.ErrOvertaken) {
			cancel(cause)
		}
	})
	return checking, func() {
		stop()
		cancel(nil)
	}
}

// findGenerated needs the delegate's sandbox, and so comes before that is closed.
func (t *try) findGenerated(ctx context.Context) {
	if work, err := t.copy.Work(); err != nil || len(work.Edits) == 0 || t.run.judge == nil || ctx.Err() != nil {
		return
	}
	t.generated, t.generatedErr = t.copy.Generated(ctx)
	if t.generatedErr != nil {
		return
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	edited := map[string]int64{}
	for _, file := range t.generated.Files {
		order := t.generated.Order[file.Path]
		if earlier, wasEdited := t.edited[file.Path]; wasEdited && earlier == order || t.handiwork.Has(file.Path) {
			edited[file.Path] = order
		}
	}
	t.edited = edited
	t.handiwork = checks.Handiwork{}
}

// check brings the verdict up to the work. It runs nothing for work that it has judged.
func (t *try) check(ctx context.Context) {
	judge := t.run.judge
	work, err := t.copy.Work()
	state := stateOf(work, t.generated)
	switch {
	case errors.Is(err, workcopy.ErrIncomplete):
		t.verdict = new(judge.NotRun(err.Error()))
	case err != nil:
		t.verdict = new(judge.NotRun("the changes cannot be read: " + err.Error()))
	case t.verdict != nil && t.checked == state:
	case len(work.Edits) == 0 && !t.run.VerifyAsked:
		t.verdict = nil
	case len(work.Edits) == 0:
		if !t.run.checksOnce() || t.run.AwaitBaseline {
			judge.AwaitBefore(ctx)
		}
		t.verdict = new(judge.NotRun(noChange))
	case ctx.Err() != nil:
		t.verdict = new(judge.NotRun(context.Cause(ctx).Error()))
	case t.generatedErr != nil:
		t.verdict = new(judge.NotRun("the files that the delegate has generated cannot be read: " + t.generatedErr.Error()))
	default:
		submission := verdict.Submission{Copy: t.copy, Edits: work.Edits, Generated: t.generated}
		submission.Edited = slices.Sorted(maps.Keys(t.edited))
		t.verdict = new(judge.Decide(ctx, submission))
	}
	t.checked = state
	if err != nil || t.generatedErr != nil {
		t.checked = "unknown"
	}
}

// stateOf returns something that differs whenever a file does on which a verdict depends.
func stateOf(work workcopy.Work, generated changes.Generated) string {
	sum := sha256.New()
	for _, file := range generated.Files {
		fmt.Fprintf(sum, "%q %v %d %d\n%s", file.Path, file.Mode, generated.Order[file.Path], len(file.Content), file.Content)
	}
	return fmt.Sprintf("%s %x", work.Revision, sum.Sum(nil))
}
