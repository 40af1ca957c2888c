package box

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/workspace/caches"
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

// warmer fills the caches that a project's sandboxes share: the engine copies them from the image, and verify then runs
// over them on the user's own tree. Setup alone could not do it: a compiler's cache depends on the sources, and on their path.
// Where the image is behind the project, the policy's install comes first, so that no later sandbox has to run it.
func (c Config) warmer(h *host.Host, lag image.Lag) caches.Warmer {
	if dir := c.Policy.InstallDir; lag.Stamp != "" && dir != "" && c.Checkout == nil && !fsinfo.Contains(c.Dir, dir) {
		c.Dir = dir
		c.whileWarming = nil
	}
	c = c.forWarming(h.Env)
	run := func(ctx context.Context, mounts []engine.Mount) (installed bool, _ error) {
		s, err := Open(ctx, h, c.withCachesAt(mounts))
		if err != nil {
			return false, err
		}
		installed, err = s.warm(ctx)
		return installed, errors.Join(err, s.Close())
	}
	warmer := caches.Warmer{Dir: c.Dir, Verify: c.Policy.Verify, Caches: c.caches, Run: run}
	if lag.Stamp != "" {
		warmer.Packages = image.Hash(lag.Stamp, c.Policy.Install, fmt.Sprint(c.Policy.Packages))
	}
	return warmer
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

// withCachesAt describes a sandbox with the mounts in place of the caches. Its changes to the project are thrown away.
func (c Config) withCachesAt(mounts []engine.Mount) Config {
	c.Layer = ""
	c.Attachments = ""
	c.Notify = nil
	c.Masked = nil
	c.rehearse = ""
	c.Variation = changes.Variation{}
	c.warming = mounts
	c.Policy.Mode = policy.Staged
	c.Policy.MaxMode = policy.Staged
	c.offline = true
	c.InstallAnyway = false
	if c.whileWarming == nil {
		c.Network = nil
		c.Policy.Limits.CommandTimeout = warmTimeout
	}
	return c
}

// warm runs verify, unless all caches lie in the project. Those hold what setup installed, and gain too little from it.
// It reports whether it has brought the packages up to date.
func (s *Sandbox) warm(ctx context.Context) (installed bool, _ error) {
	rules := s.config.Policy
	result, _, err := s.install(ctx, nil)
	if err != nil || rules.Verify == "" || !slices.ContainsFunc(rules.Image.Caches, path.IsAbs) {
		return result.Done, err
	}
	if err := s.services.Ready(ctx); err != nil {
		return false, unavailableError{err}
	}
	if s.config.whileWarming != nil {
		s.config.whileWarming(ctx, s)
		return result.Done, ctx.Err()
	}
	s.config.progress("Warming the caches with: " + text.Line(rules.Verify, 200))
	_, _, _ = s.Shell(ctx, rules.Verify, 0) // if it fails, the caches are merely cooler
	return result.Done, ctx.Err()
}
