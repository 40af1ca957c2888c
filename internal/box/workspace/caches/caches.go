// Package caches gives a container the directories that the policy lists under image.caches.
//
// Each cache has a warm copy in a volume, which all of a project's sandboxes share and no delegate has ever written.
// A container gets a private layer over that. Where the engine cannot mount one, it gets what the image has.
package caches

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/wire"
)

// A Set is the caches of one sandbox. Fill in the first fields. The caller must call Close.
type Set struct {
	Caches []image.Cache
	// Layers makes the volumes that take a container's writes.
	Layers platform.Volumes
	// InTheirPlace, if set, is mounted instead. That is how a sandbox warms them.
	InTheirPlace []engine.Mount

	// warm holds a volume for each cache, once Warm has succeeded.
	warm []warmVolume
	// layers belongs to the latest container.
	layers []platform.VolumeLayer
}

// Targets returns the caches' paths in the container.
func (s *Set) Targets() (targets []string) {
	for _, c := range s.Caches {
		targets = append(targets, c.Target)
	}
	return targets
}

// Mounts returns those for a new container, given the options of its overlays. With none it cannot have any.
// CopiedDir is the working directory if the container gets a copy of that to write to, and else "".
func (s *Set) Mounts(ctx context.Context, options, copiedDir string) (mounts []engine.Mount, _ error) {
	s.layers = nil
	if err := s.Layers.Remove(ctx); err != nil || s.InTheirPlace != nil {
		return s.InTheirPlace, err
	}
	if s.warm == nil || options == "" {
		return s.coldMounts(copiedDir), nil
	}
	for i, cache := range s.warm {
		layer, err := s.Layers.NewLayer(ctx, wire.Volumes+i)
		if err != nil {
			return nil, err
		}
		s.layers = append(s.layers, layer)
		overlay := layer.Over(s.Caches[i].Target, options, cache.volume.Path)
		mounts = append(mounts, cache.volume.Mount(warmDir(i)), layer.Mount(), overlay)
	}
	return mounts, nil
}

func warmDir(number int) string { return fmt.Sprint("/.paddock/caches/", number) }

// coldMounts are volumes that the engine fills from the image.
func (s *Set) coldMounts(copiedDir string) (mounts []engine.Mount) {
	for _, c := range s.Caches {
		volume := engine.Mount{Kind: engine.Volume, Target: c.Source, Writable: true, Inherit: true}
		switch {
		case c.Source == c.Target:
			mounts = append(mounts, volume)
		case !liesInCopy(c, copiedDir):
			volume.Source = "paddock-" + changes.NewName()
			mounts = append(mounts, inheriting(volume, c)...)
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

// liesInCopy reports whether a cache must be copied into the project's own volume. That is empty when the container
// starts, so the engine would make the directories above a mount point, and make them root's.
func liesInCopy(c image.Cache, copiedDir string) bool {
	return copiedDir != "" && c.Replaces != "" && fsinfo.Contains(copiedDir, c.Replaces)
}

// FillCopy fills the caches that lie in a copy of the working directory, once that is in the container.
func (s *Set) FillCopy(ctx context.Context, l *link.Link, copiedDir string) error {
	for _, c := range s.Caches {
		if !liesInCopy(c, copiedDir) {
			continue
		}
		if err := l.Copy(ctx, c.Source, c.Target); err != nil {
			return err
		}
	}
	return nil
}

// Track returns how to measure what a container that has just started writes to the caches.
func (s *Set) Track(ctx context.Context, l *link.Link) (sizes []disk.Measurer, _ error) {
	for i, layer := range s.layers {
		root := s.Caches[i].Target
		if err := layer.Track(ctx, l, root, warmDir(i)); err != nil {
			return nil, err
		}
		sizes = append(sizes, disk.Directory(wire.Path(root)))
	}
	return sizes, nil
}

// Close gives up the volumes. The last container must be gone.
func (s *Set) Close(ctx context.Context) error {
	for _, cache := range s.warm {
		cache.slot.Leave()
	}
	return s.Layers.Remove(ctx)
}
