package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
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

// A conflictError holds the paths that keep a plan from being made, with the reasons.
type conflictError map[wire.Path]string

func (e conflictError) Error() string { return "because of a conflict:" + ListConflicts(e) }

// ListConflicts returns the first paths with their reasons, each on a new and indented line.
func ListConflicts(reasons map[wire.Path]string) string {
	var lines []string
	for _, file := range slices.Sorted(maps.Keys(reasons)) {
		lines = append(lines, patch.Quote(string(file))+": "+reasons[file])
	}
	if len(lines) > listedConflicts {
		lines = append(lines[:listedConflicts], fmt.Sprintf("and %d more", len(lines)-listedConflicts))
	}
	return "\n  " + strings.Join(lines, "\n  ")
}

// A planner works out the steps that bring changes into the project as it is now.
type planner struct {
	Objects
	tree project
}

// plan returns the steps that apply the changes to the project as it is now.
func (p planner) plan(changes []Change) ([]step, error) {
	steps, err := p.steps(changes)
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
func (p planner) steps(changes []Change) ([]step, error) {
	files := filesOf(changes)
	removed := removedPaths(files)
	var removals, writes []step
	conflicts := conflictError{}
	for _, f := range files {
		s, conflict, err := p.planFile(f, removed)
		switch {
		case err != nil:
			return nil, err
		case conflict != "":
			conflicts[f.Path] = conflict
		case s.Before == s.After:
			continue // the project has it already
		case s.After.Mode == patch.Absent:
			removals = append(removals, s)
		default:
			writes = append(writes, s)
		}
	}
	p.tree.findClashes(writes, conflicts)
	if len(conflicts) > 0 {
		return nil, conflicts
	}
	carryPermissions(changes, removals, writes)
	return slices.Concat(removals, p.tree.respellings(writes, removed), writes), nil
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
func (p planner) planFile(f File, removed removals) (s step, conflict string, err error) {
	file := string(f.Path)
	info, _, err := p.tree.look(file)
	if err != nil {
		return s, "", err
	}
	s = step{Path: f.Path, After: f.Ours, Perm: f.Perm, Dirs: p.tree.permissionsAbove(file)}
	if f.Base.Mode == patch.Absent && !f.Conflict && p.tree.removedAlias(file, removed) != "" {
		return s, "", nil
	}
	s.Before, err = p.tree.keep(p.Objects, file, info)
	switch {
	case errors.Is(err, errNotReviewable):
		return s, err.Error(), nil
	case err != nil:
		return s, "", err
	case s.Before == s.After:
		return s, "", nil
	case f.Conflict:
		return s, p.conflictNote(f), nil
	}
	if obstacle, err := p.tree.obstacle(file, removed); obstacle != "" || err != nil {
		return s, obstacle, err
	}
	if s.Before.Mode.IsFile() {
		s.Perm = info.Mode().Perm()
	}
	if s.Before == f.Base {
		return s, "", nil
	}
	s.After, conflict, err = p.merge(f.Base, f.Ours, s.Before)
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
