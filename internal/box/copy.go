package box

import (
	"archive/tar"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

const copyStaging = "copy"

// copied sends the project, without its secrets, into a volume. The volume goes with its container,
// so the layer keeps every changed file, those that are not for review too.
type copied struct {
	*stage
	index   int
	project *project
	private *privateFiles
	// restored holds the files, not for review, that the container started with.
	restored map[wire.Path]bool
}

func (c *copied) mounts() ([]engine.Mount, error) {
	// The first mount is only there to make the volume writable for the delegate's user.
	name := "paddock-" + changes.NewName()
	return []engine.Mount{
		{Kind: engine.Volume, Source: name, Target: fmt.Sprintf("%s/%d", wire.VolumeDir, c.index), Writable: true, Inherit: true},
		{Kind: engine.Volume, Source: name, Target: c.tree.inside(""), Writable: true},
	}, nil
}

func (c *copied) fill(ctx context.Context, l *link) error {
	return c.project.send(ctx, l, c.tree, wire.Unpack{Root: c.root(), Remember: true}, func(*tar.Writer) error { return nil })
}

func (*copied) unchanged(time.Time) bool { return false }

func (c *copied) find(ctx context.Context, l *link) (findings, error) {
	entries, err := c.survey(ctx, l, wire.Survey{Changed: true, All: !c.recorded})
	if err != nil {
		return findings{}, err
	}
	paths := map[wire.Path]bool{}
	if !c.recorded {
		c.private = &privateFiles{}
		for _, f := range c.recorder.Under(".") {
			if !f.Met && !f.Aside {
				paths[f.Path] = true
			}
		}
	}
	var arrivals []wire.Entry
	for _, entry := range entries {
		paths[entry.Path] = true
		file := string(entry.Path)
		root := c.class.rootOf(file)
		if root == "" {
			continue
		}
		if entry.Type == wire.Missing && c.tree.sent[file].mode == patch.Absent {
			c.private.remove(root, file)
			continue
		}
		c.private.add(root, file, entry.Size)
		// At the first record, all that earlier containers made looks new.
		if !c.restored[entry.Path] {
			arrivals = append(arrivals, entry)
		}
	}
	c.restored = nil
	found := findings{private: c.private, arrivals: func() ([]wire.Entry, error) { return arrivals, nil }}
	for _, file := range slices.Sorted(maps.Keys(paths)) {
		sent := c.tree.sent[string(file)]
		found.candidates = append(found.candidates, candidate{
			path: file, isNew: sent.mode == patch.Absent, original: sent.version(), private: c.class.rootOf(string(file)) != "",
		})
	}
	return found, nil
}

func (c *copied) size(ctx context.Context, l *link) (int64, error) {
	reply, err := l.call(ctx, exchange{request: wire.Request{Measure: &wire.Measure{Root: c.root()}}})
	return reply.Size, err
}

// outdated is never so: a copy is whole, and stays as it was made.
func (*copied) outdated(context.Context, *link) string { return "" }

// covers is true of all: what appears on the host after the copy cannot be in it.
func (*copied) covers(mask.Mask) bool { return true }

func (*copied) release(context.Context) error { return nil }
