package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/volume"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const lifecycleTimeout = 2 * time.Minute

// Start implements engine.Engine.
func (d *Engine) Start(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	if err := d.load(ctx, spec); err != nil {
		return nil, err
	}
	if err := d.fillLayers(ctx, spec); err != nil {
		return nil, err
	}
	started, err := d.start(ctx, spec)
	if err != nil {
		return nil, err
	}
	if err := d.addAddresses(ctx, started, spec); err != nil {
		started.warnings = append(started.warnings,
			"the addresses in network.allow can be reached only through the HTTP proxy: "+text.Line(err.Error(), 300))
	}
	return started, nil
}

// fillLayers gives the image's files to the volumes that an overlay is made of, or that are mounted twice,
// through a container that only starts.
// Docker does that when it creates a container. Podman does it as it mounts each volume, and in no fixed order.
func (d *Engine) fillLayers(ctx context.Context, spec engine.Spec) error {
	if !d.podman() {
		return nil
	}
	filling := spec
	filling.Dir = "/"
	filling.NeedsHosts = false
	filling.Routed = false
	filling.Mounts = nil
	for _, m := range spec.Mounts {
		isMadeOf := func(o engine.Mount) bool { return o.Kind == engine.Overlay && strings.Contains(o.Source, m.Source) }
		isSameCache := func(o engine.Mount) bool {
			return o.Source == m.Source && !o.Inherit && (strings.HasPrefix(m.Target, wire.SetupDir) ||
				strings.HasPrefix(m.Target, wire.InstalledDir))
		}
		isLayer := m.Kind == engine.Kept && slices.ContainsFunc(spec.Mounts, isMadeOf)
		if m.Inherit && (isLayer || slices.ContainsFunc(spec.Mounts, isSameCache)) {
			filling.Mounts = append(filling.Mounts, m)
		}
	}
	if filling.Mounts == nil {
		return nil
	}
	strict := *d
	strict.loosen = nil
	filler, err := strict.start(ctx, filling)
	if err != nil {
		return err
	}
	filler.volumes = nil // the sandbox's container takes them over
	return filler.Close()
}

// load fills the mounts that are Loaded, if there are any.
func (d *Engine) load(ctx context.Context, spec engine.Spec) error {
	// The volumes are root's, so the loader is too. It has no capabilities, and runs only the guest.
	loading := engine.Spec{
		Image: spec.Image, Arch: spec.Arch, Command: spec.Command, Dir: "/",
		Memory: spec.Memory, CPUs: spec.CPUs, Pids: spec.Pids,
		Owner: spec.Owner, Scope: spec.Scope, Runtime: spec.Runtime, Label: spec.Label,
	}
	for i, m := range spec.Mounts {
		if m.Loaded {
			writable := engine.Mount{Kind: engine.Volume, Source: m.Source, Target: engine.LoadDir(i), Writable: true}
			loading.Mounts = append(loading.Mounts, writable)
		}
	}
	if loading.Mounts == nil {
		return nil
	}
	strict := *d
	strict.loosen = nil
	loader, err := strict.start(ctx, loading)
	if err != nil {
		return err
	}
	// The volumes outlast the loader.
	volumes := loader.volumes
	loader.volumes = nil
	if err := errors.Join(spec.Load(loader), loader.Close()); err != nil {
		return errors.Join(err, d.removeVolumes(context.WithoutCancel(ctx), volumes...))
	}
	return nil
}

func (d *Engine) start(wanted context.Context, spec engine.Spec) (*dockerContainer, error) {
	// A request that is given up may still make a container, whose id we would never learn.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(wanted), lifecycleTimeout)
	defer cancel()
	c := &dockerContainer{on: d}
	if err := c.create(ctx, spec); err != nil {
		d.noteStrayVolumes(c.volumes, err)
		err = fmt.Errorf("create the container: %w", d.unreachable(err))
		return nil, errors.Join(err, d.removeVolumes(ctx, c.volumes...))
	}
	if wanted.Err() != nil {
		return nil, errors.Join(context.Cause(wanted), c.remove(ctx))
	}
	var err error
	streams := container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true}
	c.stream, err = d.client.ContainerAttach(ctx, c.id, streams)
	if err != nil && d.podman() {
		// Podman sets a container up when it is attached to, and gives the cause of a failure only to a start.
		if cause := d.client.ContainerStart(ctx, c.id, container.StartOptions{}); cause != nil && !cerrdefs.IsNotFound(cause) {
			return nil, errors.Join(fmt.Errorf("start the container: %w", d.unreachable(cause)), c.remove(ctx))
		}
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("attach to the container: %w", d.unreachable(err)), c.remove(ctx))
	}
	if err := d.client.ContainerStart(ctx, c.id, container.StartOptions{}); err != nil {
		return nil, errors.Join(fmt.Errorf("start the container: %w", d.unreachable(err)), c.Close())
	}
	return c, nil
}

// remove returns once the container is gone, whether by this call or by its own exit.
func (d *Engine) remove(ctx context.Context, id string) error {
	err := d.client.ContainerRemove(ctx, id, container.RemoveOptions{Force: true, RemoveVolumes: true})
	// If it is going by itself, Docker answers with a conflict, and Podman with an internal error.
	if cerrdefs.IsConflict(err) || cerrdefs.IsInternal(err) && d.podman() {
		gone, failed := d.client.ContainerWait(ctx, id, container.WaitConditionRemoved)
		select {
		case <-gone:
			return nil
		case err = <-failed:
		}
	}
	if err != nil && !cerrdefs.IsNotFound(err) {
		return fmt.Errorf("remove container %.12s: %w", id, d.unreachable(err))
	}
	return nil
}

// Sweep implements engine.Engine.
func (d *Engine) Sweep(ctx context.Context, scope string, alive func(string) bool) error {
	ours := filters.NewArgs(filters.Arg("label", engine.ScopeLabel+"="+scope))
	containers, err := d.client.ContainerList(ctx, container.ListOptions{All: true, Filters: ours})
	for _, c := range containers {
		if !alive(c.Labels[engine.OwnerLabel]) {
			err = errors.Join(err, d.remove(ctx, c.ID))
		}
	}
	volumes, listErr := d.client.VolumeList(ctx, volume.ListOptions{Filters: ours})
	for _, v := range volumes.Volumes {
		if !alive(v.Labels[engine.OwnerLabel]) {
			err = errors.Join(err, d.removeVolumes(ctx, v.Name))
		}
	}
	return errors.Join(err, listErr, d.removeStrayVolumes(ctx))
}
