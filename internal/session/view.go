package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/store"
)

// pollInterval is how soon a change by another process is seen.
const pollInterval = 200 * time.Millisecond

// View is a session at one moment.
type View struct {
	store.Session
	// Rows holds its delegations, oldest first. There is at least one.
	Rows []store.Delegation
	log  *store.Store
}

// Last returns the latest delegation.
func (v View) Last() store.Delegation { return v.Rows[len(v.Rows)-1] }

// Turns counts the model's turns in all of the session.
func (v View) Turns() (turns int) {
	for _, row := range v.Rows {
		if row.Iterations != nil {
			turns += *row.Iterations
		}
	}
	return turns
}

// Spent sums the session's usage and cost. Either is nil if it is unknown.
func (v View) Spent() (usage *store.Usage, cost *float64) {
	known, total := true, 0.0
	for _, row := range v.Rows {
		if row.TotalTokens != nil && row.PromptTokens != nil && row.CompletionTokens != nil {
			sum := *cmp.Or(usage, &store.Usage{})
			usage = &store.Usage{Prompt: sum.Prompt + *row.PromptTokens, Cached: sum.Cached + row.CachedTokens, Completion: sum.Completion + *row.CompletionTokens, Total: sum.Total + *row.TotalTokens}
		}
		if row.CostUSD != nil {
			total, cost = total+*row.CostUSD, &total
		} else if row.Iterations != nil && *row.Iterations > 0 {
			known = false
		}
	}
	if !known {
		return usage, nil
	}
	return usage, cost
}

// LastEvent returns the latest event of one of its delegations.
func (v View) LastEvent(ctx context.Context, row store.Delegation) (store.Event, error) {
	return v.log.LastEvent(ctx, row.ID)
}

// Events returns one of its delegations' events after the given number: up to limit, or all for -1.
func (v View) Events(ctx context.Context, row store.Delegation, after, limit int) ([]store.Event, error) {
	return v.log.Events(ctx, row.ID, after, limit)
}

func (m *Manager) lookUp(ctx context.Context, id string) (store.Session, *store.Store, error) {
	session, log, err := find(ctx, m, func(log *store.Store) (store.Session, error) { return log.Session(ctx, id) })
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("there is no session %.80q; check the id against the list of sessions", id)
	}
	return session, log, err
}

func view(ctx context.Context, log *store.Store, session store.Session) (View, error) {
	rows, err := log.Delegations(ctx, session.Key)
	if err == nil && len(rows) == 0 {
		err = fmt.Errorf("session %s has just been forgotten: %w", session.ID, store.ErrNotFound)
	}
	return View{session, rows, log}, err
}

// View returns the session with the given id.
func (m *Manager) View(ctx context.Context, id string) (View, error) {
	session, log, err := m.lookUp(ctx, id)
	if err != nil {
		return View{}, err
	}
	return view(ctx, log, session)
}

// ViewRun returns a delegation and its session.
func (m *Manager) ViewRun(ctx context.Context, id int64) (View, store.Delegation, error) {
	row, log, err := find(ctx, m, func(log *store.Store) (store.Delegation, error) { return log.Delegation(ctx, id) })
	var session store.Session
	if err == nil {
		session, err = log.SessionOf(ctx, row)
	}
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("there is no run %d, or its session is no longer kept; check the id against the list of runs", id)
	}
	if err != nil {
		return View{}, row, err
	}
	v, err := view(ctx, log, session)
	return v, row, err
}

// LogOf returns the store that has a delegation.
func (m *Manager) LogOf(ctx context.Context, id int64) (*store.Store, error) {
	_, log, err := find(ctx, m, func(log *store.Store) (store.Delegation, error) { return log.Delegation(ctx, id) })
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("there is no delegation %d; check the id against the list of delegations", id)
	}
	return log, err
}

// Views returns every session that is kept, the last to be given work first.
func (m *Manager) Views(ctx context.Context) (views []View, _ error) {
	memory, _ := m.inMemory(false)
	disk, err := m.Log(ctx)
	if err != nil && memory == nil {
		return nil, err
	}
	for _, log := range slices.DeleteFunc([]*store.Store{memory, disk}, func(log *store.Store) bool { return log == nil }) {
		sessions, err := log.Sessions(ctx)
		if err != nil {
			return nil, err
		}
		for _, session := range sessions {
			if v, err := view(ctx, log, session); err == nil {
				views = append(views, v)
			} else if !errors.Is(err, store.ErrNotFound) {
				return nil, err
			}
		}
	}
	return views, nil
}

// await calls check at each raise of the signal and each poll, until it is done or the time is up.
func await(ctx context.Context, s *signal, limit time.Duration, check func() (done bool, _ error)) (timedOut bool, _ error) {
	for deadline := time.After(limit); ; {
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

// Wait returns the sessions once one has ended, or with all every one, or any asks a question.
// A question cannot wait for the rest: they may be waiting for the caller too.
func (m *Manager) Wait(ctx context.Context, ids []string, all bool, limit time.Duration) (views []View, timedOut bool, err error) {
	views = make([]View, len(ids))
	timedOut, err = await(ctx, &m.statusChanged, limit, func() (_ bool, err error) {
		ended, asked := 0, false
		for i, id := range ids {
			if views[i].log == nil || views[i].Last().Owner != "" {
				if views[i], err = m.View(ctx, id); err != nil {
					return false, err
				}
			}
			if asked = asked || views[i].Last().Question != nil; views[i].Last().Owner == "" {
				ended++
			}
		}
		return asked || ended == len(ids) || ended > 0 && !all, nil
	})
	return views, timedOut, err
}

// Poll returns a delegation and its events after the given number, once there are any or it has ended or asks.
func (m *Manager) Poll(ctx context.Context, id int64, after, most int, limit time.Duration) (row store.Delegation, events []store.Event, err error) {
	_, err = await(ctx, &m.logged, limit, func() (_ bool, err error) {
		var v View
		// The row is read first, so that a status that is final never comes before its last events.
		if v, row, err = m.ViewRun(ctx, id); err == nil {
			events, err = v.Events(ctx, row, after, most)
		}
		return len(events) > 0 || row.Owner == "" || row.Question != nil, err
	})
	return row, events, err
}
