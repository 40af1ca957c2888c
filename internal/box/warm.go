package box

import (
	"context"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

const warmTimeout = 20 * time.Minute

// A warmer fills the caches that a project's sandboxes share, with sandboxes of its own.
type warmer struct {
	host   *host.Host
	config Config
	// dir has a numbered directory for each cache.
	dir string
}

// forWarming returns the configuration by which the caches are warmed.
func (c Config) forWarming(e env.Env) Config {
	if c.Checkout == nil {
		return c
	}
	c.Policy.Verify = c.Checkout.Verify
	source := c
	source.Dir = c.Checkout.Source
	source.Checkout = nil
	source, err := source.checked(e)
	if err != nil || !slices.EqualFunc(source.caches, c.caches, func(a, b image.Cache) bool { return a.Source == b.Source }) {
		return c
	}
	return source
}

// warmCaches copies the image's caches to dir, and then runs verify over them on the user's own tree. Setup
// alone could not do it: a compiler's cache depends on the project's sources, and on their path.
func warmCaches(ctx context.Context, h *host.Host, config Config, dir string) error {
	w := warmer{host: h, config: config, dir: dir + ".partial"}
	config.progress("Warming the caches, once")
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil || fsinfo.Exists(dir) {
		return err
	}
	if err := changes.RemoveAll(w.dir); err != nil {
		return err
	}
	if err := w.fill(ctx); err != nil {
		return errors.Join(err, changes.RemoveAll(w.dir))
	}
	return os.Rename(w.dir, dir)
}

func (w warmer) fill(ctx context.Context) error {
	var aside, inPlace []engine.Mount
	for i, cache := range w.config.caches {
		number := strconv.Itoa(i)
		source := filepath.Join(w.dir, number)
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		aside = append(aside, engine.Mount{Kind: engine.Bind, Source: source, Target: "/.paddock/warm/" + number, Writable: true})
		inPlace = append(inPlace, engine.Mount{Kind: engine.Bind, Source: source, Target: cache.Target, Writable: true})
	}
	if err := w.copyAside(ctx, aside); err != nil || w.verify() == "" {
		return err
	}
	return w.runVerify(ctx, inPlace)
}

// copyAside copies each cache from the image to a mount.
func (w warmer) copyAside(ctx context.Context, aside []engine.Mount) error {
	caches := w.config.caches
	w.config.caches = nil
	w.config.uncached = true
	w.config.Policy.Services = nil
	return w.inSandbox(ctx, policy.ReadOnly, aside, func(s *Sandbox) error {
		l, err := s.connect(ctx)
		if err != nil {
			return err
		}
		for i, cache := range caches {
			if err := l.Copy(ctx, cache.Source, aside[i].Target); err != nil {
				return err
			}
		}
		return nil
	})
}

// verify returns the command that warms the caches, or "". Those that lie in the project hold what setup installed,
// and gain too little to be worth a run of the tests.
func (w warmer) verify() string {
	if !slices.ContainsFunc(w.config.Policy.Image.Caches, path.IsAbs) {
		return ""
	}
	return w.config.Policy.Verify
}

// fillVolumes is for volumes, which the engine itself fills from the image.
func (w warmer) fillVolumes(ctx context.Context, mounts []engine.Mount) error {
	w.config.progress("Warming the caches, once")
	w.config.Workspace = workspace.MirrorKind
	w.config.Staging = ""
	return w.runVerify(ctx, mounts)
}

func (w warmer) runVerify(ctx context.Context, caches []engine.Mount) error {
	verify := w.verify()
	return w.inSandbox(ctx, policy.Staged, caches, func(s *Sandbox) error {
		if _, err := s.Workspace(ctx); err != nil || verify == "" {
			return err
		}
		if err := s.services.Ready(ctx); err != nil {
			return unavailableError{err}
		}
		w.config.progress("Warming the caches with: " + text.Line(verify, 200))
		_, _, _ = s.Shell(ctx, verify, 0) // if it fails, the caches are merely cooler
		return ctx.Err()
	})
}

// inSandbox gives use a sandbox with the mounts in place of the caches. Its changes to the project are thrown away.
func (w warmer) inSandbox(ctx context.Context, mode policy.Mode, mounts []engine.Mount, use func(*Sandbox) error) error {
	config := w.config
	config.Layer = ""
	config.Notify = nil
	config.Network = nil
	config.Masked = nil
	config.rehearse = ""
	config.Variation = changes.Variation{}
	config.warming = mounts
	config.Policy.Mode = mode
	config.Policy.MaxMode = mode
	config.Policy.Limits.CommandTimeout = warmTimeout
	s, err := Open(ctx, w.host, config)
	if err != nil {
		return err
	}
	return errors.Join(use(s), s.Close())
}
