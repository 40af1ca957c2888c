package docker

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// addAddresses gives a new container's loopback the spec's addresses. That takes a capability which the container must not
// have. So a helper does it, which shares only the container's network, runs only the guest, and is gone before any command.
func (d *Engine) addAddresses(ctx context.Context, to *dockerContainer, spec engine.Spec) error {
	// Under gVisor each container has a network stack of its own.
	if len(spec.Addresses) == 0 || strings.Contains(spec.Runtime, "runsc") {
		return nil
	}
	joining := *d
	joining.loosen = func(config *container.Config, host *container.HostConfig) {
		config.Hostname = ""
		config.NetworkDisabled = false
		host.NetworkMode = container.NetworkMode("container:" + to.id)
		host.CapAdd = []string{"NET_ADMIN"}
		if d.keepID {
			host.UsernsMode = container.UsernsMode("container:" + to.id)
		}
	}
	helper, err := joining.start(ctx, engine.Spec{
		Image: spec.Image, Arch: spec.Arch, Dir: "/",
		Command: []string{wire.GuestPath, "addresses", strings.Join(spec.Addresses, ",")},
		Memory:  spec.Memory, CPUs: spec.CPUs, Pids: spec.Pids,
		Owner: spec.Owner, Scope: spec.Scope, Runtime: spec.Runtime, Label: spec.Label,
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, helper.stream.Close)()
	_, _ = io.Copy(io.Discard, helper) // until it ends
	if complaint := helper.Stderr(); complaint != "" {
		err = errors.New(complaint)
	}
	return errors.Join(err, helper.Close())
}
