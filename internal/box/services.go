package box

import (
	"context"
	"io"

	"github.com/paddock/paddock/internal/box/service"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/wire"
)

// ResolveServices pulls the images of a sandbox's services, and adds the guest to them.
func ResolveServices(ctx context.Context, h *host.Host, config Config) ([]service.Definition, error) {
	if len(config.Policy.Services) == 0 && config.Compose == nil {
		return nil, nil
	}
	images, err := h.Images(ctx)
	if err != nil {
		return nil, err
	}
	if config.Compose != nil {
		return config.Compose.Resolve(ctx, images, config.Progress)
	}
	return service.Resolve(ctx, images, config.Policy, config.Progress)
}

// startServices returns while they are still starting. They outlast a restart of the sandbox's container.
func (c *connection) startServices(ctx context.Context) (*service.Group, error) {
	definitions, err := ResolveServices(ctx, c.host, c.config)
	if err != nil {
		return nil, err
	}
	if len(definitions) == 0 && c.config.Compose == nil {
		return service.Start(service.Config{}, nil), nil
	}
	builder, err := c.host.Docker(ctx)
	if err != nil {
		return nil, err
	}
	limits := c.config.Policy.Limits
	config := service.Config{
		Engine:  c.workspace.Engine,
		Builder: builder,
		Spec: engine.Spec{
			Memory:  limits.Memory,
			CPUs:    limits.CPUs,
			Pids:    limits.Pids,
			Disk:    limits.Disk,
			Owner:   c.workspace.Owner.ID,
			Scope:   c.workspace.Owner.Scope,
			Runtime: c.config.Runtime,
			Label:   c.config.SELinuxLabel,
			Env:     proxyEnvironment(c.config.Policy),
		},
		Project:  c.config.Compose,
		NewProxy: c.newProxy,
		Pod:      c.config.Kubernetes != nil,
		Notify:   c.notices.notify,
		Tell:     c.notices.tell,
	}
	if c.config.adjustServices != nil {
		c.config.adjustServices(&config)
	}
	return service.Start(config, definitions), nil
}

// awaitServices holds a command back until every service is ready. The file tools need none.
func (c *connection) awaitServices(ctx context.Context, request wire.Request) error {
	if request.Shell == nil && request.Exec == nil {
		return nil
	}
	err := c.services.Ready(ctx)
	if err != nil && ctx.Err() == nil {
		return unavailableError{err}
	}
	return err
}

// ExecInService runs a program in a service's container, and returns its exit code. It is for the boundary checks.
func (s *Sandbox) ExecInService(ctx context.Context, name string, args []string, stdout io.Writer) (int, error) {
	exit, err := s.Exec(ctx, Command{Service: name, Args: args, Timeout: wire.FileTimeout, Stdout: stdout})
	return exit.Code, err
}
