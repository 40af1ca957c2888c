package image

import (
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
)

// buildOnline runs a build that needs the network, through the user's proxy.
func (s *Store) buildOnline(ctx context.Context, b engine.Build, progress func(string)) error {
	settings, err := config.Load(s.env)
	if err != nil {
		return err
	}
	var notes []string
	b.Network = s.env.Get("PADDOCK_BUILD_NETWORK")
	b.Proxy, notes = settings.BuildProxy(b.Source != "")
	err = s.engine.Build(ctx, b, progress)
	if err != nil && notes != nil {
		return errors.Join(err, errors.New(strings.Join(notes, "\n")))
	}
	return err
}
