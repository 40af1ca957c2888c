package docker

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/docker/docker/api/types"
	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/pkg/stdcopy"
	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
)

// A dockerContainer is the attached stream of a running container.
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

func (c *dockerContainer) create(ctx context.Context, spec engine.Spec) (err error) {
	config, host := c.on.configure(spec)
	c.volumes, err = c.on.prepareMounts(ctx, host.Mounts, spec)
	if err != nil {
		return err
	}
	created, err := c.on.create(ctx, spec, config, host)
	c.id = created.ID
	c.warnings = created.Warnings
	return err
}

// create asks for one container at a time where Podman keeps the caller's ids. It then reads /etc/subuid through
// a library that is not safe for threads, and two requests at once can crash its service, with every session on it.
func (d *Engine) create(ctx context.Context, spec engine.Spec, config *container.Config, host *container.HostConfig,
) (container.CreateResponse, error) {
	if d.keepID {
		turn, err := d.awaitTurn(ctx)
		if err != nil {
			return container.CreateResponse{}, fmt.Errorf("wait for Podman to create another container: %w", err)
		}
		defer turn.Close()
	}
	return d.client.ContainerCreate(ctx, config, host, nil, d.platformOf(spec), "")
}

// awaitTurn takes a lock that all of the user's Paddock processes share.
func (d *Engine) awaitTurn(ctx context.Context) (io.Closer, error) {
	dir, err := d.env.StateDir()
	if err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "podman.lock"))
	_, err = lock.TryLockContext(ctx, 5*time.Millisecond)
	return lock, err
}

func (c *dockerContainer) remove(ctx context.Context) error {
	return errors.Join(c.on.remove(ctx, c.id), c.on.removeVolumes(ctx, c.volumes...))
}

// Read takes the engine's frames apart itself.
// Package stdcopy would need a goroutine and a pipe in between, on every call's path.
func (c *dockerContainer) Read(p []byte) (int, error) {
	for c.unread == 0 {
		var header [8]byte
		if _, err := io.ReadFull(c.stream.Reader, header[:]); err != nil {
			return 0, err
		}
		size := binary.BigEndian.Uint32(header[4:])
		if stdcopy.StdType(header[0]) == stdcopy.Stdout {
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
		c.closeErr = c.remove(ctx)
	})
	return c.closeErr
}
