package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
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
	for i, target := range w.config.Policy.Image.Caches {
		number := strconv.Itoa(i)
		source := filepath.Join(w.dir, number)
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		aside = append(aside, engine.Mount{Kind: engine.Bind, Source: source, Target: "/.paddock/warm/" + number, Writable: true})
		inPlace = append(inPlace, engine.Mount{Kind: engine.Bind, Source: source, Target: target, Writable: true})
	}
	copying := w
	copying.config.Policy.Services = nil
	err := copying.inSandbox(ctx, policy.ReadOnly, aside, func(s *Sandbox) error {
		for i := range aside {
			if err := copyInside(ctx, s, inPlace[i].Target, aside[i].Target); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || w.config.Policy.Verify == "" {
		return err
	}
	return w.runVerify(ctx, inPlace)
}

// fillVolumes is for volumes, which the engine itself fills from the image.
func (w warmer) fillVolumes(ctx context.Context, mounts []engine.Mount) error {
	w.config.progress("Warming the caches, once")
	w.config.Workspace = workspace.MirrorKind
	w.config.Staging = ""
	return w.runVerify(ctx, mounts)
}

func (w warmer) runVerify(ctx context.Context, caches []engine.Mount) error {
	verify := w.config.Policy.Verify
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

func copyInside(ctx context.Context, s *Sandbox, from, to string) error {
	var complaint strings.Builder
	exit, err := s.Exec(ctx, Command{Args: []string{wire.GuestPath, "copy", from, to}, Stderr: &complaint})
	if err != nil || exit.Code != 0 {
		return errors.Join(fmt.Errorf("copy %s: %s", from, text.Line(complaint.String(), 300)), err)
	}
	return nil
}

// inSandbox gives use a sandbox with the mounts in place of the caches. Its changes to the project are thrown away.
func (w warmer) inSandbox(ctx context.Context, mode policy.Mode, mounts []engine.Mount, use func(*Sandbox) error) error {
	config := w.config
	config.Layer = ""
	config.Notify = nil
	config.Network = nil
	config.rehearse = ""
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
