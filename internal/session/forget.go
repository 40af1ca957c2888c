package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/agentcli"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/dirs"
	"github.com/paddock/paddock/internal/store"
)

// ErrUnapplied refuses to forget a session whose changes would be lost.
var ErrUnapplied = errors.New("it has changes that were not applied")

// Forget removes a session, its events and its staged changes. Its rows in the log stay.
// If its applies replaced files of which there is no other copy, it returns the directory that has those now.
func (m *Manager) Forget(ctx context.Context, id string, discard bool) (kept string, err error) {
	if dirs.Full() {
		dirs.ReleaseReserve()
	}
	session, log, err := m.lookUp(ctx, id)
	if err != nil {
		return "", err
	}
	if session.Layer != "" && !discard {
		// Whether it has changes may be known only once they are recorded.
		if _, err := m.layerOf(ctx, id); err != nil {
			return "", err
		}
	}
	return m.forget(ctx, log, session, discard)
}

func (m *Manager) forget(ctx context.Context, log *store.Store, session store.Session, discard bool) (kept string, err error) {
	// The layer goes first: on a full disk, the database needs its room.
	if session.Layer != "" {
		if kept, err = removeLayer(ctx, log, session, discard); err != nil {
			return kept, err
		}
	}
	if err := log.Forget(ctx, session.Key); err != nil || session.State == "" {
		return kept, err
	}
	m.credentials.Delete(session.State)
	return kept, agentcli.Forget(session.State)
}

func removeLayer(ctx context.Context, log *store.Store, session store.Session, discard bool) (kept string, err error) {
	layer, err := changes.Named(session.Layer)
	if err != nil {
		return "", err
	}
	if layer.Exists() {
		release, err := layer.Claim()
		if errors.Is(err, changes.ErrInUse) {
			return "", store.ErrRunning
		} else if err != nil {
			return "", err
		}
		defer release()
	}
	if err := log.CheckIdle(ctx, session.Key); err != nil {
		return "", err
	}
	if !discard && layer.Unapplied() {
		return "", fmt.Errorf("session %s: %w", session.ID, ErrUnapplied)
	}
	return layer.Remove()
}
