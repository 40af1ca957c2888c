//go:build linux

package guest

import (
	"sync"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// stamps holds the stamp of each file in a tree.
type stamps map[wire.Path]string

// copies remembers each tree that the host sent, to tell later what has changed.
type copies struct {
	// caches is set once, by the first call.
	caches []string

	mu sync.Mutex
	// sent is each tree as it arrived, and surveyed as the host last asked about it. No stamps are changed once they are here.
	sent, surveyed map[wire.Path]stamps
	// layers holds the trees that are overlays instead.
	layers map[wire.Path]*layer
}

func (c *copies) track(r wire.Track) error {
	tracked, err := newLayer(r)
	if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layers == nil {
		c.layers = map[wire.Path]*layer{}
	}
	c.layers[r.Root] = tracked
	return nil
}

// layerAt returns nil for a tree that is not a tracked overlay.
func (c *copies) layerAt(root wire.Path) *layer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.layers[root]
}

func (c *copies) remember(root wire.Path) {
	time.Sleep(wire.ClockGrain) // so that every file has a stamp
	now := stamps{}
	newSurveyor(root, c.caches...).walk(".", func(entry wire.Entry) { now[entry.Path] = entry.Stamp })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sent == nil {
		c.sent = map[wire.Path]stamps{}
		c.surveyed = map[wire.Path]stamps{}
	}
	c.sent[root] = now
	c.surveyed[root] = now
}

func (s stamps) differ(entry wire.Entry) bool {
	return entry.Stamp == "" || entry.Stamp != s[entry.Path]
}

// changed visits what differs from the last call, or with all from what was sent.
func (c *copies) changed(s *surveyor, all bool, visit func(wire.Entry)) {
	root := wire.Path(s.root)
	if tracked := c.layerAt(root); tracked != nil {
		tracked.changed(s, all, visit)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	before, known := c.surveyed[root]
	if !known {
		return
	}
	if all {
		before = c.sent[root]
	}
	now := make(stamps, len(before))
	s.walk(".", func(entry wire.Entry) {
		now[entry.Path] = entry.Stamp
		if before.differ(entry) {
			visit(entry)
		}
	})
	for file := range before {
		if _, stays := now[file]; !stays {
			visit(s.describe(string(file)))
		}
	}
	c.surveyed[root] = now
}

// measure adds up the changed files here, so that their number has no limit.
func (c *copies) measure(root wire.Path) (reply wire.Reply) {
	if tracked := c.layerAt(root); tracked != nil {
		reply.Size, reply.Quiet = tracked.measure()
		return reply
	}
	c.mu.Lock()
	sent := c.sent[root]
	c.mu.Unlock()
	newSurveyor(root, c.caches...).walk(".", func(entry wire.Entry) {
		if sent.differ(entry) {
			reply.Size += max(entry.Size, wire.BlockSize)
		}
	})
	return reply
}
