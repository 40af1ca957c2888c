package docker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/mount"
	"github.com/docker/docker/api/types/volume"
	"github.com/docker/docker/pkg/stdcopy"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
)

const (
	lifecycleTimeout = 2 * time.Minute
	bytesPerInode    = 8 << 10
)

func (d *Engine) configure(spec engine.Spec) (*container.Config, *container.HostConfig) {
	config := &container.Config{
		Image:       spec.Image,
		Entrypoint:  spec.Command,
		Env:         spec.Env,
		WorkingDir:  spec.Dir,
		User:        fmt.Sprintf("%d:%d", spec.UID, spec.GID),
		Hostname:    "localhost",
		Labels:      map[string]string{engine.OwnerLabel: spec.Owner, engine.ScopeLabel: spec.Scope},
		Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		// With StdinOnce and AutoRemove the container goes when the stream does.
		OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true,
		// Beside network mode "none", this skips the engine's network set-up: half of the start time.
		// But there is then no /etc/hosts, and a remote engine cannot be given ours.
		NetworkDisabled: !d.info.Remote,
	}
	host := &container.HostConfig{
		AutoRemove:     true,
		NetworkMode:    "none",
		IpcMode:        container.IPCModePrivate,
		ReadonlyRootfs: true,
		CapDrop:        []string{"ALL"},
		SecurityOpt:    []string{"no-new-privileges"},
		Init:           new(false),
		LogConfig:      container.LogConfig{Type: "none"},
		ShmSize:        spec.SharedMemory(),
		Tmpfs:          map[string]string{},
		Resources: container.Resources{
			Memory:     spec.Memory,
			MemorySwap: spec.Memory,
			NanoCPUs:   int64(min(spec.CPUs, float64(d.info.CPUs)) * 1e9),
			PidsLimit:  new(spec.Pids),
		},
	}
	if host.Runtime = spec.Runtime; spec.Label != "" {
		host.SecurityOpt = append(host.SecurityOpt, "label="+spec.Label)
	}
	if spec.Installs {
		host.ReadonlyRootfs, host.CapAdd = false, engine.InstallCapabilities
	}
	if d.podman() {
		config.Healthcheck = nil // it would start a timer even for NONE, and fail where there is no systemd
	}
	if d.keepID {
		host.UsernsMode = "keep-id"
	}
	for _, m := range spec.Mounts {
		switch m.Kind {
		case engine.Bind:
			host.Mounts = append(host.Mounts, mount.Mount{
				Type: mount.TypeBind, Source: m.Source, Target: m.Target, ReadOnly: !m.Writable,
				BindOptions: &mount.BindOptions{NonRecursive: true},
			})
		case engine.Overlay, engine.Volume:
			made := mount.Mount{Type: mount.TypeVolume, Source: m.Source, Target: m.Target, ReadOnly: !m.Writable,
				VolumeOptions: &mount.VolumeOptions{NoCopy: !m.Inherit, Labels: config.Labels}}
			if m.Kind == engine.Overlay {
				// With no name, the engine removes it with the container.
				made.Source = ""
				made.VolumeOptions.DriverConfig = &mount.Driver{Name: "local", Options: map[string]string{"type": "overlay", "device": "overlay", "o": m.Source}}
			}
			host.Mounts = append(host.Mounts, made)
		case engine.Tmpfs:
			host.Tmpfs[m.Target] = fmt.Sprintf("%s,exec,nosuid,nodev,mode=1777,size=%d", map[bool]string{false: "ro", true: "rw"}[m.Writable], m.Size)
			// Podman refuses this option. There a flood of empty files runs into the memory limit instead.
			if !d.podman() {
				host.Tmpfs[m.Target] += fmt.Sprintf(",nr_inodes=%d", m.Size/bytesPerInode)
			}
		}
	}
	if d.loosen != nil {
		d.loosen(config, host)
	}
	return config, host
}

func (d *Engine) Start(ctx context.Context, spec engine.Spec) (engine.Container, error) {
	// The volumes are root's, so the loader is too. It has no capabilities, and runs only the guest.
	loading := engine.Spec{Image: spec.Image, Command: spec.Command, Dir: "/", Memory: spec.Memory, CPUs: spec.CPUs, Pids: spec.Pids, Owner: spec.Owner, Scope: spec.Scope, Runtime: spec.Runtime, Label: spec.Label}
	for i, m := range spec.Mounts {
		if m.Loaded {
			loading.Mounts = append(loading.Mounts, engine.Mount{Kind: engine.Volume, Source: m.Source, Target: engine.LoadDir(i), Writable: true})
		}
	}
	if loading.Mounts == nil {
		return d.start(ctx, spec)
	}
	strict := *d
	strict.loosen = nil
	started, err := strict.start(ctx, loading)
	if err != nil {
		return nil, err
	}
	loader := started.(*dockerContainer)
	volumes := loader.volumes
	loader.volumes = nil
	if err := errors.Join(spec.Load(loader), loader.Close()); err != nil {
		return nil, errors.Join(err, d.removeVolumes(context.WithoutCancel(ctx), volumes...))
	}
	return d.start(ctx, spec)
}

func (d *Engine) start(wanted context.Context, spec engine.Spec) (engine.Container, error) {
	// A request that is given up may still make a container, whose id we would never learn.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(wanted), lifecycleTimeout)
	defer cancel()
	config, host := d.configure(spec)
	c := &dockerContainer{on: d}
	var created container.CreateResponse
	var err error
	if c.volumes, err = d.prepareMounts(ctx, host.Mounts); err == nil {
		created, err = d.client.ContainerCreate(ctx, config, host, nil, nil, "")
	}
	if c.id, c.warnings = created.ID, created.Warnings; err != nil {
		d.noteStrayVolumes(c.volumes, err)
		return nil, errors.Join(fmt.Errorf("create the container: %w", d.unreachable(err)), d.removeVolumes(ctx, c.volumes...))
	}
	if wanted.Err() != nil {
		return nil, errors.Join(context.Cause(wanted), d.remove(ctx, c.id), d.removeVolumes(ctx, c.volumes...))
	}
	c.stream, err = d.client.ContainerAttach(ctx, c.id, container.AttachOptions{Stream: true, Stdin: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("attach to the container: %w", d.unreachable(err)), d.remove(ctx, c.id), d.removeVolumes(ctx, c.volumes...))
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

type dockerContainer struct {
	on       *Engine
	id       string
	warnings []string
	volumes  []string
	stream   types.HijackedResponse
	unread   int // of the frame of standard output that is being read
	stderr   text.TailWriter

	closing  sync.Once
	closeErr error
}

// Read takes the engine's frames apart itself. Package stdcopy would need a goroutine and a pipe in between, on every call's path.
func (c *dockerContainer) Read(p []byte) (int, error) {
	for c.unread == 0 {
		var header [8]byte
		if _, err := io.ReadFull(c.stream.Reader, header[:]); err != nil {
			return 0, err
		}
		if size := binary.BigEndian.Uint32(header[4:]); stdcopy.StdType(header[0]) == stdcopy.Stdout {
			c.unread = int(size)
		} else if _, err := io.CopyN(&c.stderr, c.stream.Reader, int64(size)); err != nil {
			return 0, err
		}
	}
	n, err := c.stream.Reader.Read(p[:min(len(p), c.unread)])
	c.unread -= n
	return n, err
}

func (c *dockerContainer) Write(p []byte) (int, error) { return c.stream.Conn.Write(p) }
func (c *dockerContainer) Warnings() []string          { return c.warnings }
func (c *dockerContainer) Stderr() string              { return c.stderr.String() }

func (*dockerContainer) Isolated(func(string) (bool, error)) error { return nil }

func (c *dockerContainer) Written(ctx context.Context) (int64, error) {
	found, _, err := c.on.client.ContainerInspectWithRaw(ctx, c.id, true)
	if err != nil || found.SizeRw == nil {
		return 0, errors.Join(errors.New("the engine did not measure the container"), err)
	}
	return *found.SizeRw, nil
}

func (c *dockerContainer) Close() error {
	c.closing.Do(func() {
		c.stream.Close()
		ctx, cancel := context.WithTimeout(context.Background(), lifecycleTimeout)
		defer cancel()
		c.closeErr = errors.Join(c.on.remove(ctx, c.id), c.on.removeVolumes(ctx, c.volumes...))
	})
	return c.closeErr
}
