package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/shelf"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// warmedFile is in a cache's slot once its volume is whole.
const warmedFile = "warmed"

// A warmVolume is a cache that all of a project's mirrored sandboxes share, and that no delegate has ever written.
type warmVolume struct {
	image.Cache
	slot   *shelf.Slot
	volume engine.KeptVolume
}

// warmCaches holds a volume for each cache. If one is missing, all are made anew, by one run of verify.
func (w *mirrored) warmCaches(ctx context.Context) error {
	s := w.site
	if s.asked.InPlaceOfCaches != nil {
		return nil
	}
	whole := true
	for _, c := range s.asked.Caches {
		slot := s.shelf.Slot(shelf.Cache, s.asked.Dir, s.Image.ID, s.asked.Policy.Verify, c.Target)
		cache := warmVolume{Cache: c, slot: slot}
		defer cache.slot.Unlock()
		found, err := cache.hold(ctx, s.asked.Progress)
		w.warm = append(w.warm, cache)
		if err != nil {
			return err
		}
		whole = whole && found
	}
	if whole {
		return nil
	}
	if err := w.fillCaches(ctx); err != nil {
		for _, cache := range w.warm {
			s.host.LogCleanUp("remove a cache", cache.slot.Empty(context.WithoutCancel(ctx)))
		}
		return fmt.Errorf("warm image.caches: %w", err)
	}
	return nil
}

// hold locks the cache's slot, and reports whether the engine has a whole volume for it.
func (c *warmVolume) hold(ctx context.Context, progress func(string)) (found bool, _ error) {
	if err := c.slot.Lock(ctx, func() { progress("Waiting for another session to warm the caches") }); err != nil {
		return false, err
	}
	if _, err := c.slot.Use(); err != nil {
		return false, err
	}
	var err error
	c.volume, err = c.slot.Volume(ctx)
	if errors.Is(err, engine.ErrNoVolume) {
		return false, nil
	}
	return fsinfo.Exists(c.slot.File(warmedFile)), err
}

func (w *mirrored) fillCaches(ctx context.Context) error {
	var mounts []engine.Mount
	for i := range w.warm {
		cache := &w.warm[i]
		var err error
		cache.volume, err = cache.slot.Renew(ctx)
		if err != nil {
			return err
		}
		mounts = append(mounts, inheriting(cache.volume.Mount(cache.Source), cache.Cache)...)
	}
	if err := w.site.asked.WarmVolumes(ctx, mounts); err != nil {
		return err
	}
	for _, cache := range w.warm {
		if err := os.WriteFile(cache.slot.File(warmedFile), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// cacheMounts gives each cache a layer of its own. A sandbox that became a mirror later has only what the image has.
func (w *mirrored) cacheMounts(ctx context.Context) (mounts []engine.Mount, _ error) {
	if w.warm == nil {
		return w.site.coldCacheMounts(), nil
	}
	for i, cache := range w.warm {
		layer, err := w.site.newVolumeLayer(ctx, wire.Volumes+i)
		if err != nil {
			return nil, err
		}
		w.cacheLayers = append(w.cacheLayers, layer)
		overlay := layer.over(cache.Target, w.site.mirrors.Options, cache.volume.Path)
		mounts = append(mounts, cache.volume.Mount(warmDir(i)), layer.mount(), overlay)
	}
	return mounts, nil
}

func warmDir(number int) string { return fmt.Sprint("/.paddock/caches/", number) }

// trackCaches returns how to measure what is written to each.
func (w *mirrored) trackCaches(ctx context.Context, l *link.Link) (sizes []measurer, _ error) {
	for i, layer := range w.cacheLayers {
		root := w.warm[i].Target
		if err := layer.track(ctx, l, root, warmDir(i)); err != nil {
			return nil, err
		}
		sizes = append(sizes, func(ctx context.Context, l *link.Link) (int64, error) {
			reply, err := l.Ask(ctx, wire.Request{Measure: &wire.Measure{Root: wire.Path(root)}})
			return reply.Size, err
		})
	}
	return sizes, nil
}
