package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/policy"
)

// A cache is a directory of the image that a session can write to. Its writes go to a layer of its own,
// over a warm copy that all sessions share and that no delegate has ever written.
type cache struct {
	image.Cache
	warm, layer string
}

func (s *Site) openCaches(ctx context.Context) error {
	if len(s.asked.Caches) == 0 || s.asked.InPlaceOfCaches != nil {
		return nil
	}
	all, err := s.host.Env.StateDir("caches")
	if err != nil {
		return err
	}
	key := sha256.Sum256([]byte(s.Image.ID + "\x00" + s.asked.WarmKey))
	warm := filepath.Join(all, fmt.Sprintf("%.12x", key))
	if runtime.GOOS == "linux" && s.noOverlays == "" && !fsinfo.Exists(warm) {
		if err := s.asked.Warm(ctx, warm); err != nil {
			return fmt.Errorf("warm image.caches: %w", err)
		}
	}
	for i, c := range s.asked.Caches {
		layer, err := changes.Temporary(s.host.Env, s.Owner.ID)
		if err != nil {
			return err
		}
		s.caches = append(s.caches, cache{Cache: c, warm: filepath.Join(warm, strconv.Itoa(i)), layer: layer.Dir})
	}
	return nil
}

// coldCacheMounts are volumes that the engine fills from the image.
func (s *Site) coldCacheMounts() (mounts []engine.Mount) {
	for _, c := range s.caches {
		volume := engine.Mount{Kind: engine.Volume, Target: c.Source, Writable: true, Inherit: true}
		switch {
		case c.Source == c.Target:
			mounts = append(mounts, volume)
		case !s.copiesCache(c.Cache):
			volume.Source = "paddock-" + changes.NewName()
			mounts = append(mounts, inheriting(volume, c.Cache)...)
		}
	}
	return mounts
}

// inheriting mounts a named volume at a cache. The engine fills it with what the image has where it is mounted first.
func inheriting(volume engine.Mount, c image.Cache) []engine.Mount {
	volume.Target = c.Source
	volume.Writable = true
	volume.Inherit = true
	if c.Source == c.Target {
		return []engine.Mount{volume}
	}
	again := volume
	again.Target = c.Target
	again.Inherit = false
	return []engine.Mount{volume, again}
}

// copiesCache reports whether a cache is copied into the project's own volume. That is empty when the container starts,
// so the engine would make the directories above a mount point, and make them root's.
func (s *Site) copiesCache(c image.Cache) bool {
	main := s.project.main()
	return s.chosen == CopyKind && main.stage != nil && c.Replaces != "" && fsinfo.Contains(main.dir, c.Replaces)
}

// copyCaches fills the caches of which copiesCache is true.
func (s *Site) copyCaches(ctx context.Context, l *link.Link) error {
	for _, c := range s.asked.Caches {
		if !s.copiesCache(c) {
			continue
		}
		if err := l.Copy(ctx, c.Source, c.Target); err != nil {
			return err
		}
	}
	return nil
}

// adaptToCaches sees to it that each cache in a tree has a directory to be mounted on. Only mode read-write may make one.
func (s *Site) adaptToCaches() (copied bool, _ error) {
	for _, t := range s.project.trees {
		if t.mustCopy != "" || t.stageable && s.asked.Policy.Mode == policy.Staged {
			continue
		}
		for _, below := range t.cached {
			dir := filepath.Join(t.dir, below)
			if info, err := os.Lstat(dir); err == nil && info.IsDir() {
				continue
			}
			if !t.writable {
				s.copyTrees(dir+" is no directory, so its cache cannot be mounted there", t)
				copied = true
			} else if err := os.Mkdir(dir, 0o777); err != nil {
				return false, fmt.Errorf(`make a directory for image.caches: %w; remove what is there, or use mode "staged"`, err)
			}
		}
	}
	return copied, nil
}

// cacheMounts are overlays, where those can be had.
func (s *Site) cacheMounts() (mounts []engine.Mount, _ error) {
	if s.noOverlays != "" {
		return s.coldCacheMounts(), nil
	}
	for _, c := range s.caches {
		for _, name := range []string{"upper", "work", "masks"} {
			if err := os.MkdirAll(filepath.Join(c.layer, name), 0o755); err != nil {
				return nil, err
			}
		}
		mounts = append(mounts, overlayMount(c.Target, c.layer, c.warm))
	}
	return mounts, nil
}

func (s *Site) cacheSizes() (sizes []measurer) {
	if s.noOverlays != "" {
		return nil
	}
	for _, c := range s.caches {
		sizes = append(sizes, c.size)
	}
	return sizes
}

func (c cache) size(context.Context, *link.Link) (int64, error) {
	upper := readUpper(filepath.Join(c.layer, "upper"))
	return upper.bytes, upper.err
}

func (s *Site) closeCaches(ctx context.Context) (err error) {
	for _, c := range s.caches {
		err = errors.Join(err, s.clearWork(ctx, c.layer), changes.RemoveAll(c.layer))
	}
	return err
}
