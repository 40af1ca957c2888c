package sandbox

import (
	"context"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/wire"
)

const copyStaging = "copy"

// copied sends the project, without its secrets, into a volume. The volume goes with its container,
// so the layer keeps every changed file, those that are not for review too.
type copied struct {
	*stage
	index   int
	project *project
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
	return c.project.send(ctx, l, c.tree, wire.Unpack{Root: c.root(), Remember: true}, c.layer.Restore)
}

func (*copied) unchanged() bool { return false }

func (c *copied) touched(ctx context.Context, l *link, state *changes.State, class *classifier) ([]candidate, error) {
	entries, err := c.survey(ctx, l, wire.Survey{Changed: true})
	var paths []wire.Path
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	for _, f := range state.Files {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	gone := map[wire.Path]bool{}
	for _, entry := range entries {
		gone[entry.Path] = entry.Type == wire.Missing
	}
	var candidates []candidate
	for _, file := range slices.Compact(paths) {
		count := 1
		if gone[file] {
			count = 0
		}
		candidates = append(candidates, candidate{path: file, private: class.private(string(file), false, count)})
	}
	return candidates, err
}

func (c *copied) size(ctx context.Context, l *link) (total int64, err error) {
	entries, err := c.survey(ctx, l, wire.Survey{Changed: true})
	for _, entry := range entries {
		total += max(entry.Size, blockSize)
	}
	return total, err
}

// covers is true of all: what appears on the host after the copy cannot be in it.
func (*copied) covers(mask.Mask) bool { return true }

func (*copied) release(context.Context) error { return nil }
