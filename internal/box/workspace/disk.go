package workspace

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/docker/go-units"

	"github.com/paddock/paddock/internal/box/link"
)

const (
	diskInterval = 200 * time.Millisecond
	// diskRest is the least ratio of the pause between measurements to the time that one takes.
	diskRest = 10
	// maxBlind is how many measurements in a row may fail before the layer counts as too large.
	// One fails when a file goes meanwhile.
	maxBlind = 5
)

// A measurer returns the bytes that one part of a container's writes takes.
type measurer func(context.Context, *link.Link) (int64, error)

// A diskGuard stops a container's writers when its layer grows past the limit. Neither an overlay nor
// a volume has a quota, so the layer can overshoot by what is written between two measurements.
type diskGuard struct {
	sizes []measurer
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

// guardDisk watches a new container until it is gone. With nothing to measure it returns nil.
func (s *Site) guardDisk(ctx context.Context, l *link.Link, sizes []measurer) *diskGuard {
	if len(sizes) == 0 {
		return nil
	}
	g := &diskGuard{sizes: sizes, link: l, limit: s.asked.Policy.Limits.Disk}
	g.allowed, _ = g.measure(ctx)
	s.background.Go(func() { g.watch(context.WithoutCancel(ctx)) })
	return g
}

// watch measures until the container is gone.
func (g *diskGuard) watch(ctx context.Context) {
	pause := diskInterval
	for {
		select {
		case <-g.link.Done():
			return
		case <-time.After(pause):
		}
		started := time.Now()
		g.check(ctx)
		pause = max(diskInterval, diskRest*time.Since(started))
	}
}

func (g *diskGuard) check(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, RecordTimeout)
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

func (g *diskGuard) measure(ctx context.Context) (total int64, ok bool) {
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

// verdict returns what a call that has just ended must be told, if anything.
func (g *diskGuard) verdict() error {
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

// full returns an error while the writes are over the limit.
func (g *diskGuard) full() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.over {
		return nil
	}
	return fmt.Errorf("the sandbox's writes are over limits.disk (%s); remove files before writing more",
		units.BytesSize(float64(g.limit)))
}
