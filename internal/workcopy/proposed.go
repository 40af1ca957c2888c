package workcopy

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

// Proposed is a Checker for changes that no layer holds, such as the merge of several sessions'.
// Its methods disregard the copy that they are given. All paths start where the checks run.
type Proposed struct {
	// Checker has the project as it is.
	Checker
	// Under turns that into the tree which the changes are made on, such as a commit without the uncommitted work.
	Under []patch.File
	Edits []changes.Edit
}

// ReadFile implements Checker.
func (p Proposed) ReadFile(name string) string {
	if file, found := fileAt(p.Under, name); found {
		return file.Content
	}
	return p.Checker.ReadFile(name)
}

func fileAt(files []patch.File, name string) (patch.File, bool) {
	if at := slices.IndexFunc(files, func(file patch.File) bool { return file.Path == name }); at >= 0 {
		return files[at], true
	}
	return patch.File{}, false
}

// Baseline implements Checker.
func (p Proposed) Baseline(ctx context.Context, command string, with []patch.File, isolated func()) (Baseline, error) {
	return p.Checker.Baseline(ctx, command, lastVersions(p.Under, with), isolated)
}

// Test implements Checker.
func (p Proposed) Test(ctx context.Context, _ Copy, check Check) (box.Verification, error) {
	var changed []patch.File
	for _, edit := range p.Edits {
		if !check.Variation.Without[wire.Path(edit.Path)] {
			changed = append(changed, edit.After)
		}
	}
	check.Variation.With = lastVersions(p.Under, changed, check.Variation.With)
	check.Variation.Without = nil
	return p.Checker.Test(ctx, nil, check)
}

// lastVersions returns the last file at each path. Those that are absent come first, so that they make room.
func lastVersions(lists ...[]patch.File) []patch.File {
	last := map[string]patch.File{}
	for _, file := range slices.Concat(lists...) {
		last[file.Path] = file
	}
	return slices.SortedFunc(maps.Values(last), func(a, b patch.File) int {
		return cmp.Or(cmp.Compare(a.Mode, b.Mode), cmp.Compare(a.Path, b.Path))
	})
}

// FlagChecks implements Checker.
func (Proposed) FlagChecks(Copy, []wire.Path) error { return nil }

// BeginCheck implements Checker. It records nothing.
func (Proposed) BeginCheck(Copy) func(changes.Checked, changes.Generated) {
	return func(changes.Checked, changes.Generated) {}
}
