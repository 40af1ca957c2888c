package memcopy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/internal/workcopy"
)

// A Copy is a workcopy.Copy. Its delegate gets no sandbox, and calls Write instead.
type Copy struct {
	project *Project

	// The project's mutex guards these.
	files              Files
	closed, recordLost bool
}

// Write changes files.
func (c *Copy) Write(files Files) {
	c.project.mu.Lock()
	defer c.project.mu.Unlock()
	maps.Copy(c.files, files)
}

// LoseRecord stands for a write that could not be recorded, as on a full disk.
func (c *Copy) LoseRecord() {
	c.project.mu.Lock()
	defer c.project.mu.Unlock()
	c.recordLost = true
}

// Files returns all that the copy has.
func (c *Copy) Files() Files {
	c.project.mu.Lock()
	defer c.project.mu.Unlock()
	return maps.Clone(c.files)
}

// Open implements workcopy.Copy.
func (*Copy) Open(context.Context, delegate.Needs) (*box.Sandbox, error) { return nil, nil }

// Close implements workcopy.Copy.
func (c *Copy) Close() error {
	c.project.mu.Lock()
	defer c.project.mu.Unlock()
	c.closed = true
	return nil
}

func (c *Copy) isIncomplete() bool {
	c.project.mu.Lock()
	defer c.project.mu.Unlock()
	return c.closed && c.recordLost
}

// Work implements workcopy.Copy.
func (c *Copy) Work() (workcopy.Work, error) {
	if c.isIncomplete() {
		return workcopy.Work{}, workcopy.ErrIncomplete
	}
	return c.recorded(), nil
}

// Generated implements workcopy.Copy. No file is ignored here.
func (*Copy) Generated(context.Context) (changes.Generated, error) { return changes.Generated{}, nil }

func (c *Copy) recorded() (work workcopy.Work) {
	version := func(path, content string) patch.File {
		if content == "" {
			return patch.File{Path: path}
		}
		return patch.File{Path: path, Mode: patch.Regular, Content: content}
	}
	files := c.Files()
	for _, path := range slices.Sorted(maps.Keys(files)) {
		if before := c.project.Files[path]; before != files[path] {
			edit := changes.Edit{Path: path, Before: version(path, before), After: version(path, files[path])}
			work.Edits = append(work.Edits, edit)
			work.Revision += fmt.Sprintf("%q%q", path, files[path])
		}
	}
	return work
}

// Changes implements workcopy.Copy.
func (c *Copy) Changes() (workcopy.Changes, error) {
	work := c.recorded()
	all := workcopy.Changes{Summary: &store.Changes{Revision: work.Revision, Files: len(work.Edits)}}
	all.Incomplete = c.isIncomplete()
	for _, edit := range work.Edits {
		made := patch.Make(edit.Before, edit.After)
		change := changes.Change{Path: wire.Path(edit.Path), Status: changes.Modified, Added: made.Added, Removed: made.Removed}
		if edit.Before.Mode == patch.Absent {
			change.Status = changes.Added
		} else if edit.After.Mode == patch.Absent {
			change.Status = changes.Deleted
		}
		all.Files = append(all.Files, change)
	}
	return all, nil
}
