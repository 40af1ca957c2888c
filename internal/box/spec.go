package box

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

const (
	placeholder = "# Hidden by Paddock: the delegate cannot read this file.\n"
	logSpace    = 64 << 20
)

func (s *Sandbox) environment() []string {
	env := append(s.proxyEnvironment(), "TMPDIR=/tmp", "TERM=dumb", "NO_COLOR=1", "PAGER=cat",
		"GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_EDITOR=true", "GIT_DISCOVERY_ACROSS_FILESYSTEM=1",
		// On a refusal these would retry for up to a minute before they failed.
		"npm_config_fetch_retries=0", "PIP_RETRIES=0")
	if s.scratch == nil {
		env = append(env, "HOME="+wire.HomeDir)
	}
	for name, value := range s.config.Policy.Env {
		env = append(slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") }), name+"="+value)
	}
	return env
}

func (s *Sandbox) spec(method string) (engine.Spec, error) {
	limits := s.config.Policy.Limits
	hosts, errHosts := fixedFile(s.host.Env, wire.Hosts)
	empty, errEmpty := s.host.Env.StateDir("mounts", "empty")
	if err := errors.Join(errHosts, errEmpty); err != nil {
		return engine.Spec{}, err
	}
	// What is in a tmpfs counts as memory, so that all of them, full, leave room to work.
	mounts := []engine.Mount{
		{Kind: engine.Tmpfs, Target: "/tmp", Writable: true, Size: limits.Memory / 4},
		{Kind: engine.Tmpfs, Target: wire.HomeDir, Writable: true, Size: limits.Memory / 4},
		{Kind: engine.Tmpfs, Target: wire.LogDir, Writable: true, Size: min(logSpace, limits.Memory/8)},
	}
	cover := engine.Mount{Kind: engine.Tmpfs, Size: 1 << 20}
	if !s.engine.Info().Remote {
		mounts, cover = append(mounts, engine.Mount{Kind: engine.Bind, Source: hosts, Target: "/etc/hosts"}), engine.Mount{Kind: engine.Bind, Source: empty}
	}
	for _, t := range s.project.trees {
		if t.copied && t.stage == nil {
			mounts = append(mounts, loadedMount(t))
			continue
		}
		// gVisor opens a file before it mounts over it, and for a socket that fails, and for a FIFO never returns.
		if i := slices.IndexFunc(t.masks, func(m mask.Mask) bool { return m.Kind == mask.Special }); i >= 0 && t.stage == nil && strings.Contains(s.config.Runtime, "runsc") {
			return engine.Spec{}, fmt.Errorf("gVisor cannot cover the socket or FIFO %s; remove it, or hide its directory in the policy", t.inside(t.masks[i].Path))
		}
		bound, err := t.mounts(s.host.Env, empty)
		if err != nil {
			return engine.Spec{}, err
		}
		mounts = append(mounts, bound...)
	}
	if mounts = append(mounts, s.config.warming...); s.warden != nil {
		mounts = append(mounts, s.warden.pins()...)
	}
	for _, c := range s.caches {
		mount, err := c.mount(method)
		if err != nil {
			return engine.Spec{}, err
		}
		mounts = append(mounts, mount)
	}
	// For a VOLUME of the image the engine would add writable disk without a limit.
	for _, volume := range s.image.Volumes {
		volume = strings.TrimSuffix(volume, "/")
		if !slices.ContainsFunc(mounts, func(m engine.Mount) bool { return m.Target == volume }) {
			cover.Target = volume
			mounts = append(mounts, cover)
		}
	}
	return s.specWith(mounts), nil
}

func (s *Sandbox) specWith(mounts []engine.Mount) engine.Spec {
	limits, info := s.config.Policy.Limits, s.engine.Info()
	spec := engine.Spec{
		Image: s.image.ID, Command: []string{wire.GuestPath, "serve"}, Env: s.environment(), Dir: s.Dir(),
		UID: info.UID, GID: info.GID, Mounts: mounts,
		Memory: limits.Memory, CPUs: limits.CPUs, Pids: limits.Pids,
		Owner: s.owner.ID, Scope: s.owner.Scope, Runtime: s.config.Runtime, Label: s.config.SELinuxLabel,
	}
	if s.scratch != nil {
		spec.UID, spec.GID, spec.Installs, spec.Disk = 0, 0, true, limits.Disk
	}
	if s.config.adjust != nil {
		s.config.adjust(&spec)
	}
	return spec
}

func (t *tree) mounts(e env.Env, empty string) ([]engine.Mount, error) {
	if t.stage != nil {
		return t.stage.method.mounts()
	}
	mounts := []engine.Mount{{Kind: engine.Bind, Source: t.dir, Target: t.target, Writable: t.writable}}
	for _, m := range t.masks {
		switch {
		case m.Kind == mask.Protected:
		case m.Dir:
			mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: empty, Target: t.inside(m.Path)})
		default:
			cover, err := fixedFile(e, cmp.Or(m.Content, placeholder))
			if err != nil {
				return nil, err
			}
			mounts = append(mounts, engine.Mount{Kind: engine.Bind, Source: cover, Target: t.inside(m.Path)})
		}
	}
	return mounts, nil
}

// fixedFile returns the path of a file, for mounting, that has the given content.
func fixedFile(e env.Env, content string) (string, error) {
	dir, err := e.StateDir("mounts")
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, fmt.Sprintf("%.12x", sha256.Sum256([]byte(content))))
	if existing, _ := os.ReadFile(path); bytes.Equal(existing, []byte(content)) {
		return path, nil
	}
	return path, atomicwriter.WriteFile(path, []byte(content), 0o644)
}
