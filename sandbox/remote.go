package sandbox

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/kube"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Kubernetes says how to run sandboxes as pods, with the usual kubeconfig or a pod's own credentials.
// Images are still built by a Docker engine.
type Kubernetes struct {
	// Context and Namespace default to the kubeconfig's. Registry is the repository to which images are pushed.
	Context, Namespace, Registry, RuntimeClass string
	NodeSelector                               map[string]string
	Tolerations                                []Toleration
	PullSecrets                                []string
	// RequestShare is the part of its limits that a pod requests. Zero is a quarter.
	RequestShare float64
	// StartTimeout bounds each wait for quota, a node or an image, and Deadline a pod's life. Zeros are 5 minutes and a day.
	StartTimeout, Deadline time.Duration
	// AcceptUnenforcedNetwork lets pods run without proof that they have no network.
	AcceptUnenforcedNetwork bool
}

// Toleration lets a pod onto a node with a taint.
type Toleration = struct{ Key, Operator, Value, Effect string }

func (s *Sandbox) connectEngine(ctx context.Context) (err error) {
	if s.config.Kubernetes == nil {
		s.engine, err = engine.Connect(ctx)
	} else if s.engine, err = kube.Connect(ctx, kube.Settings(*s.config.Kubernetes)); err != nil {
		s.engine = nil
	}
	return err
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
