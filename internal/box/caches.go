package box

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

const warmTimeout = 20 * time.Minute

// A cache is a directory of the image that a session can write to. Its writes go to a layer of its own,
// over a warm copy that all sessions share and that no delegate has ever written.
type cache struct {
	target, warm, layer string
}

func (s *Sandbox) openCaches(ctx context.Context) error {
	targets := s.config.Policy.Image.Caches
	if len(targets) == 0 || s.config.warming != nil {
		return nil
	}
	all, err := s.host.Env.StateDir("caches")
	if err != nil {
		return err
	}
	warm := filepath.Join(all, fmt.Sprintf("%.12x", sha256.Sum256([]byte(s.image.ID+"\x00"+s.config.Dir+"\x00"+s.config.Policy.Verify))))
	if runtime.GOOS == "linux" && s.config.Staging != copyStaging && !fsinfo.Exists(warm) {
		if err := s.warm(ctx, warm); err != nil {
			return fmt.Errorf("warm image.caches: %w", err)
		}
	}
	for i, target := range targets {
		layer, err := changes.Temporary(s.host.Env, s.owner.ID)
		if err != nil {
			return err
		}
		s.caches = append(s.caches, cache{target: target, warm: filepath.Join(warm, strconv.Itoa(i)), layer: layer.Dir})
	}
	return nil
}

// warm copies the image's caches to the host, and then runs verify over them on the user's own tree. Setup
// alone could not do it: a compiler's cache depends on the project's sources, and on their path.
func (s *Sandbox) warm(ctx context.Context, dir string) error {
	progress := s.config.Progress
	if progress == nil {
		progress = func(string) {}
	}
	progress("Warming the caches, once")
	lock := flock.New(dir + ".lock")
	defer lock.Close()
	if _, err := lock.TryLockContext(ctx, 100*time.Millisecond); err != nil || fsinfo.Exists(dir) {
		return err
	}
	partial := dir + ".partial"
	if err := changes.RemoveAll(partial); err != nil {
		return err
	}
	var aside, inPlace []engine.Mount
	for i, target := range s.config.Policy.Image.Caches {
		source := filepath.Join(partial, strconv.Itoa(i))
		if err := os.MkdirAll(source, 0o755); err != nil {
			return err
		}
		aside = append(aside, engine.Mount{Kind: engine.Bind, Source: source, Target: "/.paddock/warm/" + strconv.Itoa(i), Writable: true})
		inPlace = append(inPlace, engine.Mount{Kind: engine.Bind, Source: source, Target: target, Writable: true})
	}
	err := s.helper(ctx, policy.ReadOnly, aside, func(box *Sandbox) error {
		for i, m := range aside {
			var complaint strings.Builder
			if exit, err := box.Exec(ctx, Command{Args: []string{wire.GuestPath, "copy", inPlace[i].Target, m.Target}, Stderr: &complaint}); err != nil || exit.Code != 0 {
				return errors.Join(fmt.Errorf("copy %s: %s", inPlace[i].Target, text.Line(complaint.String(), 300)), err)
			}
		}
		return nil
	})
	// If verify fails, the caches are merely cooler.
	if verify := s.config.Policy.Verify; err == nil && verify != "" {
		progress("Warming the caches with: " + text.Line(verify, 200))
		err = s.helper(ctx, policy.Staged, inPlace, func(box *Sandbox) error { _, _, _ = box.Shell(ctx, verify, 0); return ctx.Err() })
	}
	if err != nil {
		return errors.Join(err, changes.RemoveAll(partial))
	}
	return os.Rename(partial, dir)
}

// helper lends use a sandbox like this one, with further mounts, whose changes to the project are thrown away.
func (s *Sandbox) helper(ctx context.Context, mode policy.Mode, mounts []engine.Mount, use func(*Sandbox) error) error {
	config := s.config
	config.Layer, config.Notify, config.Network, config.rehearse, config.warming = "", nil, nil, "", mounts
	config.Policy.Mode, config.Policy.MaxMode, config.Policy.Limits.CommandTimeout = mode, mode, warmTimeout
	box, err := Open(ctx, s.host, config)
	if err != nil {
		return err
	}
	return errors.Join(use(box), box.Close())
}

// mount is an overlay, or where there are none a volume that the engine fills from the image.
func (c cache) mount(method string) (engine.Mount, error) {
	if method != overlayStaging {
		return engine.Mount{Kind: engine.Volume, Target: c.target, Writable: true, Inherit: true}, nil
	}
	var err error
	for _, name := range []string{"upper", "work", "masks"} {
		err = errors.Join(err, os.MkdirAll(filepath.Join(c.layer, name), 0o755))
	}
	return overlayMount(c.target, c.layer, c.warm), err
}

func (c cache) size(context.Context, *link) (int64, error) {
	upper := readUpper(filepath.Join(c.layer, "upper"))
	return upper.bytes, upper.err
}

func (s *Sandbox) closeCaches(ctx context.Context) (err error) {
	for _, c := range s.caches {
		err = errors.Join(err, clearWork(ctx, s.engine, s.owner, s.image.ID, c.layer), changes.RemoveAll(c.layer))
	}
	return err
}
