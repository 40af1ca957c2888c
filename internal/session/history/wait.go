package history

import (
	"context"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/store"
)

// pollInterval is how soon a change by another process is seen.
const pollInterval = 200 * time.Millisecond

// Wait returns the sessions once one has ended, or with all every one, or any asks a question.
// A question cannot wait for the rest: they may be waiting for the caller too.
func (h *History) Wait(
	ctx context.Context, ids []string, all bool, limit time.Duration,
) (views []View, timedOut bool, err error) {
	views = make([]View, len(ids))
	timedOut, err = await(ctx, &h.statusChanged, limit, func() (_ bool, err error) {
		ended := 0
		asked := false
		for i, id := range ids {
			if !views[i].ended() {
				views[i], err = h.View(ctx, id)
				if err != nil {
					return false, err
				}
			}
			if views[i].Last().Question != nil {
				asked = true
			}
			if views[i].ended() {
				ended++
			}
		}
		return asked || ended == len(ids) || ended > 0 && !all, nil
	})
	return views, timedOut, err
}

// ended reports whether the view has been read, and its last delegation had ended then.
func (v View) ended() bool { return v.log != nil && v.Last().Owner == "" }

// Poll returns a delegation and its events after the given number, once there are any or it has ended or asks.
func (h *History) Poll(
	ctx context.Context, id int64, after, most int, limit time.Duration,
) (row store.Delegation, events []store.Event, err error) {
	_, err = await(ctx, &h.logged, limit, func() (_ bool, err error) {
		var v View
		// The row is read first, so that a status that is final never comes before its last events.
		v, row, err = h.ViewRun(ctx, id)
		if err != nil {
			return false, err
		}
		events, err = v.Events(ctx, row, after, most)
		return len(events) > 0 || row.Owner == "" || row.Question != nil, err
	})
	return row, events, err
}

// AwaitRow returns a delegation's row once done accepts it, or as it is when the time is up.
func (h *History) AwaitRow(
	ctx context.Context, id int64, limit time.Duration, done func(store.Delegation) bool,
) (row store.Delegation, timedOut bool, err error) {
	timedOut, err = await(ctx, &h.statusChanged, limit, func() (_ bool, err error) {
		_, row, err = h.ViewRun(ctx, id)
		return done(row), err
	})
	return row, timedOut, err
}

// await calls check at each raise of the signal and each poll, until it is done or the time is up.
func await(ctx context.Context, s *signal, limit time.Duration, check func() (done bool, _ error)) (timedOut bool, _ error) {
	deadline := time.After(limit)
	for {
		raised := s.next()
		if done, err := check(); done || err != nil {
			return false, err
		}
		select {
		case <-raised:
		case <-time.After(pollInterval):
		case <-deadline:
			return true, nil
		case <-ctx.Done():
			return false, context.Cause(ctx)
		}
	}
}

// A signal wakes all who wait on it.
type signal struct {
	mu      sync.Mutex
	channel chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}
