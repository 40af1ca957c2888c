package platform

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/wire"
)

// Sweep removes the containers, volumes and temporary layers of dead processes, and the mirrors and caches that are stale.
// What fails is left for the next process.
func (p Platform) Sweep(ctx context.Context, e env.Env) error {
	if err := p.Engine.Sweep(ctx, p.Owner.Scope, p.Owner.Alive); err != nil {
		return err
	}
	return errors.Join(p.sweepLayers(ctx, e), p.sweepVolumes(ctx, e))
}

func (p Platform) sweepVolumes(ctx context.Context, e env.Env) error {
	kept, err := volumes.Open(e, p.Engine)
	if kept == nil {
		return err
	}
	return kept.Sweep(ctx)
}

func (p Platform) sweepLayers(ctx context.Context, e env.Env) error {
	owners, err := changes.TemporaryLayers(e)
	for dir, owner := range owners {
		if p.Owner.Alive(owner) {
			continue
		}
		for _, layer := range append(changes.LayersAt(e, dir).All(), changes.At(e, dir)) {
			git := filepath.Join(layer.Dir, changes.GitLayer)
			err = errors.Join(err, p.ClearWork(ctx, layer.Dir), p.ClearWork(ctx, git))
		}
		// In mode read-write its owner may have died with files replaced in the project, and their successors not yet written.
		_, errRemove := changes.LayersAt(e, dir).Remove()
		err = errors.Join(err, errRemove)
	}
	return err
}

// ClearWork removes an overlay's work directory. After a delete it holds a file that only root can
// remove, or the kernel, at the next mount.
func (p Platform) ClearWork(ctx context.Context, layer string) error {
	work := filepath.Join(layer, "work")
	remove := func() error {
		_ = os.Remove(filepath.Join(work, "work")) // root's, and closed to RemoveAll even when empty
		return os.RemoveAll(work)
	}
	if remove() == nil {
		return nil
	}
	mount := HostOverlay(wire.VolumeDir+"/0", layer, filepath.Join(layer, "masks"))
	spec := engine.Spec{Image: p.Image.ID, Owner: p.Owner.ID, Scope: p.Owner.Scope, Mounts: []engine.Mount{mount}}
	spec.Arch = p.Image.Arch
	if err := p.Engine.MountOnce(ctx, spec); err != nil {
		return fmt.Errorf("clear %s: %w", work, err)
	}
	return remove()
}
