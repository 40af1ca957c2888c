//go:build linux

// Package tracking finds what commands have changed in a tree: by comparing it with how it arrived,
// or for an overlay by looking at the upper directory.
package tracking

import (
	"sync"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// stamps holds the stamp of each file in a tree: its inode, size and time of change, which differ after any write.
type stamps map[wire.Path]string

// A Tracker remembers each tree that the host sent, to tell later what has changed.
type Tracker struct {
	// Caches lists the directories whose files do not count. It is set once, before any method is called.
	Caches []string

	mu sync.Mutex
	// sent is each tree as it arrived, and surveyed as the host last asked about it. No stamps are changed once they are here.
	sent, surveyed map[wire.Path]stamps
	// layers holds the trees that are overlays instead.
	layers map[wire.Path]*layer
}

// Track says that a tree is an overlay, whose upper directory shows where to look for changes.
func (t *Tracker) Track(r wire.Track) error {
	tracked, err := newLayer(r)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.layers == nil {
		t.layers = map[wire.Path]*layer{}
	}
	t.layers[r.Root] = tracked
	return nil
}

// layerAt returns nil for a tree that is not a tracked overlay.
func (t *Tracker) layerAt(root wire.Path) *layer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.layers[root]
}

// Remember notes the state of a tree that has just arrived, to compare it with later.
func (t *Tracker) Remember(root wire.Path) {
	time.Sleep(wire.ClockGrain) // so that every file has a stamp
	now := stamps{}
	newSurveyor(root, t.Caches...).walk(".", func(entry wire.Entry) { now[entry.Path] = entry.Stamp })
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sent == nil {
		t.sent = map[wire.Path]stamps{}
		t.surveyed = map[wire.Path]stamps{}
	}
	t.sent[root] = now
	t.surveyed[root] = now
}

func (s stamps) differ(entry wire.Entry) bool {
	return entry.Stamp == "" || entry.Stamp != s[entry.Path]
}

// changed visits what differs from the last call, or with all from what was sent.
func (t *Tracker) changed(s *surveyor, all bool, visit func(wire.Entry)) {
	root := wire.Path(s.root)
	if tracked := t.layerAt(root); tracked != nil {
		tracked.changed(s, all, visit)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	before, known := t.surveyed[root]
	if !known {
		return
	}
	if all {
		before = t.sent[root]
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
	t.surveyed[root] = now
}

// Measure returns the size of the changed files. It adds them up here, since there may be too many to send.
func (t *Tracker) Measure(root wire.Path) (reply wire.Reply) {
	if tracked := t.layerAt(root); tracked != nil {
		reply.Size, reply.Quiet = tracked.measure()
		return reply
	}
	t.mu.Lock()
	sent := t.sent[root]
	t.mu.Unlock()
	newSurveyor(root, t.Caches...).walk(".", func(entry wire.Entry) {
		if sent.differ(entry) {
			reply.Size += max(entry.Size, wire.BlockSize)
		}
	})
	return reply
}
