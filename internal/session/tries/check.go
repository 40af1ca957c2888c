package tries

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/workcopy"
)

// lastCheck gives the verdict on the work as its sandbox has left it. Stopped is how the delegate ended.
func (t *try) lastCheck(ctx context.Context, stopped error) {
	r := t.run
	if r.judge == nil {
		return
	}
	if r.checksOnce() {
		t.check(r.ctx)
		return
	}
	// A delegate that was stopped at a limit of its own still has its work checked.
	if cause := context.Cause(ctx); cause != nil && r.working.Err() == nil {
		ctx = r.working
	}
	if errors.Is(context.Cause(ctx), ending.ErrTimedOut) && stopped != nil {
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
	work, err := t.copy.Work()
	switch {
	case errors.Is(err, workcopy.ErrIncomplete):
		t.verdict = new(judge.NotRun(err.Error()))
	case err != nil:
		t.verdict = new(judge.NotRun("the changes cannot be read: " + err.Error()))
	case t.verdict != nil && t.checked == work.Revision:
	case len(work.Edits) == 0 && !t.run.VerifyAsked:
		t.verdict = nil
	case len(work.Edits) == 0:
		if !t.run.checksOnce() || t.run.AwaitBaseline {
			judge.AwaitBaseline(ctx)
		}
		t.verdict = new(judge.NotRun(noChange))
	case ctx.Err() != nil:
		t.verdict = new(judge.NotRun(context.Cause(ctx).Error()))
	default:
		t.verdict = new(judge.Decide(ctx, t.copy, work.Edits))
	}
	t.checked = work.Revision
	if err != nil {
		t.checked = "unknown"
	}
}
