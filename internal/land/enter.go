package land

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/box"
)

// Enter opens a session's sandbox for a person, and closes it once use has returned. What they write joins its changes.
// Adjust completes the sandbox's description.
func (s Sessions) Enter(ctx context.Context, id string, adjust func(*box.Config), use func(*box.Sandbox) error) error {
	session, log, err := s.History.Session(ctx, id)
	if err != nil {
		return err
	}
	described, err := s.describe(session, session.Mode)
	if err != nil {
		return err
	}
	s.allow(&described, session)
	adjust(&described)
	if session.Layer != "" {
		layers, release, err := s.claim(ctx, id)
		if err != nil {
			return err
		}
		defer release()
		layer, err := layers.Kept()
		if err == nil {
			err = s.settle(ctx, layer)
		}
		if err != nil {
			return err
		}
		described.Layer = layer.Dir
		// The mark comes first, so that no clean-up takes the session if this process dies.
		s.Host.LogCleanUp("mark a session", log.MarkUnapplied(ctx, session.Key, true))
		defer func() {
			s.Host.LogCleanUp("mark a session", log.MarkUnapplied(context.WithoutCancel(ctx), session.Key, layers.Unapplied()))
		}()
	}
	sandbox, err := box.Open(ctx, s.Host, described)
	if err != nil {
		return err
	}
	err = use(sandbox)
	return errors.Join(err, sandbox.Close())
}
