package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// execute makes the attempts, and then asks one backend after another for as long as that may help.
// It returns the try that the session keeps, and how the delegation ended.
func (r *Run) execute() (kept *try, err error) {
	kept = r.newTry(r.plan.first, 0) // so that a panic leaves one too
	first := kept
	defer r.recoverInto(&err)
	if err := first.takeSlot(r.working); err != nil {
		return first, err
	}
	if err := r.keepStart(); err != nil {
		first.release()
		return first, err
	}
	r.lead = first
	r.attempt(first)
	for i, next := range r.plan.ladder {
		if !r.best().needsAnother() || r.working.Err() != nil || r.isOutOfMoney() {
			break
		}
		if err := r.escalate(next, i+1); err != nil && r.working.Err() == nil {
			r.notice(fmt.Sprintf("The task was not escalated to %s: %v", next.label, err))
		}
	}
	kept = r.choose()
	return kept, r.failureOf(kept)
}

func (r *Run) newTry(w worker, rung int) *try {
	return &try{run: r, worker: w, number: len(r.tries) + 1, rung: rung, layer: r.plan.sandbox.Layer}
}

// attempt makes the first backend's tries, each as soon as it has a slot. The first has one already.
func (r *Run) attempt(first *try) {
	ctx, end := context.WithCancelCause(r.working)
	defer end(nil)
	var running sync.WaitGroup
	defer running.Wait()
	for t := first; t != nil; t = r.nextAttempt(ctx) {
		r.add(t)
		running.Go(func() {
			t.make(ctx)
			if t.grade() == store.Passed {
				end(errOvertaken) // before the slot goes to the next
			}
			t.release()
		})
	}
}

// nextAttempt returns one that has its slot and its layer, or nil if no more should be made.
func (r *Run) nextAttempt(ctx context.Context) *try {
	if len(r.tries) >= r.plan.Attempts {
		return nil
	}
	t, err := r.queue(ctx, r.plan.firstChoice(), 0, "")
	if t != nil {
		t.layer, err = r.copyLayer(r.layers.start)
		if err == nil {
			return t
		}
		t.release()
	}
	if err != nil && ctx.Err() == nil {
		r.notice("No further attempt was made: " + err.Error())
	}
	return nil
}

// queue plans a further try, and waits for its slot. It returns nil if it is too late for one by then.
func (r *Run) queue(ctx context.Context, c choice, rung int, account string) (*try, error) {
	w, err := r.manager.planWorker(r.plan, c, r.preface(ctx, c), account)
	if err != nil {
		return nil, err
	}
	t := r.newTry(w, rung)
	if err := t.takeSlot(ctx); err != nil {
		return nil, err
	}
	if ctx.Err() != nil || r.isOutOfMoney() {
		t.release()
		return nil, nil //nolint:nilerr // The tries so far say how the delegation ended.
	}
	return t, nil
}

// preface tells a delegate that cannot take up the session's conversation what was asked in it.
func (r *Run) preface(ctx context.Context, c choice) string {
	if !r.plan.startsAnew(c) {
		return ""
	}
	rows, _ := r.log.Delegations(ctx, r.Session.Key) // it can work without
	var earlier []string
	for _, row := range rows {
		if row.ID < r.First.ID {
			earlier = append(earlier, row.Task)
		}
	}
	const maxEarlier = 8 << 10
	return "Earlier requests, on which another agent has worked:\n" +
		text.Ends(strings.Join(earlier, "\n\n"), maxEarlier) + "\n\nYour task:\n"
}

// escalate lets the next backend try, in the session's own layer: if the process dies, that is the work to keep.
func (r *Run) escalate(next choice, rung int) error {
	t, err := r.queue(r.working, next, rung, r.best().account())
	if t == nil {
		return err
	}
	defer func() { t.release() }() // a question gives up the slot, and takes another
	if err := r.clearLayer(); err != nil {
		return err
	}
	r.add(t)
	r.setLead(t)
	t.make(r.working)
	return nil
}

// needsAnother reports whether a stronger backend might do better.
func (t *try) needsAnother() bool {
	if t.grade() == store.Passed || t.grade() == store.Suspect {
		return false
	}
	stuck := errors.Is(t.err, report.ErrRepetition) || errors.Is(t.err, report.ErrMaxIterations)
	return stuck || t.grade() == store.Failing || t.err == nil && t.leftItFailing()
}

// best returns the best of the tries, which must all have ended. Of equals it takes the earliest.
func (r *Run) best() *try {
	worth := map[store.Verdict]int{store.Passed: 3, store.Suspect: 2, store.Failing: 1}
	return slices.MaxFunc(r.tries, func(a, b *try) int {
		return cmp.Or(
			cmp.Compare(worth[a.grade()], worth[b.grade()]),
			compareTruth(a.changedSomething(), b.changedSomething()),
			cmp.Compare(a.rung, b.rung),
			compareTruth(a.err == nil, b.err == nil),
			cmp.Compare(b.change.lines, a.change.lines),
		)
	})
}

// changedSomething is false for a try that only has what its session had before.
func (t *try) changedSomething() bool {
	return t.turns > 0 && len(t.change.touched) > 0 && t.change.summary.Revision != t.run.layers.startRevision
}

func compareTruth(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

// choose gives the session the best try. After an abort that is the one that was at work, unless another has passed.
func (r *Run) choose() *try {
	best := r.best()
	if r.ctx.Err() != nil && best.grade() != store.Passed {
		best = r.lead
	}
	if err := r.restoreLayer(best); err != nil {
		r.notice(fmt.Sprintf("Try %d was better, but its changes could not be kept: %v", best.number, err))
		best = r.lead
	}
	for _, t := range r.tries {
		how := ending(t.err)
		if t != best && slices.Contains([]Ending{NoModel, NoAgent, NoSandbox, Failure}, how) {
			r.notice(fmt.Sprintf("Try %d, on %s, failed: %s", t.number, t.backend, text.Line(t.err.Error(), 300)))
		}
	}
	return best
}

// failureOf returns the kept try's own error, or else what ended the whole call before it had a change that passes.
func (r *Run) failureOf(kept *try) error {
	if kept.grade() == store.Passed || r.plan.makesOneTry() {
		return kept.err
	}
	if cause := context.Cause(r.ctx); cause != nil {
		return cause
	}
	for _, t := range r.tries {
		if errors.Is(t.err, errTimedOut) || errors.Is(t.err, report.ErrMaxCost) {
			return t.err
		}
	}
	return kept.err
}

// isOutOfMoney reports whether the tries have cost all that the call may, and then says so.
func (r *Run) isOutOfMoney() bool {
	limit := r.plan.Limits.MaxCostUSD
	if limit == 0 || r.costBesides(nil) < limit {
		return false
	}
	r.notice(fmt.Sprintf("No further repair or try was made, since the call has reached max_cost_usd ($%g).", limit))
	return true
}
