// Package tries works one delegation to its end.
//
// The first backend makes its attempts, as many at once as there are slots, and the first that passes ends the rest.
// Each try has a working copy of its own. When its delegate has answered, verify runs on that copy, and the delegate is sent
// back to repair a failure. While the best try so far still fails, the next backend takes over, in a new copy.
//
// At every moment the session keeps one try, which is what remains if the process dies. That is the first try, and later the
// best of those that have ended. A backend that takes over is kept from its first change on, until it ends as the worse.
package tries

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/workcopy"
)

// A run is the tries of one delegation.
type run struct {
	Plan
	// ctx ends at an abort, and working also when the time is up.
	ctx, working context.Context
	clock        clock
	// start is the work that the session had before.
	start workcopy.Work
	// judge is nil until a try has its sandbox, and if nothing verifies the work.
	judge       *verdict.Judge
	judgeStarts sync.Once

	// mu guards the list of tries, which one is kept, and what each has spent.
	mu    sync.Mutex
	tries []*try
	kept  *try
}

// Run makes the tries, until ctx ends at the latest. It gives done their result before it cleans up.
func Run(ctx context.Context, plan Plan, done func(Result)) {
	r := &run{Plan: plan, ctx: ctx}
	working, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.working = working
	r.clock.left = plan.Limits.Timeout
	r.clock.expire = func() {
		stop(fmt.Errorf("%w after %s; allow more time or narrow the task", ending.ErrTimedOut, plan.Limits.Timeout))
	}
	if err := r.execute(); err != nil {
		done(Result{Worker: plan.First, Err: err})
	} else {
		done(r.result())
	}
	if r.judge != nil {
		r.judge.Close()
	}
}

// execute returns an error if no try could be made.
func (r *run) execute() (err error) {
	defer r.recoverInto(&err)
	first := &try{run: r, Worker: r.First}
	if err := first.takeSlot(r.working); err != nil {
		return err
	}
	defer func() { first.release() }()
	r.start, err = r.Project.Begin(r.working, !r.makesOneTry())
	if err != nil {
		return err
	}
	defer func() {
		if err := r.Project.End(); err != nil {
			r.Debug.Debug("a clean-up failed", "what", "drop the output of other tries", "error", err)
		}
	}()
	if err := r.add(first); err != nil {
		return err
	}
	if err := r.keep(first); err != nil {
		return err
	}
	r.attempt(first)
	for i, label := range r.Escalate {
		if !r.best().needsAnother() || r.working.Err() != nil || r.isOutOfMoney() {
			break
		}
		if err := r.escalate(i + 1); err != nil && r.working.Err() == nil {
			r.Log.Notice(fmt.Sprintf("The task was not escalated to %s: %v", label, err))
		}
	}
	r.keepBest()
	return nil
}

// recoverInto keeps a fault of ours from taking the other delegations with it. It must be deferred.
func (r *run) recoverInto(err *error) {
	if fault := recover(); fault != nil {
		r.Debug.Debug("recovered from a panic", "stack", string(debug.Stack()))
		*err = fmt.Errorf("internal error: %v", fault)
	}
}

// add gives a try its number and its working copy.
func (r *run) add(t *try) (err error) {
	t.number = len(r.tries) + 1
	t.copy, err = r.Project.Fork(t.number)
	if err == nil {
		r.update(func() { r.tries = append(r.tries, t) })
	}
	return err
}

// attempt makes the first backend's tries, each as soon as it has a slot. The first has one already.
func (r *run) attempt(first *try) {
	ctx, end := context.WithCancelCause(r.working)
	defer end(nil)
	var running sync.WaitGroup
	defer running.Wait()
	for t := first; t != nil; t = r.nextAttempt(ctx) {
		running.Go(func() {
			t.make(ctx)
			if t.passed() {
				end(ending.ErrOvertaken) // before the slot goes to the next
			}
			t.release()
		})
	}
}

// nextAttempt returns nil if no more should be made.
func (r *run) nextAttempt(ctx context.Context) *try {
	if len(r.tries) >= r.Attempts {
		return nil
	}
	t, err := r.queue(ctx, 0, "")
	if err != nil && ctx.Err() == nil {
		r.Log.Notice("No further attempt was made: " + err.Error())
	}
	return t
}

// queue returns a further try, with its slot and its working copy. It returns nil if it is too late for one by then.
func (r *run) queue(ctx context.Context, backend int, account string) (*try, error) {
	worker, err := r.Another(ctx, backend, account)
	if err != nil {
		return nil, err
	}
	t := &try{run: r, Worker: worker, backend: backend}
	if err := t.takeSlot(ctx); err != nil {
		return nil, err
	}
	if ctx.Err() != nil || r.isOutOfMoney() {
		t.release()
		return nil, nil //nolint:nilerr // The tries so far say how the delegation ended.
	}
	if err := r.add(t); err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// escalate lets the next backend try.
func (r *run) escalate(backend int) error {
	r.keepBest()
	t, err := r.queue(r.working, backend, r.best().account())
	if t != nil {
		t.make(r.working)
		t.release()
	}
	return err
}

// isOutOfMoney reports whether the tries have cost all that the call may, and then says so.
func (r *run) isOutOfMoney() bool {
	limit := r.Limits.MaxCostUSD
	if limit == 0 || r.costBesides(nil) < limit {
		return false
	}
	r.Log.Notice(fmt.Sprintf("No further repair or try was made, since the call has reached max_cost_usd ($%g).", limit))
	return true
}

// costBesides returns what the other tries are known to have cost.
func (r *run) costBesides(one *try) (usd float64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, t := range r.tries {
		if t != one && t.used.CostUSD != nil {
			usd += *t.used.CostUSD
		}
	}
	return usd
}

// update makes a change to what the mutex guards, and tells the log.
func (r *run) update(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	var states []store.Try
	for _, t := range r.tries {
		states = append(states, t.state())
	}
	r.Log.Tally(states)
}
