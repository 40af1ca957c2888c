package changes

import (
	"errors"
	"io/fs"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

// NewView says what a container that is about to start has besides the record.
type NewView struct {
	// Hides reports whether the project has a hidden file at a path.
	Hides func(file wire.Path) bool
	// Keeps reports whether the container gets a file of the delegate's that is not for review.
	Keeps func(file wire.Path) bool
}

// Renew brings a record up to the project as it is now, so that a new view is the project plus the unapplied changes.
// It forgets what was applied, and merges the user's later edits into the rest. It returns the paths at which
// that fails: there the view has the delegate's version, unless the entry is Blocked.
func (l Layer) Renew(state *State, view NewView) (conflicts []wire.Path, err error) {
	tree, err := openProject(state)
	if err != nil {
		return nil, err
	}
	defer tree.Close()
	var kept []File
	for _, f := range state.Files {
		if staysInRecord(f, view) {
			f.Problem = ""
			if view.Hides(f.Path) && f.Ours.Mode != patch.Absent && !f.Private {
				f.Problem = Hidden
			}
			kept = append(kept, f)
		}
	}
	removed := removedPaths(kept)
	cached := l.reviewer(state).findCaches()
	state.Files = nil
	for _, f := range kept {
		fits := true
		// A hidden file must not be merged: its content would be in the view.
		if !f.Private && !view.Hides(f.Path) {
			f, fits, err = planner{l.Objects(), tree}.rebase(f, removed)
			if err != nil {
				return nil, err
			}
		}
		if !fits && cached[f.Path] != "" {
			continue // the user's own cache is there now
		}
		if !fits {
			conflicts = append(conflicts, f.Path)
		}
		if f.Private || f.Pending() {
			state.Files = append(state.Files, f)
		}
	}
	state.Covered = nil
	return conflicts, nil
}

func staysInRecord(f File, view NewView) bool {
	switch {
	case f.Rejected:
		return false
	case f.Private:
		return f.Problem == "" && view.Keeps(f.Path)
	case f.Problem != "" && f.Ours.Mode == patch.Absent:
		return false // if the view still has the file, it is recorded anew
	case f.MovedTo != "":
		return view.Keeps(f.MovedTo) // else the file is back where it was
	}
	return f.Pending()
}

// rebase makes the project's present file an entry's base, and merges the user's edits into the delegate's version.
func (p planner) rebase(f File, removed removals) (_ File, fits bool, _ error) {
	f.InProject = false
	f.Blocked = false
	planned, conflict, err := p.planFile(f, removed)
	if errors.Is(err, fs.ErrPermission) {
		return f, false, nil
	}
	if err != nil {
		return f, false, err
	}
	if conflict != "" {
		obstacle, err := p.tree.obstacle(string(f.Path), removed)
		f.Blocked = obstacle != "" && f.Ours.Mode != patch.Absent
		return f, false, err
	}
	if planned.Before == f.Ours {
		f.InProject = true
		return f, true, nil
	}
	f.Base = planned.Before
	f.Ours = planned.After
	return f, true, nil
}
