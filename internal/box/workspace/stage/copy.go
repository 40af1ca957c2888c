package stage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/wire"
)

// A copyView is a volume that goes with its container. So the layer keeps every changed file,
// those that are not for review too.
type copyView struct {
	*stage
	// sent returns what the view was given at a path, or the zero value.
	sent func(file string) changes.Version
}

// inherit has nothing to do: what stays is in the record.
func (*copyView) inherit(*lastView, string, *changes.State, map[string]bool) {}

func (c *copyView) mounts() ([]engine.Mount, error) {
	c.tree.Covers = nil
	name := "paddock-" + changes.NewName()
	// The first mount is only there to make the volume writable for the delegate's user.
	writable := fmt.Sprintf("%s/%d", wire.VolumeDir, slices.Index(c.set.stages, c.stage))
	return []engine.Mount{
		{Kind: engine.Volume, Source: name, Target: writable, Writable: true, Inherit: true},
		{Kind: engine.Volume, Source: name, Target: c.tree.Inside(""), Writable: true},
	}, nil
}

func (c *copyView) fill(ctx context.Context, l *link.Link) error {
	sent, err := c.set.Project.Send(ctx, l, c.tree, wire.Unpack{Root: c.root(), Remember: true})
	c.sent = func(file string) changes.Version { return sent[file].Version() }
	return err
}

func (*copyView) begin(time.Time) {}

func (*copyView) unchanged(time.Time) bool { return false }

func (c *copyView) find(ctx context.Context, l *link.Link) (findings, error) {
	entries, err := c.survey(ctx, l, wire.Survey{Changed: true, All: !c.recorded})
	if err != nil {
		return findings{}, err
	}
	paths := map[wire.Path]bool{}
	if !c.recorded {
		c.private = &privateFiles{}
		for _, f := range c.recorder.Under(".") {
			if !f.InProject && !f.Blocked {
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
		if entry.Type == wire.Missing && c.sent(file).Mode == patch.Absent {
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
		sent := c.sent(string(file))
		found.candidates = append(found.candidates, candidate{
			path:     file,
			isNew:    sent.Mode == patch.Absent,
			original: sent,
			private:  c.class.rootOf(string(file)) != "",
		})
	}
	return found, nil
}

func (c *copyView) size(ctx context.Context, l *link.Link) (int64, error) {
	return disk.Directory(c.root())(ctx, l)
}
