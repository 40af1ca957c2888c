// Package disk keeps a container's writes within the policy's limits.disk.
package disk

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/wire"
)

const (
	interval = 200 * time.Millisecond
	// rest is the least ratio of the pause between measurements to the time that one takes.
	rest = 10
	// maxBlind is how many measurements in a row may fail before the layer counts as too large.
	// One fails when a file goes meanwhile.
	maxBlind = 5
)

// A Measurer returns the bytes that one part of a container's writes takes.
type Measurer func(context.Context, *link.Link) (int64, error)

// A Guard stops a container's writers when its layer grows past the limit. Neither an overlay nor
// a volume has a quota, so the layer can overshoot by what is written between two measurements.
type Guard struct {
	sizes []Measurer
	link  *link.Link
	limit int64

	mu sync.Mutex
	// allowed is the limit, or the size at which writers were last stopped: a command that frees space must run.
	allowed int64
	over    bool
	// stopped is set from a stop until a call is told of it.
	stopped bool
	// blind counts the measurements in a row that have failed.
	blind int
}

// Watch guards a new container until it is gone. With nothing to measure it returns nil, which allows everything.
func Watch(ctx context.Context, background *sync.WaitGroup, l *link.Link, limit int64, sizes []Measurer) *Guard {
	if len(sizes) == 0 {
		return nil
	}
	g := &Guard{sizes: sizes, link: l, limit: limit}
	g.allowed, _ = g.measure(ctx)
	background.Go(func() { g.watch(context.WithoutCancel(ctx)) })
	return g
}

// watch measures until the container is gone.
func (g *Guard) watch(ctx context.Context) {
	pause := interval
	for {
		select {
		case <-g.link.Done():
			return
		case <-time.After(pause):
		}
		started := time.Now()
		g.check(ctx)
		pause = max(interval, rest*time.Since(started))
	}
}

func (g *Guard) check(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, link.TransferTimeout)
	defer cancel()
	if size, ok := g.measure(ctx); ok && size > max(g.allowed, g.limit) {
		_ = g.link.KillAll(ctx) // if it fails, the container is ended
		g.stopped = true
		g.allowed, _ = g.measure(ctx)
	} else if ok {
		g.allowed = size
	}
	g.over = g.allowed > g.limit
}

func (g *Guard) measure(ctx context.Context) (total int64, ok bool) {
	for _, measure := range g.sizes {
		size, err := measure(ctx, g.link)
		if err != nil {
			g.blind++
			return max(g.allowed, g.limit) + 1, g.blind >= maxBlind
		}
		total += size
	}
	g.blind = 0
	return total, true
}

// AfterCall measures once more, and returns an error if the call that has just ended was stopped for the limit.
func (g *Guard) AfterCall(ctx context.Context) error {
	if g == nil {
		return nil
	}
	g.check(ctx)
	g.mu.Lock()
	defer g.mu.Unlock()
	stopped := g.stopped
	g.stopped = false
	if !stopped {
		return nil
	}
	if g.blind >= maxBlind {
		return errors.New("the size of the sandbox's writes cannot be measured, " +
			"so limits.disk cannot be kept and all running commands were stopped")
	}
	return fmt.Errorf("the sandbox's writes passed limits.disk (%s), so all running commands were stopped. "+
		"What was written is kept; remove files before writing more", units.BytesSize(float64(g.limit)))
}

// Full returns an error while the writes are over the limit.
func (g *Guard) Full() error {
	if g == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.over {
		return nil
	}
	return fmt.Errorf("the sandbox's writes are over limits.disk (%s); remove files before writing more",
		units.BytesSize(float64(g.limit)))
}

// Root measures a container whose root directory is writable.
func Root(limit int64) Measurer {
	return (&rootMeter{limit: limit, next: time.Now().Add(time.Second)}).size
}

// Directory has the guest measure what was written to a volume, or to an overlay that it tracks.
func Directory(root wire.Path) Measurer {
	return func(ctx context.Context, l *link.Link) (int64, error) {
		reply, err := l.Ask(ctx, wire.Request{Measure: &wire.Measure{Root: root}})
		return reply.Size, err
	}
}

// A rootMeter measures a writable root, but seldom: the engine walks it.
type rootMeter struct {
	limit, last int64
	next        time.Time
}

func (m *rootMeter) size(ctx context.Context, l *link.Link) (_ int64, err error) {
	started := time.Now()
	// Past the limit, only a fresh size can show that room has been made.
	if !started.After(m.next) && m.last <= m.limit {
		return m.last, nil
	}
	m.last, err = l.Container().Written(ctx)
	if err != nil {
		return 0, err
	}
	m.next = time.Now().Add(max(time.Second, rest*time.Since(started)))
	return m.last, nil
}
