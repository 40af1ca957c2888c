package workspace

import (
	"cmp"
	"context"
	"errors"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// Scratch describes a container for an evaluation task. It has a writable root, no mount from the host, and the
// capabilities that package managers need. Of the policy only the image, the limits and the variables count.
// All its state is in the container, so if that is lost, every later call fails.
type Scratch struct {
	// User runs the tools and commands: a name, "uid" or "uid:gid". Empty is root.
	User string
	// Service is a program to start first, such as the image's entry point, and ServiceUser runs it.
	Service     []string
	ServiceUser string
	// Reach says whether the proxy may connect to a host. Nil allows none.
	Reach func(host string, port int) bool
}

var errScratchLost = errors.New("the container was lost, and all its files with it")

// scratch is the image alone.
type scratch struct{ basic }

func (w scratch) prepare(context.Context) (ContainerSpec, error) {
	if w.started {
		return ContainerSpec{}, errScratchLost
	}
	return ContainerSpec{
		Mounts:               []engine.Mount{logMount(w.asked.Policy.Limits)},
		Hello:                wire.Hello{Scratch: true, User: w.asked.Scratch.User},
		AllowPackageInstalls: true,
		NeedsHosts:           w.Engine.Info().Remote,
	}, nil
}

func (w scratch) start(ctx context.Context, l *link.Link) (_ []disk.Measurer, err error) {
	if asked := w.asked.Scratch; len(asked.Service) > 0 {
		service := &wire.Exec{Args: asked.Service, User: cmp.Or(asked.ServiceUser, "0"), Service: true}
		_, err = l.Ask(ctx, wire.Request{Exec: service})
	}
	return []disk.Measurer{disk.Root(w.asked.Policy.Limits.Disk)}, err
}
