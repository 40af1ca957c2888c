// Package land shows a session's changes for review, writes them to the project or to a branch, and takes them out again.
//
// It is a merge queue. A project has one apply at a time, which goes through these steps:
//
//  1. It takes the sessions, and reads what each would write (queue.go).
//  2. It merges those in memory, in order, on the project's files or on a commit (merge.go, branch.go).
//  3. It runs the tests on the result, unless a verdict speaks for just that tree (check.go). If a test breaks,
//     it halves the set until it has the session at fault, and goes on without that (blame.go).
//  4. It makes sure that the project has not moved meanwhile, and writes all that is left, or nothing (apply.go).
//
// A session that was refused can be sent back to its delegate, on the tree as it is then (repair.go).
package land

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/workcopy"
	"github.com/paddock/paddock/policy"
)

// Sessions has the changes of the sessions of every process.
type Sessions struct {
	Host    *host.Host
	History *history.History
	// Allowed, if set, returns the hosts that a person has allowed for a session.
	Allowed func(store.Session) []string
	// checker, if set, takes the place of real containers in a test.
	checker func(box.Config) workcopy.Checker
}

// A Selection names changes: all or some of those of a session's try.
type Selection struct {
	SessionID string
	// Try is the zero value for the one that the session keeps. See changes.Layers.Try.
	Try changes.TryID
	changes.Choice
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
	if err != nil {
		return layers, nil, err
	}
	// The process that began a repair may have died.
	if _, err := s.endRepair(ctx, layers); err != nil {
		release()
		return layers, nil, err
	}
	return layers, release, nil
}

// Layer returns the one that has the chosen changes.
func (s Sessions) Layer(ctx context.Context, chosen Selection) (changes.Layer, error) {
	layers, err := s.layers(ctx, chosen.SessionID)
	if err != nil {
		return changes.Layer{}, err
	}
	return layers.Try(chosen.Try)
}

// describe returns the sandbox of a session's project, in a mode or for "" the policy's.
func (s Sessions) describe(session store.Session, mode string) (box.Config, error) {
	settings, err := s.Host.Config()
	if err != nil {
		return box.Config{}, err
	}
	described, err := settings.Sandbox(session.Dir, mode, nil)
	return box.Config{Sandbox: described}, err
}

// allow adds the hosts that a person has allowed for a session.
func (s Sessions) allow(config *box.Config, session store.Session) {
	if s.Allowed != nil {
		config.Policy.Allow = append(s.Allowed(session), config.Policy.Allow...)
	}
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
