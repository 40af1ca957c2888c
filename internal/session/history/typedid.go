package history

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/store"
)

// Find returns what an id that a person typed names: a session, or the one delegation with that number.
// A session's id may be cut to any prefix that is unique. The view of a single completion has an empty Session.
func (h *History) Find(ctx context.Context, id string) (View, error) {
	log, err := h.Store(ctx)
	if err != nil {
		return View{}, err
	}
	sessions, err := log.SessionsStarting(ctx, id)
	if err != nil {
		return View{}, err
	}
	exact := len(sessions) > 0 && sessions[0].ID == id
	if number, err := strconv.ParseInt(id, 10, 64); err == nil && !exact {
		row, err := log.Delegation(ctx, number)
		if !errors.Is(err, store.ErrNotFound) {
			session, _ := log.SessionOf(ctx, row) // a single completion has none
			return View{Session: session, Rows: []store.Delegation{row}, log: log}, err
		}
	}
	if len(sessions) == 0 || id == "" {
		return View{}, fmt.Errorf("there is no session or delegation %q; `paddock ls` lists them", id)
	}
	if len(sessions) > 1 && !exact {
		return View{}, fmt.Errorf("several sessions start with %q; give more of the id", id)
	}
	rows, err := log.Delegations(ctx, sessions[0].Key)
	return View{Session: sessions[0], Rows: rows, log: log}, err
}

// FullID returns the id of the session that Find finds. A whole UUID is taken as it is, without opening the log.
func (h *History) FullID(ctx context.Context, id string) (string, error) {
	if uuid.Validate(id) == nil {
		return id, nil
	}
	found, err := h.Find(ctx, id)
	if err != nil {
		return "", err
	}
	if found.ID == "" {
		return "", fmt.Errorf("delegation %s has no session", id)
	}
	return found.ID, nil
}

// ShortID cuts a UUID to a prefix that Find accepts, and leaves any other id as it is.
func ShortID(id string) string {
	if len(id) == 36 && strings.Count(id, "-") == 4 {
		return id[:8]
	}
	return id
}

// LatestIn returns the id of the session in a directory that was last given work.
func (h *History) LatestIn(ctx context.Context, dir string) (string, error) {
	realDir, _ := filepath.EvalSymlinks(dir) // a directory that is not there has no session
	session, _, err := find(ctx, h, func(log *store.Store) (store.Session, error) { return log.LatestIn(ctx, realDir) })
	if errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("there is no session in %s to resume; `paddock ls` lists them all", dir)
	}
	return session.ID, err
}
