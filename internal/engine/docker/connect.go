// Package docker is the engine that speaks Docker's API, as Docker and Podman do.
package docker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/api/types/versions"
	"github.com/docker/docker/client"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
)

const (
	connectTimeout = 15 * time.Second
	// minAPI brought binds that leave submounts out. Without them those would stay writable.
	minAPI = "1.40"
)

// Engine is a Docker or Podman engine.
type Engine struct {
	client *client.Client
	env    env.Env
	info   engine.Info
	// keepID is set if the engine must be asked to keep the caller's ids.
	keepID bool
	// snap is set if Docker runs from a snap, and unfiltered if by default it gives containers no seccomp filter.
	snap, unfiltered bool
	loosen           func(*container.Config, *container.HostConfig)
}

// Dial connects to an engine, and learns what it is.
func Dial(ctx context.Context, e env.Env, endpoint Endpoint) (engine.Engine, error) {
	address := endpoint.Host
	d := &Engine{env: e, info: engine.Info{Address: address, Remote: !local(address)}}
	options, err := endpoint.ClientOpts()
	if err == nil {
		d.client, err = client.NewClientWithOpts(options...)
	}
	if err != nil {
		return nil, fmt.Errorf("engine address %s: %w; correct DOCKER_HOST", address, err)
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := d.identify(ctx); err != nil {
		_ = d.client.Close()
		return nil, err
	}
	return d, nil
}

// local reports whether an address is a socket or a named pipe, whose engine can mount this machine's files.
func local(address string) bool {
	return strings.HasPrefix(address, "unix://") || strings.HasPrefix(address, "npipe://")
}

// Loosened returns the engine with a change to each container that it starts.
// It is for the controls of boundary tests, which show that a check can fail.
func (d *Engine) Loosened(loosen func(*container.Config, *container.HostConfig)) engine.Engine {
	loosened := *d
	loosened.loosen = loosen
	return &loosened
}

// Check implements engine.Engine. Dial has checked all that there is.
func (d *Engine) Check(context.Context) (string, error) {
	info := d.info
	detail := fmt.Sprintf("%s %s (linux/%s) at %s; sandboxes run as user %d",
		info.Name, info.Version, info.Arch, info.Address, info.UID)
	if info.SELinux {
		detail += "; SELinux is on"
	}
	return detail, nil
}

// Close implements engine.Engine.
func (d *Engine) Close() error { return d.client.Close() }

// Info implements engine.Engine.
func (d *Engine) Info() engine.Info { return d.info }

func (d *Engine) identify(ctx context.Context) error {
	ping, err := d.client.Ping(ctx)
	if err != nil {
		return d.unreachable(err)
	}
	d.client.NegotiateAPIVersionPing(ping)
	var (
		version types.Version
		host    system.Info
		both    errgroup.Group
	)
	both.Go(func() (err error) {
		version, err = d.client.ServerVersion(ctx)
		return err
	})
	both.Go(func() (err error) {
		host, err = d.client.Info(ctx)
		return err
	})
	if err := both.Wait(); err != nil {
		return d.unreachable(err)
	}
	if version.Os != "linux" {
		return fmt.Errorf("the engine at %s runs %s containers; switch it to Linux containers", d.info.Address, version.Os)
	}
	if versions.LessThan(d.client.ClientVersion(), minAPI) {
		return fmt.Errorf("the engine at %s is version %s; upgrade it to Docker 19.03 or later", d.info.Address, version.Version)
	}
	d.describe(version, host)
	d.learnAbilities(ctx, host)
	return nil
}

func (d *Engine) describe(version types.Version, host system.Info) {
	d.info.Name = "Docker"
	for _, component := range version.Components {
		if strings.Contains(component.Name, "Podman") {
			d.info.Name = "Podman"
		}
	}
	d.info.Version = version.Version
	d.info.Arch = version.Arch
	d.info.CPUs = host.NCPU
	d.info.Setup = fmt.Sprint(host.Name, " ", host.KernelVersion, " ", host.DockerRootDir, " ", host.SecurityOptions)
	d.info.SELinux = slices.Contains(host.SecurityOptions, "name=selinux")
	d.info.Rootless = slices.Contains(host.SecurityOptions, "name=rootless")
	if d.info.Remote {
		// It sees only copies.
		d.info.UID = 1000
		d.info.GID = 1000
		return
	}
	d.info.UID, d.info.GID, d.keepID = identity(os.Getuid(), os.Getgid(), d.podman(), d.info.Rootless)
}

// identity returns the ids under which a container sees the caller's files as its own,
// and whether the engine must be asked to keep them.
func identity(uid, gid int, podman, rootless bool) (_, _ int, keepID bool) {
	switch {
	case uid < 0: // Windows has no ids, and its file sharing checks none.
		return 1000, 1000, false
	case rootless && !podman:
		return 0, 0, false
	}
	return uid, gid, rootless
}

// unreachable adds the remedy to an error of the connection, and passes any other through.
func (d *Engine) unreachable(err error) error {
	silent := client.IsErrConnectionFailed(err) || errors.Is(err, context.DeadlineExceeded)
	switch {
	case silent && d.info.Remote:
		return fmt.Errorf("no container engine answers at %s: %w; "+
			"check that `docker version` reaches it, and for TLS DOCKER_TLS_VERIFY and DOCKER_CERT_PATH", d.info.Address, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("permission denied on the container engine's socket %s; "+
			"join the group that owns it (usually docker) and log in again, or use a rootless engine", d.info.Address)
	case silent:
		return fmt.Errorf("no container engine answers at %s; "+
			"start Docker or Podman, or set DOCKER_HOST to its socket", d.info.Address)
	}
	return err
}
