package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/wire"
)

const listedConflicts = 20

// A step takes one path of the project from one version to another.
type step struct {
	Path   wire.Path `json:"path"`
	Before Version   `json:"before,omitzero"`
	After  Version   `json:"after,omitzero"`
	// Perm is the permissions that the file had, which it keeps apart from the executable bits.
	Perm fs.FileMode `json:"perm,omitempty"`
}

// plan returns the steps that apply the changes to the project as it is now: removals first.
func (l Layer) plan(tree project, changes []Change) ([]step, error) {
	var files []File
	removed := map[string]bool{}
	for _, change := range changes {
		for _, f := range change.files {
			files = append(files, f)
			removed[string(f.Path)] = f.Ours.Mode == patch.Absent
		}
	}
	var removals, writes []step
	var conflicts []string
	for _, f := range files {
		s, conflict, err := l.planFile(tree, f, removed)
		switch {
		case err != nil:
			return nil, fmt.Errorf("nothing was applied: %w", err)
		case conflict != "":
			conflicts = append(conflicts, fmt.Sprintf("\n  %s: %s", patch.Quote(string(f.Path)), conflict))
		case s.Before == s.After:
		case s.After.Mode == patch.Absent:
			removals = append(removals, s)
		default:
			writes = append(writes, s)
		}
	}
	if len(conflicts) > listedConflicts {
		conflicts = append(conflicts[:listedConflicts], fmt.Sprintf("\n  and %d more", len(conflicts)-listedConflicts))
	}
	if len(conflicts) > 0 {
		return nil, fmt.Errorf("nothing was applied, because of a conflict:%s\nApply the other paths by name, and redo these by hand or in a new session", strings.Join(conflicts, ""))
	}
	return append(removals, writes...), nil
}

func (l Layer) planFile(tree project, f File, removed map[string]bool) (s step, conflict string, err error) {
	file := string(f.Path)
	info, blocker, err := tree.look(file)
	if err != nil {
		return s, "", err
	}
	s = step{Path: f.Path, After: f.Ours}
	if s.Before, err = tree.keep(l, file, info); errors.Is(err, errNotReviewable) {
		return s, err.Error(), nil
	} else if err != nil || s.Before == s.After {
		return s, "", err
	}
	switch {
	case f.Conflict:
		return s, l.conflictNote(f), nil
	case blocker != "" && !removed[blocker]:
		return s, patch.Quote(blocker) + " is not a directory in the project", nil
	case info != nil && info.IsDir():
		inside, err := tree.filesUnder(file)
		if err != nil || slices.ContainsFunc(inside, func(file string) bool { return !removed[file] }) {
			return s, "the project has a directory there, with files that stay", err
		}
	case s.Before.Mode.IsFile():
		s.Perm = info.Mode().Perm()
	}
	switch {
	case s.Before == f.Base:
		return s, "", nil
	case f.Base.Mode == patch.Absent:
		return s, "the project now has a different file of this name", nil
	case s.Before.Mode == patch.Absent:
		return s, "it was deleted in the project", nil
	case !f.Base.Mode.IsFile() || !f.Ours.Mode.IsFile() || !s.Before.Mode.IsFile():
		return s, "it changed in the project, and the delegate deleted, moved or replaced it", nil
	}
	s.After, conflict, err = l.merge(f.Base, f.Ours, s.Before)
	return s, conflict, err
}

func (l Layer) merge(base, ours, theirs Version) (merged Version, conflict string, err error) {
	if merged = ours; ours.Mode == base.Mode {
		merged.Mode = theirs.Mode
	}
	switch {
	case theirs.Hash == base.Hash || theirs.Hash == ours.Hash:
		return merged, "", nil
	case ours.Hash == base.Hash:
		return Version{merged.Mode, theirs.Hash}, "", nil
	}
	baseText, errBase := l.content(base)
	ourText, errOurs := l.content(ours)
	theirText, errTheirs := l.content(theirs)
	if err := errors.Join(errBase, errOurs, errTheirs); err != nil {
		return merged, "", err
	}
	text, ok := patch.Merge(baseText, ourText, theirText)
	if !ok {
		return merged, "the delegate's edits overlap those made in the project since", nil
	}
	merged, err = l.Store(merged.Mode, strings.NewReader(text))
	return merged, "", err
}
