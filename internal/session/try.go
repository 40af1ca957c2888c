package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/verdict"
)

// A try is one delegate's work on a delegation, from a clean tree, with its repairs.
type try struct {
	run *Run
	worker
	number int
	// rung is 0 for the first backend, and rises with each escalation.
	rung int
	// layer is the directory of its staged changes, if the mode has any.
	layer string
	stop  context.CancelCauseFunc

	// The recorder's mutex guards these.
	turns, repairs int
	used           report.Usage
	// heard counts the steers that it has fetched, and delivering holds those that are about to enter its conversation.
	heard      int
	delivering []store.Message
	ended      bool
	// outage is the endpoint's last error, if it has not answered since.
	outage string

	// These belong to the goroutine that runs it, until it has ended.
	release func() // gives up its place among those that run at once
	sandbox *box.Sandbox
	told    told
	// verdict is nil until its work has been checked, and judged is the revision of that work.
	verdict *verdict.Result
	judged  string
	change  change
	result  report.Result
	err     error
}

func (t *try) takeSlot(ctx context.Context) error {
	waiting := func() { t.run.plan.Progress("Waiting for another delegation to end") }
	release, err := t.run.manager.slots.take(ctx, waiting, t.queues...)
	if err != nil {
		return err
	}
	t.release = release
	return nil
}

// make works the try to its end. It needs a slot, which the caller then releases.
func (t *try) make(ctx context.Context) {
	ctx, t.stop = context.WithCancelCause(ctx)
	defer t.stop(nil)
	t.run.tryStarts(t)
	t.err = t.execute(ctx)
	if cause := context.Cause(ctx); t.err != nil && cause != nil {
		t.err = cause
	}
	if outage := t.run.outageOf(t); outage != "" && errors.Is(t.err, errTimedOut) {
		const format = "%w after %s, because %w; its last error: %s"
		t.err = fmt.Errorf(format, errTimedOut, t.run.plan.Limits.Timeout, report.ErrEndpoint, outage)
	}
	t.run.tryEnded(t)
}

// execute gets the sandbox that the delegate needs, lets it work, and gathers the evidence.
func (t *try) execute(ctx context.Context) (err error) {
	r := t.run
	defer r.recoverInto(&err)
	if t.layer != "" {
		r.manager.host.Env.Reserve()
	}
	needs, err := t.delegate.Prepare(ctx, reporter{t})
	if err != nil {
		return err
	}
	if needs.Sandbox {
		t.sandbox, err = t.openSandbox(ctx, needs)
		if err != nil {
			return err
		}
	}
	if t.sandbox != nil && !r.plan.Supplied.opens() {
		r.judgeStarts.Do(r.startJudge)
		defer func() {
			errConclude := t.conclude(ctx)
			err = cmp.Or(err, errConclude)
		}()
	}
	r.clock.resume()
	defer r.clock.pause()
	t.result, t.err = t.delegate.Work(ctx, t.sandbox, reporter{t}, t.conversation())
	return t.err
}

func (t *try) openSandbox(ctx context.Context, needs delegate.Needs) (*box.Sandbox, error) {
	p := t.run.plan
	described := p.sandbox
	described.Layer = t.layer
	if needs.Image != nil {
		described.Policy.Image = *needs.Image
	}
	if needs.Local != nil {
		described.Local = needs.Local
	}
	if p.Supplied.opens() {
		return p.Supplied.Open(ctx, described)
	}
	return box.Open(ctx, t.run.manager.host, described)
}

// conclude releases the container, which a follow-up gets anew, and checks what it leaves.
// It returns an error only if the caller ended that check.
func (t *try) conclude(ctx context.Context) error {
	r := t.run
	if !t.sandbox.Writable() {
		// The caller gets its answer without waiting for the engine.
		// A container that cannot be removed ends all the same.
		r.manager.work.Go(func() { r.manager.host.LogCleanUp("close a sandbox", t.sandbox.Close()) })
		return nil
	}
	if err := t.sandbox.Close(); err != nil {
		r.notice("The sandbox did not close cleanly: " + err.Error())
	}
	if errors.Is(context.Cause(ctx), errOvertaken) {
		t.verdict = nil
		return errOvertaken
	}
	t.lastCheck(ctx)
	t.change = t.describeChange()
	if command := r.plan.verifyCommand(); command != "" && !r.plan.mayRunCommands() && len(t.change.touched) > 0 {
		t.verdict = new(verdict.NotRun(command, noCommands))
	}
	if t.grade() == store.NotRun && !r.plan.checksOnce() {
		return context.Cause(r.ctx)
	}
	return nil
}

// grade returns its verdict, or "" if it has none.
func (t *try) grade() store.Verdict {
	if t.verdict == nil {
		return ""
	}
	return t.verdict.Verdict
}
