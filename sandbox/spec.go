package sandbox

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/dirs"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

const (
	hostsFile   = "127.0.0.1 localhost\n::1 localhost\n"
	placeholder = "# Hidden by Paddock: the delegate cannot read this file.\n"
	logSpace    = 64 << 20
)

var environment = []string{
	"HOME=" + wire.HomeDir, "TMPDIR=/tmp", "TERM=dumb", "NO_COLOR=1", "PAGER=cat",
	"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_EDITOR=true",
	// With no network these would retry for up to a minute before they failed.
	"npm_config_fetch_retries=0", "PIP_RETRIES=0",
}

func (s *Sandbox) spec() (engine.Spec, error) {
	limits, info := s.config.Policy.Limits, s.engine.Info()
	hosts, err := fixedFile("hosts", hostsFile)
	if err != nil {
		return engine.Spec{}, err
	}
	// What is in a tmpfs counts as memory, so that all of them, full, leave room to work.
	mounts := []engine.Mount{
		{Kind: engine.Bind, Source: hosts, Target: "/etc/hosts"},
		{Kind: engine.Tmpfs, Target: "/tmp", Writable: true, Size: limits.Memory / 4},
		{Kind: engine.Tmpfs, Target: wire.HomeDir, Writable: true, Size: limits.Memory / 4},
		{Kind: engine.Tmpfs, Target: wire.LogDir, Writable: true, Size: min(logSpace, limits.Memory/8)},
	}
	for _, t := range s.project.trees {
		bound, err := t.mounts()
		if err != nil {
			return engine.Spec{}, err
		}
		mounts = append(mounts, bound...)
	}
	// For a VOLUME of the image the engine would add writable disk without a limit.
	for _, volume := range s.image.Volumes {
		volume = strings.TrimSuffix(volume, "/")
		if !slices.ContainsFunc(mounts, func(m engine.Mount) bool { return m.Target == volume }) {
			mounts = append(mounts, engine.Mount{Kind: engine.Tmpfs, Target: volume})
		}
	}
	spec := engine.Spec{
		Image: s.image.ID, Command: []string{wire.GuestPath, "serve"}, Env: slices.Clone(environment), Dir: s.Dir(),
		UID: info.UID, GID: info.GID, Mounts: mounts,
		Memory: limits.Memory, CPUs: limits.CPUs, Pids: limits.Pids, MaxFile: limits.Disk,
		Owner: s.owner.ID, Scope: s.owner.Scope,
	}
	if s.config.adjust != nil {
		s.config.adjust(&spec)
	}
	return spec, nil
}

func (t *tree) mounts() ([]engine.Mount, error) {
	if t.stage != nil {
		return t.stage.method.mounts()
	}
	cover, err := fixedFile("hidden", placeholder)
	mounts := []engine.Mount{{Kind: engine.Bind, Source: t.dir, Target: t.inside("")}}
	for _, m := range t.masks {
		if m.Dir {
			mounts = append(mounts, engine.Mount{Kind: engine.Tmpfs, Target: t.inside(m.Path)})
		} else {
			mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: cover, Target: t.inside(m.Path)})
		}
	}
	return mounts, err
}

// fixedFile returns the path of a file, for mounting, that has the given content.
func fixedFile(name, content string) (string, error) {
	dir, err := dirs.State("mounts")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, name)
	if existing, _ := os.ReadFile(path); bytes.Equal(existing, []byte(content)) {
		return path, nil
	}
	return path, atomicwriter.WriteFile(path, []byte(content), 0o644)
}
