// Package prune says what Paddock keeps on the user's disk and on the engine's, and removes what is not in use.
// All that it removes can be made again, except for old sessions that have no changes left to apply.
package prune

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
)

// ErrNoEngine is matched if the engine could not be asked. The sessions have then been pruned all the same.
var ErrNoEngine = errors.New("mirrors, caches and images were left")

// Options says how far to go.
type Options struct {
	// DryRun removes nothing.
	DryRun bool
	// SessionAge is how long ago a session must have ended.
	SessionAge time.Duration
	// Foreign includes the mirrors and caches of other state directories, such as other users'.
	Foreign bool
	// Notify is told where the files went of which a removed session had the only copy.
	Notify func(notice string)
}

// An Item is something that takes room.
type Item struct {
	// Kind is mirror, cache, image, checkouts, sessions or saved.
	Kind, Name string
	Bytes      int64
	// Stays says why it is not removed, or is "".
	Stays string
}

// A pruning is one call of Run.
type pruning struct {
	Options
	host    *host.Host
	manager *session.Manager
	items   []Item
	// running is set if a delegation is under way, in any process.
	running  bool
	failures error
}

// Run returns all items. Those that have no reason to stay are gone, unless it is a dry run.
func Run(ctx context.Context, manager *session.Manager, o Options) ([]Item, error) {
	p := &pruning{Options: o, host: manager.Host(), manager: manager}
	// Without the sessions it is not known what is running.
	if err := p.sessions(ctx); err != nil {
		return nil, err
	}
	p.fail(p.saved())
	eng, err := p.host.Docker(ctx)
	if err != nil {
		return p.items, errors.Join(p.failures, fmt.Errorf("%w: %w", ErrNoEngine, err))
	}
	p.fail(p.volumes(ctx, eng))
	p.fail(p.images(ctx, eng))
	return p.items, p.failures
}

func (p *pruning) fail(err error) { p.failures = errors.Join(p.failures, err) }

// offer lists an item, and removes it if nothing speaks against that. Remove may still find a reason to keep it.
func (p *pruning) offer(item Item, remove func() (stays string, _ error)) {
	if item.Stays == "" && !p.DryRun {
		var err error
		item.Stays, err = remove()
		if err != nil {
			item.Stays = "it could not be removed"
			p.fail(err)
		}
	}
	p.items = append(p.items, item)
}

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
