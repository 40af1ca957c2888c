package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// layerOf returns a session's staged changes, with all that a killed process had left unrecorded.
func (m *Manager) layerOf(ctx context.Context, id string) (changes.Layer, error) {
	session, _, err := m.lookUp(ctx, id)
	// Changes must not be lost with the database: a layer has its session's id, if Paddock chose that.
	if err != nil && uuid.Validate(id) == nil {
		if layer, _ := changes.Named(m.host.Env, id); layer.Exists() {
			return layer, m.settle(ctx, layer)
		}
	}
	if err != nil {
		return changes.Layer{}, err
	}
	if session.Layer == "" {
		return changes.Layer{}, fmt.Errorf("session %s ran in mode %s, and only mode staged keeps changes for review",
			id, session.Mode)
	}
	layer, err := changes.Named(m.host.Env, session.Layer)
	if err != nil {
		return layer, err
	}
	// The session may have failed before it got one.
	if err := layer.Create(session.Dir); err != nil {
		return layer, err
	}
	return layer, m.settle(ctx, layer)
}

// settle gives a container to a layer whose last one was lost in mid-call, since only there can it be read.
func (m *Manager) settle(ctx context.Context, layer changes.Layer) error {
	var state changes.State
	err := layer.View(func(s *changes.State) error {
		state = *s
		return nil
	})
	if err != nil || !state.Unsettled || layer.InUse() {
		return err
	}
	if state.Staging == "copy" || state.Staging == "mirror" {
		return settleCopy(layer)
	}
	settings, err := m.host.Config()
	if err != nil {
		return err
	}
	err = m.startOnce(ctx, settings, string(state.Project), layer)
	if err != nil && !errors.Is(err, changes.ErrInUse) {
		return fmt.Errorf("the session was interrupted, and reading its last changes needs a container: %w", err)
	}
	return nil
}

// startOnce starts a sandbox on a layer and closes it, which records what the layer holds.
func (m *Manager) startOnce(ctx context.Context, settings *config.Config, project string, layer changes.Layer) error {
	described, err := settings.Sandbox(project, string(policy.Staged), nil)
	if err != nil {
		return err
	}
	described.Policy.Services = nil
	sandbox, err := box.Open(ctx, m.host, box.Config{Sandbox: described, Layer: layer.Dir})
	if err != nil {
		return err
	}
	_, err = sandbox.Workspace(ctx) // it waits for the start
	return errors.Join(err, sandbox.Close())
}

// settleCopy needs no container: what a copy or a mirror had not recorded went with it.
func settleCopy(layer changes.Layer) error {
	release, err := layer.Claim()
	if err != nil {
		return nil // a follow-up has just begun
	}
	defer release()
	return layer.Settle()
}

// Changes returns a session's changes for review, and notes that they were shown.
func (m *Manager) Changes(ctx context.Context, id string, paths []string) (changes.Review, error) {
	return m.review(ctx, id, paths, true)
}

// MoreChanges is Changes for a later page of a review, which does not show what came before it.
func (m *Manager) MoreChanges(ctx context.Context, id string, paths []string) (changes.Review, error) {
	return m.review(ctx, id, paths, false)
}

func (m *Manager) review(ctx context.Context, id string, paths []string, fromStart bool) (changes.Review, error) {
	// On a full disk the user must still be able to see what is worth keeping.
	var notices []string
	layer, err := m.layerOf(ctx, id)
	if err != nil && layer.Dir != "" && layer.Exists() && m.host.Env.StateFull() {
		notices = append(notices, "The state directory's disk is full, so the last call's changes may be missing here. "+
			"Make room, and look again.")
	} else if err != nil {
		return changes.Review{}, err
	}
	review, err := layer.Review(paths)
	if err != nil {
		return review, err
	}
	if fromStart {
		err = layer.MarkShown(review.Revision, paths...)
	} else {
		err = layer.MarkShownInPart(review.Revision)
	}
	if err != nil && m.host.Env.StateFull() {
		notices = append(notices, "The state directory's disk is full, so this review is not on record. "+
			"To apply just what it shows, name its revision.")
		err = nil
	}
	review.Notices = notices
	return review, err
}

// MaskedDiff returns a review's diff for a caller that is a model, with marks in place of secret values.
func (m *Manager) MaskedDiff(ctx context.Context, id string, review changes.Review) (string, error) {
	diff := review.Diff()
	if diff == "" {
		return "", nil
	}
	layer, err := m.layerOf(ctx, id)
	if layer.Dir == "" {
		return "", err
	}
	project := secrets.Project{Env: m.host.Env, Staged: layer.Texts}
	err = layer.View(func(state *changes.State) error {
		project.Dir = string(state.Project)
		return nil
	})
	if err != nil {
		return "", err
	}
	// A review must not wait for settings to be mended or trusted. Without the policy, nothing is exempt.
	if settings, err := m.host.Config(); err == nil {
		project.Policy, _ = settings.Policy(project.Dir, settings.Trusted)
	}
	return secrets.For(project).Mask(diff, "the diff"), nil
}

// claim returns a session's layer, which no delegation can take until it is released.
func (m *Manager) claim(ctx context.Context, id string) (layer changes.Layer, release func(), err error) {
	layer, err = m.layerOf(ctx, id)
	if err != nil {
		return layer, nil, err
	}
	release, err = layer.Claim()
	return layer, release, err
}

// Apply writes a session's changes to its project.
func (m *Manager) Apply(ctx context.Context, id string, paths []string, revision string) (changes.Result, error) {
	layer, release, err := m.claim(ctx, id)
	if err != nil {
		return changes.Result{}, err
	}
	defer release()
	result, err := layer.Apply(paths, revision)
	if err == nil && len(result.Applied) > 0 {
		m.noteApplies(ctx, id, layer, (*store.Store).MarkApplied)
	}
	return result, err
}

// noteApplies tells the log how many applies a session has now. Only the totals depend on that.
func (m *Manager) noteApplies(
	ctx context.Context, id string, layer changes.Layer, mark func(*store.Store, context.Context, int64, int) error,
) {
	session, log, err := m.lookUp(ctx, id)
	if err == nil {
		err = layer.View(func(state *changes.State) error { return mark(log, ctx, session.Key, len(state.Applies)) })
	}
	m.host.LogCleanUp("note an apply in the log", err)
}

// Undo takes a session's last apply out of its project, and returns the paths that are staged again.
func (m *Manager) Undo(ctx context.Context, id string) ([]wire.Path, error) {
	layer, release, err := m.claim(ctx, id)
	if err != nil {
		return nil, err
	}
	defer release()
	undone, err := layer.Undo()
	if err == nil {
		m.noteApplies(ctx, id, layer, (*store.Store).MarkUndone)
	}
	return undone, err
}
