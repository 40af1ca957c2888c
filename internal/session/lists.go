package session

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
)

// Recent returns the latest delegations of every process, newest first.
func (m *Manager) Recent(ctx context.Context, limit int) ([]store.Delegation, error) {
	log, err := m.Log(ctx)
	if err != nil {
		return nil, err
	}
	return log.Recent(ctx, 0, limit)
}

// RecentAndUnapplied adds to Recent the last delegation of each session that has unapplied changes, however old.
// It also returns the bytes of those changes, by the id of that delegation.
func (m *Manager) RecentAndUnapplied(ctx context.Context, limit int) ([]store.Delegation, map[int64]int64, error) {
	log, err := m.Log(ctx)
	if err != nil {
		return nil, nil, err
	}
	rows, err := log.Recent(ctx, 0, limit)
	if err != nil {
		return nil, nil, err
	}
	sessions, err := log.StagedSessions(ctx)
	if err != nil {
		return nil, nil, err
	}
	sizes := map[int64]int64{}
	for _, session := range sessions {
		// A session that cannot be read must not hide the others.
		layer, _ := changes.Named(m.host.Env, session.Layer)
		own, _ := log.Delegations(ctx, session.Key)
		if len(own) == 0 || !layer.Unapplied() {
			continue
		}
		last := own[len(own)-1]
		sizes[last.ID] = layer.Size()
		if !slices.ContainsFunc(rows, func(row store.Delegation) bool { return row.ID == last.ID }) {
			rows = append(rows, last)
		}
	}
	slices.SortFunc(rows, func(a, b store.Delegation) int { return cmp.Compare(b.ID, a.ID) })
	return rows, sizes, nil
}

// Listed is a delegation in a list, and its session. That of a single completion is empty.
type Listed struct {
	Row  store.Delegation
	View View
}

// OfCaller returns the unfinished delegations of the programs that started this process.
// Those that wait for an answer come first. Each view holds only its own row.
func (m *Manager) OfCaller(ctx context.Context) ([]Listed, error) {
	log, err := m.Log(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := log.Unfinished(ctx)
	var asking, working []Listed
	for _, row := range rows {
		if !slices.Contains(m.host.Ancestors(), row.Host) {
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
func (m *Manager) Matching(ctx context.Context, f Filter) ([]Listed, error) {
	views, err := m.Views(ctx)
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
