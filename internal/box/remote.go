package box

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/kube"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Engine returns the engine on which a sandbox would run.
func Engine(ctx context.Context, h *host.Host, described config.Sandbox) (engine.Engine, error) {
	if described.Kubernetes != nil {
		return h.Engine(ctx, kube.Settings(*described.Kubernetes))
	}
	return h.Docker(ctx)
}

// adaptToRemote refuses what needs this machine's files, if the engine is on another.
func (s *Sandbox) adaptToRemote() error {
	info := s.engine.Info()
	switch {
	case !info.Remote:
	case s.config.Policy.Mode == policy.ReadWrite:
		return fmt.Errorf(`mode "read-write" needs an engine on this machine, and %s at %s gets only a copy of the project; use mode "staged"`, info.Name, info.Address)
	case s.config.Staging == overlayStaging:
		return fmt.Errorf("an overlay needs an engine on this machine, not %s at %s; use copy staging", info.Name, info.Address)
	default:
		s.copyTrees(s.project.trees...)
	}
	return nil
}

func loadedMount(t *tree) engine.Mount {
	return engine.Mount{Kind: engine.Volume, Source: "paddock-" + changes.NewName(), Target: t.target, Loaded: true}
}

// load fills the volumes that the sandbox can only read, through a container that has them writable and runs nothing else.
func (s *Sandbox) load(ctx context.Context, loader engine.Container, mounts []engine.Mount) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	mux, err := wire.Dial(loader)
	if err != nil {
		return err
	}
	l := &link{container: loader, mux: mux, remote: s.engine.Info().Remote}
	defer mux.Close()
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	for _, t := range s.project.trees {
		if i := slices.IndexFunc(mounts, func(m engine.Mount) bool { return m.Loaded && m.Target == t.target }); i >= 0 {
			if err := s.project.send(ctx, l, t, wire.Unpack{Root: wire.Path(engine.LoadDir(i))}, func(*tar.Writer) error { return nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkIsolation has the guest, before any other command, try to reach what the engine says that it must not.
func (l *link) checkIsolation(ctx context.Context) error {
	return l.container.Isolated(func(address string) (bool, error) {
		var said strings.Builder
		_, err := l.call(ctx, exchange{request: wire.Request{Exec: &wire.Exec{Args: []string{wire.Self, "probe", "dial", address, ""}}}, stdin: strings.NewReader(""), stdout: &said})
		if errors.Is(err, errLost) {
			err = errors.New(l.fate())
		} else if err == nil && said.String() != "reached" && said.String() != "blocked" {
			err = errors.New("the probe did not run")
		}
		return said.String() == "reached", err
	})
}
