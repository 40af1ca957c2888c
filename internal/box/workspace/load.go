package workspace

import (
	"context"
	"slices"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// loadedMount is a copy of a tree that the sandbox can only read.
func loadedMount(t *tree) engine.Mount {
	return engine.Mount{Kind: engine.Volume, Source: "paddock-" + changes.NewName(), Target: t.target, Loaded: true}
}

// load fills such mounts, through a container that has them writable and runs nothing else.
func (s *Site) load(ctx context.Context, loader engine.Container, mounts []engine.Mount) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	l, err := link.Attach(loader, s.Engine.Info().Remote)
	if err != nil {
		return err
	}
	defer l.HangUp()
	ctx, cancel := context.WithTimeout(ctx, RecordTimeout)
	defer cancel()
	for _, t := range s.project.trees {
		i := slices.IndexFunc(mounts, func(m engine.Mount) bool { return m.Loaded && m.Target == t.target })
		if i < 0 {
			continue
		}
		if _, err := s.project.send(ctx, l, t, wire.Unpack{Root: wire.Path(engine.LoadDir(i))}); err != nil {
			return err
		}
	}
	return nil
}
