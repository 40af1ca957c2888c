package workcopy

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/policy"
)

// Settle completes the record of a layer whose last container was lost in mid-call, unless a sandbox has the layer.
// An overlay still has what that call wrote, and only another container can read it. Describe is asked for one.
func Settle(ctx context.Context, h *host.Host, layer changes.Layer, describe func(dir string) (config.Sandbox, error)) error {
	var state changes.State
	err := layer.View(func(s *changes.State) error {
		state = *s
		return nil
	})
	if err != nil || !state.Unsettled {
		return err
	}
	if state.Staging == "copy" || state.Staging == "mirror" {
		release, err := layer.Claim()
		if err != nil {
			return nil // a sandbox has it
		}
		defer release()
		return layer.Settle() // what was not recorded went with the container
	}
	if layer.InUse() {
		return nil
	}
	described, err := describe(string(state.Project))
	if err == nil {
		err = startOnce(ctx, h, described, layer)
	}
	if err != nil && !errors.Is(err, changes.ErrInUse) {
		return fmt.Errorf("the session was interrupted, and reading its last changes needs a container: %w", err)
	}
	return nil
}

// startOnce starts a sandbox on a layer and closes it, which records what the layer holds.
func startOnce(ctx context.Context, h *host.Host, described config.Sandbox, layer changes.Layer) error {
	described.Policy.Services = nil
	described.Policy.Mode = policy.Staged
	sandbox, err := box.Open(ctx, h, box.Config{Sandbox: described, Layer: layer.Dir})
	if err != nil {
		return err
	}
	_, err = sandbox.Workspace(ctx) // it waits for the start
	return errors.Join(err, sandbox.Close())
}
