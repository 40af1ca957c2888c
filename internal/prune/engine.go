package prune

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

const inUse = "in use"

// unlessInUse turns an engine's refusal into a reason to stay.
func unlessInUse(err error) (stays string, _ error) {
	if errors.Is(err, engine.ErrInUse) {
		return inUse, nil
	}
	return "", err
}

// volumes offers the mirrors and the warm caches.
func (p *pruning) volumes(ctx context.Context, eng engine.Engine) error {
	kept, err := volumes.Open(p.host.Env, eng)
	if kept == nil {
		return err
	}
	items, err := kept.List(ctx)
	if err != nil || len(items) == 0 {
		return err
	}
	sizes, err := eng.Volumes().VolumeSizes(ctx)
	for _, volume := range items {
		item := Item{Kind: string(volume.Kind), Name: volume.Project, Bytes: sizes[volume.Name]}
		switch {
		case volume.Foreign && volume.Stale == "" && !p.Foreign:
			item.Stays = "belongs to another state directory"
		case kept.InUse(volume):
			item.Stays = inUse
		}
		p.offer(item, func() (string, error) { return unlessInUse(kept.Remove(ctx, volume)) })
	}
	return err
}

// images offers Paddock's images. While any sandbox runs, all stay:
// a session may need its image again, and that image is built on others.
func (p *pruning) images(ctx context.Context, eng engine.Engine) error {
	store, err := p.host.Images(ctx)
	if err != nil {
		return err
	}
	built, errList := store.List(ctx)
	used, errUsed := eng.ImagesInUse(ctx)
	if err := errors.Join(errList, errUsed); err != nil {
		return err
	}
	stays := ""
	if p.running || slices.ContainsFunc(built, func(image engine.Image) bool { return slices.Contains(used, image.ID) }) {
		stays = "a sandbox is running"
	}
	for _, image := range built {
		item := Item{Kind: "image", Name: image.Name, Bytes: image.Size, Stays: stays}
		p.offer(item, func() (string, error) { return unlessInUse(eng.RemoveImage(ctx, image.Name)) })
	}
	p.checkouts(stays)
	return nil
}

// checkouts offers those of evaluations. One that has any in use keeps a sandbox running, for git.
func (p *pruning) checkouts(stays string) {
	if dir := p.host.Env.CheckoutDir(); fsinfo.Exists(dir) {
		item := Item{Kind: "checkouts", Name: dir, Bytes: fsinfo.TreeSize(dir), Stays: stays}
		p.offer(item, func() (string, error) { return "", removeWhole(dir) })
	}
}

// removeWhole renames it first, so that a removal that is cut off leaves no half of it under its name.
func removeWhole(dir string) error {
	aside := dir + ".removed"
	if err := errors.Join(changes.RemoveAll(aside), os.Rename(dir, aside)); err != nil {
		return err
	}
	return changes.RemoveAll(aside)
}
