package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/store"
)

// View is a session at one moment.
type View struct {
	store.Session
	// Rows holds its delegations, oldest first. There is at least one.
	Rows []store.Delegation
	log  *store.Store
}

// Store returns the database that has it.
func (v View) Store() *store.Store { return v.log }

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
	var tokens store.Usage
	var total float64
	unpriced := false
	for _, row := range v.Rows {
		if row.TotalTokens != nil && row.PromptTokens != nil && row.CompletionTokens != nil {
			tokens.Prompt += *row.PromptTokens
			tokens.Cached += row.CachedTokens
			tokens.Completion += *row.CompletionTokens
			tokens.Total += *row.TotalTokens
			usage = &tokens
		}
		if row.CostUSD != nil {
			total += *row.CostUSD
			cost = &total
		} else if row.Iterations != nil && *row.Iterations > 0 {
			unpriced = true
		}
	}
	if unpriced {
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

// Session returns the session with the given id, and the store that has it.
func (h *History) Session(ctx context.Context, id string) (store.Session, *store.Store, error) {
	session, log, err := find(ctx, h, func(log *store.Store) (store.Session, error) { return log.Session(ctx, id) })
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
	return View{Session: session, Rows: rows, log: log}, err
}

// View returns the session with the given id.
func (h *History) View(ctx context.Context, id string) (View, error) {
	session, log, err := h.Session(ctx, id)
	if err != nil {
		return View{}, err
	}
	return view(ctx, log, session)
}

// ViewRun returns a delegation and its session.
func (h *History) ViewRun(ctx context.Context, id int64) (View, store.Delegation, error) {
	row, log, err := find(ctx, h, func(log *store.Store) (store.Delegation, error) { return log.Delegation(ctx, id) })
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

// StoreOf returns the store that has a delegation.
func (h *History) StoreOf(ctx context.Context, id int64) (*store.Store, error) {
	_, log, err := find(ctx, h, func(log *store.Store) (store.Delegation, error) { return log.Delegation(ctx, id) })
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("there is no delegation %d; check the id against the list of delegations", id)
	}
	return log, err
}

// Views returns every session that is kept, the last to be given work first.
func (h *History) Views(ctx context.Context) (views []View, _ error) {
	memory, _ := h.inMemory(false)
	disk, err := h.Store(ctx)
	if err != nil && memory == nil {
		return nil, err
	}
	for _, log := range []*store.Store{memory, disk} {
		if log == nil {
			continue
		}
		sessions, err := log.Sessions(ctx)
		if err != nil {
			return nil, err
		}
		for _, session := range sessions {
			v, err := view(ctx, log, session)
			if errors.Is(err, store.ErrNotFound) {
				continue // it has just been forgotten
			}
			if err != nil {
				return nil, err
			}
			views = append(views, v)
		}
	}
	return views, nil
}
