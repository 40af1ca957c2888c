package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/agentcli"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/reserved"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// layerOf returns a session's staged changes, with all that a killed process had left unrecorded.
func (m *Manager) layerOf(ctx context.Context, id string) (changes.Layer, error) {
	session, _, err := m.lookUp(ctx, id)
	// Changes must not be lost with the database: a layer has its session's id, if Paddock chose that.
	if err != nil && uuid.Validate(id) == nil {
		if layer, _ := changes.Named(id); layer.Exists() {
			return layer, settle(ctx, layer)
		}
	}
	if err != nil {
		return changes.Layer{}, err
	}
	if session.Layer == "" {
		return changes.Layer{}, fmt.Errorf("session %s ran in mode %s, and only mode staged keeps changes for review", id, session.Mode)
	}
	layer, err := changes.Named(session.Layer)
	if err == nil {
		err = layer.Create(session.Dir) // the session may have failed before it got one
	}
	if err != nil {
		return layer, err
	}
	return layer, settle(ctx, layer)
}

// settle gives a container to a layer whose last one was lost in mid-call, since only there can it be read.
func settle(ctx context.Context, layer changes.Layer) error {
	var state changes.State
	if err := layer.View(func(s *changes.State) error { state = *s; return nil }); err != nil || !state.Unsettled || layer.InUse() {
		return err
	}
	settings, err := config.Load()
	if err != nil {
		return err
	}
	described, err := settings.Sandbox(string(state.Project), string(policy.Staged), nil)
	described.Layer = layer.Dir
	var box *sandbox.Sandbox
	if err == nil {
		box, err = sandbox.Open(ctx, described)
	}
	if err == nil {
		_, err = reserved.Of(box).Staging(ctx)
		err = errors.Join(err, box.Close())
	}
	if err != nil && !errors.Is(err, changes.ErrInUse) {
		return fmt.Errorf("the session was interrupted, and reading its last changes needs a container: %w", err)
	}
	return nil
}

// Changes returns a session's changes for review. Their revision becomes the one that Apply expects.
func (m *Manager) Changes(ctx context.Context, id string, paths []string) (changes.Review, error) {
	layer, err := m.layerOf(ctx, id)
	if err != nil {
		return changes.Review{}, err
	}
	review, err := layer.Review(paths)
	if err != nil {
		return review, err
	}
	return review, layer.MarkShown(review.Revision)
}

// Apply writes a session's changes to its project.
func (m *Manager) Apply(ctx context.Context, id string, paths []string, revision string) (changes.Result, error) {
	layer, err := m.layerOf(ctx, id)
	if err != nil {
		return changes.Result{}, err
	}
	release, err := layer.Claim()
	if err != nil {
		return changes.Result{}, err
	}
	defer release()
	return layer.Apply(paths, revision)
}

// ErrUnapplied refuses to forget a session whose changes would be lost.
var ErrUnapplied = errors.New("it has changes that were not applied")

// Forget removes a session, its events and its staged changes. Its rows in the log stay.
func (m *Manager) Forget(ctx context.Context, id string, discard bool) error {
	session, log, err := m.lookUp(ctx, id)
	if err != nil {
		return err
	}
	if session.Layer != "" {
		// Whether it has changes may be known only once they are recorded.
		if _, err := m.layerOf(ctx, id); err != nil && !discard {
			return err
		}
	}
	return m.forget(ctx, log, session, discard)
}

func (m *Manager) forget(ctx context.Context, log *store.Store, session store.Session, discard bool) (err error) {
	defer func() {
		if err == nil && session.State != "" {
			m.credentials.Delete(session.State)
			err = agentcli.Forget(session.State)
		}
	}()
	if session.Layer == "" {
		return log.Forget(ctx, session.Key)
	}
	layer, err := changes.Named(session.Layer)
	if err != nil {
		return err
	}
	if layer.Exists() && layer.InUse() {
		return store.ErrRunning
	}
	if !discard && layer.Unapplied() {
		return fmt.Errorf("session %s: %w", session.ID, ErrUnapplied)
	}
	if err := log.Forget(ctx, session.Key); err != nil {
		return err
	}
	return changes.RemoveAll(layer.Dir)
}
