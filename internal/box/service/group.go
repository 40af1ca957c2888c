// Package service runs the servers that a policy asks for beside a sandbox, such as a database.
//
// Each has a container of its own, with the guest as PID 1, no network and nothing of the host.
// A connection to one is carried through the host, from the stream of one container to that of the other.
package service

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// Config is what all the services of one sandbox have in common.
type Config struct {
	// Engine runs the services. Builder has built their images, and is the same unless that is a cluster.
	Engine, Builder engine.Engine
	// Spec has the limits of each, their owner and their runtime.
	Spec engine.Spec
	// Project is set if the services are its. Each of them then gets a proxy from NewProxy, which Spec.Env names.
	Project  *Project
	NewProxy func() *egress.Proxy
	// Pod is set on Kubernetes.
	Pod bool
	// ReadyTimeout is how long one may take to become ready, once its container runs. Zero is 2 minutes.
	ReadyTimeout time.Duration
	// Notify tells the caller something, and Tell the delegate too.
	Notify, Tell func(note string)

	// Adjust and Unchecked are for the controls of boundary tests.
	Adjust    func(*engine.Spec)
	Unchecked bool
}

// A Group is the services of one sandbox, which may be none. Its methods may be called concurrently.
type Group struct {
	config      Config
	definitions []Definition

	// life ends when Close is called, and with it every service.
	life    context.Context
	end     context.CancelCauseFunc
	running sync.WaitGroup
	// sandbox is nil until Join is called.
	sandbox atomic.Pointer[link.Link]

	mu sync.Mutex
	// runs holds the latest run of each service, by its name.
	runs map[string]*run
	// leftOver is the failure to remove a container.
	leftOver error
}

var errClosed = errors.New("the sandbox is closed")

// Start starts all the services at once, and does not wait for them. The caller must call Close.
func Start(config Config, definitions []Definition) *Group {
	g := &Group{config: config, definitions: definitions, runs: map[string]*run{}}
	g.life, g.end = context.WithCancelCause(context.Background())
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, d := range definitions {
		g.start(d)
	}
	return g
}

// start needs mu.
func (g *Group) start(d Definition) {
	r := &run{Definition: d, group: g, settled: make(chan struct{}), started: make(chan struct{})}
	g.runs[d.Name] = r
	g.running.Go(func() {
		live := r.live
		if d.member != nil {
			live = r.liveAsMember
		}
		err := live(g.life)
		g.mu.Lock()
		defer g.mu.Unlock()
		g.leftOver = errors.Join(g.leftOver, err)
	})
}

// Ready returns once every service is ready, or one has failed to start. It starts anew one that has ended since.
func (g *Group) Ready(ctx context.Context) error {
	runs := g.revive()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(runs))
	for _, r := range runs {
		go func() { results <- r.await(ctx) }()
	}
	for range runs {
		if err := <-results; err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) revive() (runs []*run) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, d := range g.definitions {
		if g.runs[d.Name].ended.Load() != nil && g.life.Err() == nil {
			g.start(d)
		}
		runs = append(runs, g.runs[d.Name])
	}
	return runs
}

// Lost returns an error if a service has ended since Ready was last called.
func (g *Group) Lost() error {
	for _, d := range g.definitions {
		if end := g.latest(d.Name).ended.Load(); end != nil {
			return fmt.Errorf("service %s has ended: %s", d.Name, end)
		}
	}
	return nil
}

// latest returns a service's run, or nil if there is no such service.
func (g *Group) latest(name string) *run {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.runs[name]
}

// link returns the connection to a service's guest, once the service is ready.
func (g *Group) link(ctx context.Context, name string) (*link.Link, error) {
	r := g.latest(name)
	if r == nil {
		return nil, fmt.Errorf("there is no service %q", name)
	}
	if err := r.await(ctx); err != nil {
		return nil, err
	}
	return r.link, nil
}

// Call makes a call to a service's guest.
func (g *Group) Call(ctx context.Context, name string, x link.Exchange) (wire.Reply, error) {
	l, err := g.link(ctx, name)
	if err != nil {
		return wire.Reply{}, err
	}
	return l.Call(ctx, x)
}

// Find returns the way to the service at a host and port, or nil if there is none.
// Of several with one port, localhost has the first.
func (g *Group) Find(host string, port int) egress.Dialer {
	address, _ := netip.ParseAddr(host)
	isLocal := strings.EqualFold(host, "localhost") || slices.Contains(wire.Localhost, address)
	for _, d := range g.definitions {
		if d.Port == port && (isLocal || strings.EqualFold(host, d.Name)) {
			return func(ctx context.Context) (net.Conn, error) {
				l, err := g.link(ctx, d.Name)
				if err != nil {
					return nil, err
				}
				return l.Connect(ctx, port)
			}
		}
	}
	return nil
}

// Routes leads a sandbox to the services.
func (g *Group) Routes() (routes wire.Routes) {
	if project := g.config.Project; project != nil {
		return peers{group: g, own: &project.Main}.routes()
	}
	for _, d := range g.definitions {
		routes.Names = append(routes.Names, wire.NameRoute{Name: d.Name, Port: d.Port})
		routes.Addresses = append(routes.Addresses, wire.FromLocalhost(d.Name, d.Port)...)
	}
	return routes
}

// routesOf leads a service to itself and to the others. One with its own port is left out:
// a server takes its port on all addresses, so the name would lead back to it.
func (g *Group) routesOf(own Definition) wire.Routes {
	if own.member != nil {
		return peers{group: g, own: own.member}.routes()
	}
	names := []wire.NameRoute{{Name: own.Name}}
	for _, d := range g.definitions {
		if d.Port != own.Port {
			names = append(names, wire.NameRoute{Name: d.Name, Port: d.Port})
		}
	}
	return wire.Routes{Names: names}
}

// Close returns once every container is gone.
func (g *Group) Close() error {
	g.mu.Lock()
	g.end(errClosed)
	g.mu.Unlock()
	g.running.Wait()
	return g.leftOver
}
