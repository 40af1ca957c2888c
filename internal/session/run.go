package session

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/verdict"
)

// Run is a delegation of this process.
type Run struct {
	// First is its row as it began, and Session is nil for a single completion.
	First   store.Delegation
	Session *store.Session

	recorder
	plan *plan
	// ctx ends at an abort, and working also when the time is up.
	ctx, working context.Context
	cancel       context.CancelCauseFunc
	clock        clock
	done         chan struct{}
	outcome      Outcome

	// asking has an element while a try has a question open, and questions counts those.
	asking    chan struct{}
	questions int
	answers   chan store.Message

	// judge is nil until a try has its sandbox, and if nothing verifies the work.
	judge       *verdict.Judge
	judgeStarts sync.Once
	layers      layers
	// masked collects what all of its sandboxes have masked.
	masked secrets.Report
}

func (r *Run) startClock() {
	working, stop := context.WithCancelCause(r.ctx)
	timeout := r.plan.Limits.Timeout
	r.working = working
	r.clock.left = timeout
	r.clock.expire = func() {
		stop(fmt.Errorf("%w after %s; allow more time or narrow the task", errTimedOut, timeout))
	}
}

// Abort ends the model's request and the running command. The changes stay.
func (r *Run) Abort() { r.cancel(errAborted) }

// Done is closed once the delegation has ended.
func (r *Run) Done() <-chan struct{} { return r.done }

// Outcome waits for the end.
func (r *Run) Outcome() Outcome {
	<-r.done
	return r.outcome
}

func (r *Run) run() {
	m := r.manager
	defer context.AfterFunc(m.ctx, func() { r.cancel(delegate.ErrInterrupted) })()
	r.startClock()
	r.watchSandbox()
	kept, err := r.execute()
	if notice := r.masked.Notice(); notice != "" {
		r.notice(notice)
	}
	r.outcome = r.finish(kept, err, r.plan.Capture)
	r.outcome.Dir = r.plan.sandbox.Dir
	r.cancel(nil)
	m.mu.Lock()
	delete(m.live, r.row.ID)
	m.mu.Unlock()
	close(r.done)
	r.cleanUp(kept)
	r.persist(m.ctx)
	m.prune(r.log, r.plan.config.Sessions)
}

// watchSandbox has the run's sandboxes report to it, those of verify too.
func (r *Run) watchSandbox() {
	p := r.plan
	p.sandbox.Progress = p.Progress
	if p.Supplied == nil {
		p.sandbox.Notify = r.notice
		p.sandbox.Network = r.network
		p.sandbox.Masked = r.masked.Add
	}
}

// recoverInto keeps a fault of ours from taking the other delegations with it. It must be deferred.
func (r *Run) recoverInto(err *error) {
	if fault := recover(); fault != nil {
		r.manager.host.Log.Debug("recovered from a panic", "delegation", r.First.ID, "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error: %v", fault)
	}
}

// cleanUp removes what only the tries that were not kept had. The caller does not wait for it.
func (r *Run) cleanUp(kept *try) {
	m := r.manager
	if r.judge != nil {
		r.judge.Close()
	}
	m.host.LogCleanUp("remove the layers of other tries", r.layers.remove())
	for _, t := range r.tries {
		if state := t.decided.State; state != "" && state != kept.decided.State {
			m.host.LogCleanUp("forget the conversation of another try", m.kinds[t.agent].Forget(state))
		}
	}
}
