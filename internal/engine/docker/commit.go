package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/docker/docker/api/types/container"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Commit implements engine.Engine.
func (d *Engine) Commit(ctx context.Context, c engine.Commit) (err error) {
	proxies, err := d.proxies(c.Proxy)
	if err != nil {
		return err
	}
	running := &dockerContainer{on: d}
	running.id, err = d.createToCommit(ctx, c)
	if err != nil {
		return fmt.Errorf("create the container: %w", d.unreachable(err))
	}
	if err := d.fillAndAttach(ctx, running, c); err != nil {
		return errors.Join(d.unreachable(err), d.remove(context.WithoutCancel(ctx), running.id))
	}
	defer func() { err = errors.Join(err, running.Close()) }()
	defer context.AfterFunc(ctx, func() { _ = running.Close() })()
	if err := d.client.ContainerStart(ctx, running.id, container.StartOptions{}); err != nil {
		return fmt.Errorf("start the container: %w", d.unreachable(err))
	}
	if err := c.Work(running, proxies); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	options, err := d.restoring(ctx, running.id, c.Base.ID)
	if err != nil {
		return d.unreachable(err)
	}
	// It is not paused: nothing in it writes any more, and a rootless engine may be unable to.
	options.Reference = c.Name
	_, err = d.client.ContainerCommit(ctx, running.id, options)
	if err != nil {
		return fmt.Errorf("save the container as an image: %w", d.unreachable(err))
	}
	return nil
}

func (d *Engine) proxies(otherwise engine.Proxy) (engine.Proxies, error) {
	file, err := d.buildConfig(otherwise)
	if err != nil {
		return engine.Proxies{}, err
	}
	proxies := engine.Proxies{Env: map[string]string{}, Hidden: proxyAddresses(file)}
	for name, value := range file.ParseProxyConfig(d.info.Address, nil) {
		proxies.Env[name] = *value
	}
	return proxies, nil
}

func (d *Engine) createToCommit(ctx context.Context, c engine.Commit) (id string, _ error) {
	// A request that is given up may still make a container, whose id we would never learn.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lifecycleTimeout)
	defer cancel()
	config := &container.Config{
		Image:      c.Base.ID,
		Entrypoint: c.Command,
		WorkingDir: c.Dir,
		User:       "0",
		Labels:     map[string]string{engine.OwnerLabel: c.Owner, engine.ScopeLabel: c.Scope},
		// With StdinOnce and AutoRemove the container goes when the stream does.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
	}
	if !d.podman() {
		config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
	}
	host := &container.HostConfig{
		AutoRemove:  true,
		NetworkMode: container.NetworkMode(c.Network),
		Init:        new(false),
		LogConfig:   container.LogConfig{Type: "none"},
	}
	created, err := d.client.ContainerCreate(ctx, config, host, nil, d.platformOf(engine.Spec{Arch: c.Arch}), "")
	return created.ID, err
}

func (d *Engine) fillAndAttach(ctx context.Context, running *dockerContainer, c engine.Commit) (err error) {
	if err := d.client.CopyToContainer(ctx, running.id, "/", c.Files, container.CopyToContainerOptions{}); err != nil {
		return fmt.Errorf("copy the files into the container: %w", err)
	}
	streams := container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
	running.stream, err = d.client.ContainerAttach(ctx, running.id, streams)
	if err != nil && d.podman() {
		// Podman sets a container up when it is attached to, and gives the cause of a failure only to a start.
		err = errors.Join(err, d.client.ContainerStart(ctx, running.id, container.StartOptions{}))
	}
	if err != nil {
		return fmt.Errorf("attach to the container: %w", err)
	}
	return nil
}

// restoring returns the options that keep the container's own settings out of its image.
func (d *Engine) restoring(ctx context.Context, id, baseID string) (container.CommitOptions, error) {
	base, err := d.client.ImageInspect(ctx, baseID)
	if err != nil {
		return container.CommitOptions{}, err
	}
	config := &container.Config{
		Entrypoint: []string{},
		Cmd:        []string{},
		// Containers inherit labels, and a sweep would take a later build's for those of a dead owner.
		Labels: map[string]string{engine.OwnerLabel: "", engine.ScopeLabel: ""},
	}
	var variables []string
	if base.Config != nil {
		config.Entrypoint = append(config.Entrypoint, base.Config.Entrypoint...)
		config.Cmd = append(config.Cmd, base.Config.Cmd...)
		variables = base.Config.Env
	}
	if !d.podman() {
		return container.CommitOptions{Config: config}, nil
	}
	// Podman takes only instructions. It has also given the container the proxies of its own environment.
	running, err := d.client.ContainerInspect(ctx, id)
	if err != nil {
		return container.CommitOptions{}, err
	}
	changes := fmt.Sprintf("ENTRYPOINT %s\nCMD %s", jsonx.Raw(config.Entrypoint), jsonx.Raw(config.Cmd))
	for label := range config.Labels {
		changes += fmt.Sprintf("\nLABEL %s=\"\"", label)
	}
	for _, entry := range running.Config.Env {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasSuffix(strings.ToLower(name), "_proxy") && !slices.Contains(variables, entry) {
			changes += fmt.Sprintf("\nENV %s=\"\"", name)
		}
	}
	return container.CommitOptions{Changes: []string{changes}}, nil
}
