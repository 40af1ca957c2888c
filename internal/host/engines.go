package host

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/engine/docker"
	"github.com/paddock/paddock/internal/image"
)

// A connection is the place for one engine. Only those who want that engine wait while it is dialled.
type connection struct {
	dialling *semaphore.Weighted
	// ready is nil until a dial has succeeded.
	ready atomic.Pointer[connected]
}

// connected is an engine that has answered, and the store of its images.
type connected struct {
	engine engine.Engine
	images *image.Store
}

// Docker returns the engine that the Docker CLI would use.
func (h *Host) Docker(ctx context.Context) (engine.Engine, error) {
	found, err := h.docker(ctx)
	if err != nil {
		return nil, err
	}
	return found.engine, nil
}

// Images returns the images of the Docker engine, which also builds those of every other engine.
func (h *Host) Images(ctx context.Context) (*image.Store, error) {
	found, err := h.docker(ctx)
	if err != nil {
		return nil, err
	}
	return found.images, nil
}

// Engine returns an engine other than Docker's.
func (h *Host) Engine(ctx context.Context, dialer engine.Dialer) (engine.Engine, error) {
	builder, err := h.Docker(ctx)
	if err != nil {
		return nil, fmt.Errorf("a Docker engine builds the images for %s: %w", dialer.Kind(), err)
	}
	dial := func() (engine.Engine, error) { return dialer.Dial(builder) }
	found, err := h.connect(ctx, builder.Info().Address+dialer.Key(), dial)
	if err != nil {
		return nil, err
	}
	return found.engine, nil
}

func (h *Host) docker(ctx context.Context) (*connected, error) {
	if h.StandIn != nil {
		return h.connect(ctx, "", func() (engine.Engine, error) { return h.StandIn, nil })
	}
	endpoint, err := docker.Find(h.Env)
	if err != nil {
		return nil, err
	}
	return h.connect(ctx, endpoint.Host, func() (engine.Engine, error) { return docker.Dial(ctx, h.Env, endpoint) })
}

// connect dials an engine, unless that has been done. After a failure the next caller tries again.
func (h *Host) connect(ctx context.Context, name string, dial func() (engine.Engine, error)) (*connected, error) {
	c := h.connection(name)
	if ready := c.ready.Load(); ready != nil {
		return ready, nil
	}
	if c.dialling.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer c.dialling.Release(1)
	if ready := c.ready.Load(); ready != nil {
		return ready, nil
	}
	eng, err := dial()
	if err != nil {
		h.Log.Debug("no engine could be had", "error", err)
		return nil, err
	}
	info := eng.Info()
	h.Log.Debug("connected to an engine", "name", info.Name, "version", info.Version, "remote", info.Remote, "uid", info.UID)
	if h.Log.Enabled(ctx, slog.LevelDebug) {
		eng = engine.Logged(eng, h.Log)
	}
	ready := &connected{engine: eng, images: image.NewStore(h.Env, eng, h.Owner)}
	c.ready.Store(ready)
	return ready, nil
}

func (h *Host) connection(name string) *connection {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.connections[name] == nil {
		h.connections[name] = &connection{dialling: semaphore.NewWeighted(1)}
	}
	return h.connections[name]
}

func (h *Host) closeEngines() {
	h.mu.Lock()
	connections := h.connections
	h.connections = map[string]*connection{}
	h.mu.Unlock()
	for _, c := range connections {
		if ready := c.ready.Load(); ready != nil {
			h.LogCleanUp("close the engine", ready.engine.Close())
		}
	}
}
