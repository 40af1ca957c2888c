package caches

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/paddock/paddock/internal/box/volumes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// warmedFile is in a cache's slot once its volume is whole. It holds installedMark if the packages were brought up to date.
const (
	warmedFile    = "warmed"
	installedMark = "installed"
)

// A Warmer is the run that fills a project's caches.
type Warmer struct {
	// Dir and Verify are that run's directory and command.
	Dir, Verify string
	// Packages, if set, stands for the changed manifests from which it installs first.
	Packages string
	// Caches are those of the Set, as that run has them.
	Caches []image.Cache
	// Run makes it, in a sandbox that has these mounts in place of the caches. It reports whether it has installed.
	Run func(ctx context.Context, mounts []engine.Mount) (installed bool, _ error)
}

// A warmVolume is one cache as the Warmer has left it.
type warmVolume struct {
	slot   *volumes.Slot
	volume engine.KeptVolume
}

// Warm holds a volume for each cache. If one is missing, all are made anew.
func (s *Set) Warm(ctx context.Context, store *volumes.Store, warmer Warmer, progress func(line string)) error {
	if s.InTheirPlace != nil {
		return nil
	}
	whole := true
	for _, c := range s.Caches {
		warmedBy := warmer.Verify + warmer.Packages
		cache := warmVolume{slot: store.Slot(volumes.Cache, warmer.Dir, s.Layers.Image.ID, warmedBy, c.Source)}
		defer cache.slot.Unlock()
		found, err := cache.hold(ctx, progress)
		s.warm = append(s.warm, cache)
		if err != nil {
			return err
		}
		whole = whole && found
	}
	if whole {
		return nil
	}
	progress("Warming the caches, once")
	err := s.fill(ctx, warmer)
	if err == nil {
		return nil
	}
	for _, cache := range s.warm {
		err = errors.Join(err, cache.slot.Empty(context.WithoutCancel(ctx)))
	}
	return fmt.Errorf("warm image.caches: %w", err)
}

// AreInstalled reports whether the latest container's caches have the packages that the Warmer installed.
func (s *Set) AreInstalled() bool {
	if len(s.layers) == 0 {
		return false
	}
	mark, _ := os.ReadFile(s.warm[0].slot.File(warmedFile)) // without it, the container installs them itself
	return string(mark) == installedMark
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

func (s *Set) fill(ctx context.Context, warmer Warmer) (err error) {
	var mounts []engine.Mount
	for i, c := range warmer.Caches {
		cache := &s.warm[i]
		cache.volume, err = cache.slot.Renew(ctx)
		if err != nil {
			return err
		}
		mounts = append(mounts, inheriting(cache.volume.Mount(c.Source), c)...)
	}
	installed, err := warmer.Run(ctx, mounts)
	if err != nil {
		return err
	}
	var mark []byte
	if installed {
		mark = []byte(installedMark)
	}
	for _, cache := range s.warm {
		if err := os.WriteFile(cache.slot.File(warmedFile), mark, 0o600); err != nil {
			return err
		}
	}
	return nil
}
