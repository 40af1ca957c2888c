// Package land shows a session's changes for review, writes them to the project, and takes them out again.
package land

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
	"github.com/paddock/paddock/policy"
)

// Sessions has the changes of the sessions of every process.
type Sessions struct {
	Host    *host.Host
	History *history.History
}

// A Selection names changes: those of a session's try, at or under some paths.
type Selection struct {
	SessionID string
	// Try is the zero value for the one that the session keeps. See changes.Layers.Try.
	Try   changes.TryID
	Paths []string
}

// layers returns a session's.
func (s Sessions) layers(ctx context.Context, id string) (changes.Layers, error) {
	session, _, err := s.History.Session(ctx, id)
	// Changes must not be lost with the database: their directory has the session's id, if Paddock chose that.
	if err != nil && uuid.Validate(id) == nil {
		if layers, _ := changes.LayersNamed(s.Host.Env, id); len(layers.All()) > 0 {
			return layers, nil
		}
	}
	if err != nil {
		return changes.Layers{}, err
	}
	if session.Layer == "" {
		return changes.Layers{}, fmt.Errorf("session %s ran in mode %s, and has no changes on record; use mode staged",
			id, session.Mode)
	}
	layers, err := changes.LayersNamed(s.Host.Env, session.Layer)
	if err != nil {
		return layers, err
	}
	kept, err := layers.Kept()
	if err != nil {
		return layers, nil //nolint:nilerr // Another try can still be named, and the session can be forgotten.
	}
	return layers, kept.Create(session.Dir) // the session may have failed before it got one
}

// settle adds to a layer's record all that a killed process had left unrecorded.
func (s Sessions) settle(ctx context.Context, layer changes.Layer) error {
	return workcopy.Settle(ctx, s.Host, layer, func(dir string) (config.Sandbox, error) {
		settings, err := s.Host.Config()
		if err != nil {
			return config.Sandbox{}, err
		}
		return settings.Sandbox(dir, string(policy.Staged), nil)
	})
}

// Settle does so for each of a session's tries.
func (s Sessions) Settle(ctx context.Context, id string) error {
	layers, err := s.layers(ctx, id)
	if err != nil {
		return err
	}
	for _, layer := range layers.All() {
		err = errors.Join(err, s.settle(ctx, layer))
	}
	return err
}

// claim returns a session's layers, which no delegation can take until they are released.
func (s Sessions) claim(ctx context.Context, id string) (layers changes.Layers, release func(), err error) {
	layers, err = s.layers(ctx, id)
	if err != nil {
		return layers, nil, err
	}
	release, err = layers.Claim()
	return layers, release, err
}

// Apply writes changes to their project. With a revision, they must still be that.
func (s Sessions) Apply(ctx context.Context, chosen Selection, revision string) (result changes.Result, _ error) {
	layers, release, err := s.claim(ctx, chosen.SessionID)
	if err != nil {
		return result, err
	}
	defer release()
	layer, err := layers.Try(chosen.Try)
	if err != nil {
		return result, err
	}
	if chosen.Try.Number == 0 && revision == "" && layers.ReviewedElsewhere(layer) {
		return result, errors.New("nothing was applied: the changes that were reviewed are not those of the try that the " +
			"session keeps; review it too, or name the try to apply")
	}
	if err := s.settle(ctx, layer); err != nil {
		return result, err
	}
	result, err = layer.Apply(chosen.Paths, revision)
	if err == nil && len(result.Applied) > 0 {
		s.tellLog(ctx, chosen.SessionID, layers, (*store.Store).MarkApplied)
	}
	if kept, _ := layers.Kept(); err == nil && kept.Dir != layer.Dir && layers.Unapplied() {
		result.Notice = "The session still keeps another try, which a follow-up would continue. " +
			"To go on from this one, start a new session."
	}
	return result, err
}

// Undo takes a session's last apply out of its project, and returns the paths that are staged again.
func (s Sessions) Undo(ctx context.Context, id string) ([]wire.Path, error) {
	layers, release, err := s.claim(ctx, id)
	if err != nil {
		return nil, err
	}
	defer release()
	kept, err := layers.Kept()
	if err == nil {
		err = s.settle(ctx, kept)
	}
	if err != nil {
		return nil, err
	}
	undone, err := layers.Undo()
	if len(undone) > 0 {
		s.tellLog(ctx, id, layers, (*store.Store).MarkUndone)
	}
	return undone, err
}

// tellLog notes how many applies a session has now, and whether any changes are left. Only totals and lists depend on that.
func (s Sessions) tellLog(
	ctx context.Context, id string, layers changes.Layers, mark func(*store.Store, context.Context, int64, int) error,
) {
	session, log, err := s.History.Session(ctx, id)
	if err == nil {
		err = errors.Join(mark(log, ctx, session.Key, layers.Applies()), log.MarkUnapplied(ctx, session.Key, layers.Unapplied()))
	}
	s.Host.LogCleanUp("note an apply in the log", err)
}
