package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
)

// ErrUnapplied refuses to forget a session whose changes would be lost.
var ErrUnapplied = errors.New("it has changes that were not applied")

// Forget removes a session, its events and its staged changes. Its rows in the log stay.
// If its applies replaced files of which there is no other copy, it returns the directory that has those now.
func (m *Manager) Forget(ctx context.Context, id string, discard bool) (kept string, err error) {
	if m.host.Env.StateFull() {
		kept = m.makeRoom(ctx, id, discard)
	}
	session, log, err := m.lookUp(ctx, id)
	if err != nil {
		return "", err
	}
	// Whether it has changes may be known only once they are recorded. That also clears what only the engine can remove.
	if session.Layer != "" {
		if _, err := m.layerOf(ctx, id); err != nil && !discard {
			return "", err
		}
	}
	keptNow, err := m.forget(ctx, log, session, discard)
	return cmp.Or(keptNow, kept), err
}

// makeRoom frees what it can of a full disk, since forgetting takes room in the database before it frees any.
// What fails here is tried again in the usual order, which reports it.
func (m *Manager) makeRoom(ctx context.Context, id string, discard bool) (kept string) {
	defer m.host.Env.ReleaseReserve() // last, so that nothing before takes the room
	view, err := m.View(ctx, id)
	if err != nil || !discard || view.Layer == "" {
		return ""
	}
	// The end of a delegation that filled the disk is not in the log, so its process is asked.
	self, errSelf := m.host.Owner()
	layer, errLayer := changes.Named(m.host.Env, view.Layer)
	if errSelf != nil || errLayer != nil || self.Alive(view.Last().Owner) || layer.InUse() {
		return ""
	}
	kept, err = layer.Remove()
	m.host.LogCleanUp("make room on a full disk", err)
	return kept
}

func (m *Manager) forget(ctx context.Context, log *store.Store, session store.Session, discard bool) (kept string, err error) {
	if session.Layer == "" {
		err = log.Forget(ctx, session.Key)
	} else {
		kept, err = m.forgetStaged(ctx, log, session, discard)
	}
	if err != nil || session.State == "" {
		return kept, err
	}
	kind, known := m.kinds[session.Agent]
	if !known {
		return kept, nil // only the later Paddock that made it knows what it keeps
	}
	return kept, kind.Forget(session.State)
}

func (m *Manager) forgetStaged(
	ctx context.Context, log *store.Store, session store.Session, discard bool,
) (kept string, err error) {
	layer, err := changes.Named(m.host.Env, session.Layer)
	if err != nil {
		return "", err
	}
	if layer.Exists() && layer.InUse() {
		return "", store.ErrRunning
	}
	if !discard && layer.Unapplied() {
		return "", fmt.Errorf("session %s: %w", session.ID, ErrUnapplied)
	}
	// The session goes first, so that no follow-up can take the layer.
	if err := log.Forget(ctx, session.Key); err != nil {
		return "", err
	}
	return layer.Remove()
}
