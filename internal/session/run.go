package session

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
)

// Run is a delegation of this process.
type Run struct {
	// First is its row as it began, and Session is nil for a single completion.
	First   store.Delegation
	Session *store.Session

	recorder
	plan    *plan
	ctx     context.Context
	cancel  context.CancelCauseFunc
	answers chan store.Message
	done    chan struct{}
	outcome Outcome

	// These belong to the goroutine that runs it.
	release   func() // gives up its place among those that run at once
	clock     clock
	questions int
}

// Abort ends the model's request and the running command. The changes stay.
func (r *Run) Abort() { r.cancel(errAborted) }

func (r *Run) run() {
	m := r.manager
	defer context.AfterFunc(m.ctx, func() { r.cancel(delegate.ErrInterrupted) })()
	result, err := r.execute()
	if cause := context.Cause(r.ctx); err != nil && cause != nil {
		err = cause
	}
	r.outcome = r.finish(result, ending(err), err, r.plan.Capture)
	r.outcome.Dir = r.plan.sandbox.Dir
	r.outcome.Agent = r.plan.Agent
	r.cancel(nil)
	m.mu.Lock()
	delete(m.live, r.row.ID)
	m.mu.Unlock()
	close(r.done)
	r.persist(m.ctx)
	m.prune(r.log, r.plan.config.Sessions)
}

func (r *Run) takeSlot(ctx context.Context) error {
	waiting := func() { r.plan.Progress("Waiting for another delegation to end") }
	release, err := r.manager.slots.take(ctx, waiting, r.plan.queues...)
	if err != nil {
		return err
	}
	r.release = release
	return nil
}

// execute waits for the run's turn, gets the sandbox that its delegate needs, and lets that work.
func (r *Run) execute() (_ report.Result, err error) {
	// A fault of ours must not take the other delegations with it.
	defer func() {
		if fault := recover(); fault != nil {
			r.manager.host.Log.Debug("recovered from a panic", "delegation", r.First.ID, "stack", string(debug.Stack()))
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	if err := r.takeSlot(r.ctx); err != nil {
		return report.Result{}, err
	}
	defer func() { r.release() }() // a question gives up the slot, and takes another
	r.setStatus(store.Running)
	if r.plan.sandbox.Layer != "" {
		r.manager.host.Env.Reserve()
	}
	r.watchSandbox()
	needs, err := r.plan.delegate.Prepare(r.ctx, reporter{r})
	if err != nil {
		return report.Result{}, err
	}
	if !needs.Sandbox {
		return r.work(nil)
	}
	sandbox, err := r.openSandbox(needs)
	if err != nil {
		return report.Result{}, err
	}
	if r.plan.Supplied == nil {
		defer r.closeSandbox(sandbox)
	}
	return r.work(sandbox)
}

// work lets the delegate work, for as long as the limit allows.
func (r *Run) work(sandbox *box.Sandbox) (report.Result, error) {
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	timeout := r.plan.Limits.Timeout
	expire := func() {
		cancel(fmt.Errorf("%w after %s; allow more time or narrow the task", errTimedOut, timeout))
	}
	r.clock = clock{left: timeout, expire: expire}
	r.clock.resume()
	defer r.clock.pause()
	return r.plan.delegate.Work(ctx, sandbox, reporter{r}, r.conversation())
}

// watchSandbox has the run's sandboxes report to it, that of verify too.
func (r *Run) watchSandbox() {
	p := r.plan
	p.sandbox.Progress = p.Progress
	if p.Supplied == nil {
		p.sandbox.Notify = r.notice
		p.sandbox.Network = r.network
	}
}

func (r *Run) openSandbox(needs delegate.Needs) (*box.Sandbox, error) {
	described := r.plan.sandbox
	if needs.Image != nil {
		described.Policy.Image = *needs.Image
	}
	if needs.Local != nil {
		described.Local = needs.Local
	}
	if r.plan.Supplied != nil {
		return r.plan.Supplied.Open(r.ctx, described)
	}
	return box.Open(r.ctx, r.manager.host, described)
}

// closeSandbox releases the container, which a follow-up gets anew.
func (r *Run) closeSandbox(sandbox *box.Sandbox) {
	if !sandbox.Writable() {
		// The caller gets its answer without waiting for the engine.
		// A container that cannot be removed ends all the same.
		r.manager.work.Go(func() { r.manager.host.LogCleanUp("close a sandbox", sandbox.Close()) })
		return
	}
	if err := sandbox.Close(); err != nil {
		r.notice("The sandbox did not close cleanly: " + err.Error())
	}
	r.conclude(sandbox.Touched())
}
