package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

const listedConflicts = 20

// A step takes one path of the project from one version to another.
type step struct {
	Path   wire.Path `json:"path"`
	Before Version   `json:"before,omitzero"`
	After  Version   `json:"after,omitzero"`
	// Perm is the permissions that the file keeps, apart from the executable bits. Zero is the user's default.
	Perm fs.FileMode `json:"perm,omitempty"`
	// Dirs is the permissions for any directory above it that must be made, the nearest first.
	Dirs []fs.FileMode `json:"dirs,omitempty"`
	// From makes it a step of another kind, which only changes the letter case of that directory's name.
	From wire.Path `json:"from,omitempty"`
}

// A conflictError lists the paths that keep a plan from being made.
type conflictError struct{ lines []string }

func (e conflictError) Error() string {
	lines := e.lines
	if len(lines) > listedConflicts {
		lines = append(slices.Clone(lines[:listedConflicts]), fmt.Sprintf("and %d more", len(lines)-listedConflicts))
	}
	return "because of a conflict:\n  " + strings.Join(lines, "\n  ")
}

// plan returns the steps that apply the changes to the project as it is now.
func (l Layer) plan(tree project, changes []Change) ([]step, error) {
	steps, err := l.steps(tree, changes)
	if _, isConflict := errors.AsType[conflictError](err); isConflict {
		return nil, fmt.Errorf("nothing was applied, %w\n"+
			"Apply the other paths by name, and redo these by hand or in a new session", err)
	}
	if err != nil {
		return nil, fmt.Errorf("nothing was applied: %w", err)
	}
	return steps, nil
}

// steps puts the removals first, so that they make room.
func (l Layer) steps(tree project, changes []Change) ([]step, error) {
	files := filesOf(changes)
	removed := removedPaths(files)
	var removals, writes []step
	var conflicts []string
	for _, f := range files {
		s, conflict, err := l.planFile(tree, f, removed)
		switch {
		case err != nil:
			return nil, err
		case conflict != "":
			conflicts = append(conflicts, patch.Quote(string(f.Path))+": "+conflict)
		case s.Before == s.After:
			continue // the project has it already
		case s.After.Mode == patch.Absent:
			removals = append(removals, s)
		default:
			writes = append(writes, s)
		}
	}
	conflicts = append(conflicts, tree.clashes(writes)...)
	if len(conflicts) > 0 {
		return nil, conflictError{conflicts}
	}
	carryPermissions(changes, removals, writes)
	return slices.Concat(removals, tree.respellings(writes, removed), writes), nil
}

func filesOf(changes []Change) (files []File) {
	for _, change := range changes {
		files = append(files, change.files...)
	}
	return files
}

// carryPermissions gives a moved file, and the directories that are made for it, the permissions of their originals.
func carryPermissions(changes []Change, removals, writes []step) {
	byPath := map[wire.Path]step{}
	byContent := map[string]step{}
	for _, s := range removals {
		byPath[s.Path] = s
		byContent[s.Before.Hash] = s
	}
	sources := map[wire.Path]wire.Path{}
	for _, change := range changes {
		sources[change.Path] = change.From
	}
	for i := range writes {
		s := &writes[i]
		if source, renamed := byPath[sources[s.Path]]; renamed {
			s.Perm = source.Perm
			s.Dirs = source.Dirs
		} else if source, moved := byContent[s.After.Hash]; moved && s.Perm != 0 && source.Perm != 0 {
			s.Perm &= source.Perm | 0o700 // it was moved over another file
		}
	}
}

// planFile returns the step for one file, or says what conflicts with it.
func (l Layer) planFile(tree project, f File, removed removals) (s step, conflict string, err error) {
	file := string(f.Path)
	info, _, err := tree.look(file)
	if err != nil {
		return s, "", err
	}
	s = step{Path: f.Path, After: f.Ours, Perm: f.Perm, Dirs: tree.permissionsAbove(file)}
	if f.Base.Mode == patch.Absent && !f.Conflict && tree.removedAlias(file, removed) != "" {
		return s, "", nil
	}
	s.Before, err = tree.keep(l, file, info)
	switch {
	case errors.Is(err, errNotReviewable):
		return s, err.Error(), nil
	case err != nil:
		return s, "", err
	case s.Before == s.After:
		return s, "", nil
	case f.Conflict:
		return s, l.conflictNote(f), nil
	}
	if obstacle, err := tree.obstacle(file, removed); obstacle != "" || err != nil {
		return s, obstacle, err
	}
	if s.Before.Mode.IsFile() {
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
		return s, "it changed in the project, and would be deleted, moved or replaced", nil
	}
	s.After, conflict, err = l.merge(f.Base, f.Ours, s.Before)
	return s, conflict, err
}

// obstacle says what keeps any file from standing at a path once the removals are done, or returns "".
func (p project) obstacle(file string, removed removals) (string, error) {
	info, blocker, err := p.look(file)
	switch {
	case err != nil:
		return "", err
	case blocker != "" && !removed.paths[blocker]:
		return patch.Quote(blocker) + " is not a directory in the project", nil
	case info == nil || !info.IsDir():
		return "", nil
	}
	inside, err := p.filesUnder(file)
	if slices.ContainsFunc(inside, func(file string) bool { return !removed.paths[file] }) {
		return "the project has a directory there, with files that stay", nil
	}
	return "", err
}

// merge joins the delegate's change and the user's, to both the mode and the content.
func (l Layer) merge(base, ours, theirs Version) (merged Version, conflict string, err error) {
	merged = ours
	if ours.Mode == base.Mode {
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
