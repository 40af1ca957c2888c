package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box/shelf"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/wire"
)

const shelfTimeout = 30 * time.Second

// Sweep removes the containers, volumes and temporary layers of dead processes, and the mirrors and caches that are stale.
// What fails is left for the next process.
func (p Platform) Sweep(ctx context.Context, e env.Env) error {
	if err := p.Engine.Sweep(ctx, p.Owner.Scope, p.Owner.Alive); err != nil {
		return err
	}
	return errors.Join(p.sweepLayers(ctx, e), p.sweepShelf(ctx, e))
}

func (p Platform) sweepShelf(ctx context.Context, e env.Env) error {
	kept, err := shelf.Open(e, p.Engine)
	if kept == nil {
		return err
	}
	return kept.Sweep(ctx)
}

// sweepShelfSoon makes room while a new mirror is filled.
// It sweeps again at the process's end, since by then that mirror's project may be gone too.
func (s *Site) sweepShelfSoon(ctx context.Context) {
	kept := s.shelf
	sweep := func() error {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shelfTimeout)
		defer cancel()
		return kept.Sweep(ctx)
	}
	what := "remove stale mirrors from " + s.Engine.Info().Address
	s.background.Go(func() { s.host.LogCleanUp(what, sweep()) })
	s.host.AtClose(what, sweep)
}

func (p Platform) sweepLayers(ctx context.Context, e env.Env) error {
	anywhere, err := changes.Named(e, changes.TemporaryPrefix)
	if err != nil {
		return err
	}
	layers := filepath.Dir(anywhere.Dir)
	entries, err := os.ReadDir(layers)
	for _, entry := range entries {
		name, isTemporary := strings.CutPrefix(entry.Name(), changes.TemporaryPrefix)
		owner, _, _ := strings.Cut(name, "-")
		if !isTemporary || p.Owner.Alive(owner) {
			continue
		}
		dir := filepath.Join(layers, entry.Name())
		git := filepath.Join(dir, changes.GitLayer)
		err = errors.Join(err, p.clearWork(ctx, dir), p.clearWork(ctx, git), changes.RemoveAll(dir))
	}
	return err
}

// clearWork removes an overlay's work directory. After a delete it holds a file that only root can
// remove, or the kernel, at the next mount.
func (p Platform) clearWork(ctx context.Context, layer string) error {
	work := filepath.Join(layer, "work")
	remove := func() error {
		_ = os.Remove(filepath.Join(work, "work")) // root's, and closed to RemoveAll even when empty
		return os.RemoveAll(work)
	}
	if remove() == nil {
		return nil
	}
	mount := overlayMount(wire.VolumeDir+"/0", layer, filepath.Join(layer, "masks"))
	spec := engine.Spec{Image: p.Image.ID, Owner: p.Owner.ID, Scope: p.Owner.Scope, Mounts: []engine.Mount{mount}}
	spec.Arch = p.Image.Arch
	if err := p.Engine.MountOnce(ctx, spec); err != nil {
		return fmt.Errorf("clear %s: %w", work, err)
	}
	return remove()
}
