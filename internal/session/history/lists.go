package history

import (
	"cmp"
	"context"
	"math"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
)

// Recent returns the latest delegations of every process, newest first.
func (h *History) Recent(ctx context.Context, limit int) ([]store.Delegation, error) {
	log, err := h.Store(ctx)
	if err != nil {
		return nil, err
	}
	return log.Recent(ctx, 0, limit)
}

// Latest is a list of delegations for a person.
type Latest struct {
	Rows []store.Delegation
	// StagedBytes has the size of a session's unapplied changes, by the id of its last delegation.
	StagedBytes map[int64]int64
	// Unlisted counts the further sessions that have such changes.
	Unlisted int
}

// Latest adds to Recent the last delegations of up to older further sessions that have unapplied changes.
func (h *History) Latest(ctx context.Context, limit, older int) (latest Latest, _ error) {
	log, err := h.Store(ctx)
	if err != nil {
		return latest, err
	}
	rows, err := log.Recent(ctx, 0, limit)
	if err != nil {
		return latest, err
	}
	oldest := int64(math.MaxInt64)
	if len(rows) > 0 {
		oldest = rows[len(rows)-1].ID
	}
	more, count, err := log.UnappliedBefore(ctx, oldest, older)
	latest = Latest{Rows: append(rows, more...), StagedBytes: map[int64]int64{}, Unlisted: count - len(more)}
	seen := map[int64]bool{}
	for _, row := range latest.Rows {
		// A session that cannot be read must not hide the others.
		session, _ := log.SessionOf(ctx, row)
		layers, _ := changes.LayersNamed(h.host.Env, session.Layer)
		if session.Layer != "" && !seen[session.Key] && layers.Unapplied() {
			latest.StagedBytes[row.ID] = layers.Size()
		}
		seen[session.Key] = true
	}
	return latest, err
}

// Listed is a delegation in a list, and its session. That of a single completion is empty.
type Listed struct {
	Row  store.Delegation
	View View
}

// OfCaller returns the unfinished delegations of the programs that started this process.
// Those that wait for an answer come first. Each view holds only its own row.
func (h *History) OfCaller(ctx context.Context) ([]Listed, error) {
	log, err := h.Store(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := log.Unfinished(ctx)
	var asking, working []Listed
	for _, row := range rows {
		if !slices.Contains(h.host.Ancestors(), row.Host) {
			continue
		}
		session, _ := log.SessionOf(ctx, row) // a single completion has none
		listed := Listed{Row: row, View: View{Session: session, Rows: []store.Delegation{row}, log: log}}
		if row.Question != nil {
			asking = append(asking, listed)
		} else {
			working = append(working, listed)
		}
	}
	return append(asking, working...), err
}

// Filter chooses delegations. An empty field matches all.
type Filter struct {
	Status       store.Status
	Backend, Dir string
}

func (f Filter) matches(v View, row store.Delegation) bool {
	return (f.Status == "" || f.Status == row.Status) &&
		(f.Backend == "" || f.Backend == row.Backend) &&
		(f.Dir == "" || f.Dir == v.Dir)
}

// Matching returns the delegations of the kept sessions that pass a filter, newest first.
func (h *History) Matching(ctx context.Context, f Filter) ([]Listed, error) {
	views, err := h.Views(ctx)
	if err != nil {
		return nil, err
	}
	if realDir, err := filepath.EvalSymlinks(f.Dir); err == nil && f.Dir != "" {
		f.Dir = realDir
	}
	var matching []Listed
	for _, v := range views {
		for _, row := range v.Rows {
			if f.matches(v, row) {
				matching = append(matching, Listed{Row: row, View: v})
			}
		}
	}
	slices.SortFunc(matching, func(a, b Listed) int { return cmp.Compare(b.Row.ID, a.Row.ID) })
	return matching, nil
}
