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
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// A cache is a directory of the image that a session can write to. Its writes go to a layer of its own,
// over a warm copy that all sessions share and that no delegate has ever written.
type cache struct {
	target, warm, layer string
}

func (s *Site) openCaches(ctx context.Context) error {
	targets := s.asked.Policy.Image.Caches
	if len(targets) == 0 || s.asked.InPlaceOfCaches != nil {
		return nil
	}
	all, err := s.host.Env.StateDir("caches")
	if err != nil {
		return err
	}
	key := sha256.Sum256([]byte(s.Image.ID + "\x00" + s.asked.Dir + "\x00" + s.asked.Policy.Verify))
	warm := filepath.Join(all, fmt.Sprintf("%.12x", key))
	if runtime.GOOS == "linux" && s.noOverlays == "" && !fsinfo.Exists(warm) {
		if err := s.asked.Warm(ctx, warm); err != nil {
			return fmt.Errorf("warm image.caches: %w", err)
		}
	}
	for i, target := range targets {
		layer, err := changes.Temporary(s.host.Env, s.Owner.ID)
		if err != nil {
			return err
		}
		s.caches = append(s.caches, cache{target: target, warm: filepath.Join(warm, strconv.Itoa(i)), layer: layer.Dir})
	}
	return nil
}

// coldCacheMounts are volumes that the engine fills from the image.
func (s *Site) coldCacheMounts() (mounts []engine.Mount) {
	for _, c := range s.caches {
		mounts = append(mounts, engine.Mount{Kind: engine.Volume, Target: c.target, Writable: true, Inherit: true})
	}
	return mounts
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
		mounts = append(mounts, overlayMount(c.target, c.layer, c.warm))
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
