package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Placeholder is what a cover shows in place of a hidden file.
const Placeholder = "# Hidden by Paddock: the delegate cannot read this file.\n"

// setup describes a container that has the project's trees, the caches and further mounts.
func (s *Site) setup(ctx context.Context, further []engine.Mount) (Setup, error) {
	mounts, err := s.systemMounts()
	if err != nil {
		return Setup{}, err
	}
	for _, t := range s.project.trees {
		more, err := s.treeMounts(t)
		if err != nil {
			return Setup{}, err
		}
		mounts = append(mounts, more...)
	}
	caches, err := s.cacheMounts()
	if err != nil {
		return Setup{}, err
	}
	mounts, err = s.coverVolumes(slices.Concat(mounts, s.asked.InPlaceOfCaches, further, caches))
	if err != nil {
		return Setup{}, err
	}
	mounts, err = s.withGitViews(mounts)
	if err != nil {
		return Setup{}, err
	}
	setup := s.setupOf(mounts)
	setup.Load = func(loader engine.Container) error { return s.load(ctx, loader, mounts) }
	setup.NeedsHosts = s.noHostFiles != ""
	return setup, nil
}

// setupOf describes a container for the project that has just these mounts.
func (s *Site) setupOf(mounts []engine.Mount) Setup {
	var cached []string
	for _, c := range s.asked.Caches {
		cached = append(cached, c.Target)
	}
	git := gitSettings(s.host.Env, s.asked.Dir)
	s.project.addViews(&git)
	return Setup{
		Mounts: mounts,
		Env:    []string{"HOME=" + wire.HomeDir},
		Hello:  wire.Hello{Git: git, Caches: cached},
	}
}

func (s *Site) memoryMounts() []engine.Mount {
	limits := s.asked.Policy.Limits
	// What is in a tmpfs counts as memory, so that all of them, full, leave room to work.
	return []engine.Mount{
		{Kind: engine.Tmpfs, Target: "/tmp", Writable: true, Size: limits.Memory / 4},
		{Kind: engine.Tmpfs, Target: wire.HomeDir, Writable: true, Size: limits.Memory / 4},
		logMount(limits),
	}
}

func (s *Site) systemMounts() ([]engine.Mount, error) {
	mounts := s.memoryMounts()
	if s.noHostFiles != "" {
		return mounts, nil
	}
	hosts, err := s.fixedFile(wire.Hosts)
	return append(mounts, engine.Mount{Kind: engine.Bind, Source: hosts, Target: "/etc/hosts"}), err
}

// logMount holds the output of background commands.
func logMount(limits policy.Limits) engine.Mount {
	return engine.Mount{Kind: engine.Tmpfs, Target: wire.LogDir, Writable: true, Size: min(64<<20, limits.Memory/8)}
}

func (s *Site) treeMounts(t *tree) ([]engine.Mount, error) {
	switch {
	case t.stage != nil:
		return t.stage.view.mounts()
	case t.mustCopy != "":
		t.covers = nil
		return []engine.Mount{loadedMount(t)}, nil
	}
	t.covers = func(needed mask.Mask) bool { return slices.ContainsFunc(t.masks, needed.Same) }
	return s.bindWithCovers(t)
}

func (s *Site) bindWithCovers(t *tree) ([]engine.Mount, error) {
	mounts := []engine.Mount{{Kind: engine.Bind, Source: t.dir, Target: t.target, Writable: t.writable}}
	for _, m := range t.masks {
		if m.Kind == mask.Protected || m.Kind == mask.Cached {
			continue
		}
		// gVisor opens a file before it mounts over it. For a socket that fails, and for a FIFO it never returns.
		if m.Kind == mask.Special && strings.Contains(s.asked.Runtime, "runsc") {
			return nil, fmt.Errorf("gVisor cannot cover the socket or FIFO %s; remove it, or hide its directory in the policy",
				t.inside(m.Path))
		}
		cover, err := s.coverFor(m)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: cover, Target: t.inside(m.Path)})
	}
	return mounts, nil
}

func (s *Site) coverFor(m mask.Mask) (string, error) {
	if m.Dir {
		return s.emptyDir()
	}
	return s.fixedFile(cmp.Or(m.Content, Placeholder))
}

// bareVolumes lists each VOLUME of the image that has no mount. The engine would add writable disk there, without a limit.
func (s *Site) bareVolumes(mounts []engine.Mount) (bare []string) {
	for _, volume := range s.Image.Volumes {
		volume = strings.TrimSuffix(volume, "/")
		if !slices.ContainsFunc(mounts, func(m engine.Mount) bool { return m.Target == volume }) {
			bare = append(bare, volume)
		}
	}
	return bare
}

// coverVolumes adds a mount for each of those.
func (s *Site) coverVolumes(mounts []engine.Mount) ([]engine.Mount, error) {
	if s.noHostFiles != "" {
		return s.coverVolumesInMemory(mounts), nil
	}
	for _, volume := range s.bareVolumes(mounts) {
		empty, err := s.emptyDir()
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: empty, Target: volume})
	}
	return mounts, nil
}

func (s *Site) coverVolumesInMemory(mounts []engine.Mount) []engine.Mount {
	for _, volume := range s.bareVolumes(mounts) {
		mounts = append(mounts, engine.Mount{Kind: engine.Tmpfs, Target: volume, Size: 1 << 20})
	}
	return mounts
}

func (s *Site) emptyDir() (string, error) { return s.host.Env.StateDir("mounts", "empty") }

// fixedFile returns the path of a file, for mounting, that has the given content.
func (s *Site) fixedFile(content string) (string, error) {
	dir, err := s.host.Env.StateDir("mounts")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(content))))
	if existing, _ := os.ReadFile(path); bytes.Equal(existing, []byte(content)) {
		return path, nil
	}
	return path, atomicwriter.WriteFile(path, []byte(content), 0o644)
}
