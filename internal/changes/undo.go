package changes

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

// errNothingToUndo refuses an undo without an apply.
var errNothingToUndo = errors.New("there is nothing to undo: the session has no apply that has not been undone")

// Undo takes the last apply back, merged with the edits made since: all or nothing.
// Its changes are then staged again, and their paths are returned.
func (l Layer) Undo() (undone []wire.Path, err error) {
	err = l.transact(false, undoing(&undone))
	return undone, err
}

// undoing returns the transaction of an undo, which fills in the paths.
func undoing(undone *[]wire.Path) transaction {
	return func(state *State, p planner) ([]step, func(), error) {
		if len(state.Applies) == 0 {
			return nil, nil, errNothingToUndo
		}
		last := state.lastApply()
		steps, err := p.planUndo(last)
		if _, isConflict := errors.AsType[conflictError](err); isConflict {
			const remedy = "Take your later edits out of these files, or copy back what you need."
			return nil, nil, fmt.Errorf("nothing was undone, %w\n%s%s", err, remedy, p.originals(last))
		}
		after := *state
		if err == nil {
			err = p.takeBack(&after)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("nothing was undone: %w", err)
		}
		commit := func() {
			state.Files = after.Files
			state.Applies = after.Applies
			state.Git = after.Git
			*undone = pathsOf(last.Files)
		}
		return steps, commit, nil
	}
}

// takeBack makes a record as it would be without its last apply.
func (o Objects) takeBack(state *State) error {
	files := state.byPath()
	if err := o.restage(files, state.lastApply()); err != nil {
		return err
	}
	state.setFiles(files)
	if state.lastApply().Sandbox != "" {
		state.reject(nil) // or else the next call of a follow-up would write all that again
	}
	state.Applies = state.Applies[:len(state.Applies)-1]
	state.Git = ""
	return nil
}

// planUndo plans the reverse of each step as a change of its own, so that it merges as any other does.
func (p planner) planUndo(past pastApply) ([]step, error) {
	var reverse []Change
	forward := map[wire.Path]step{}
	for _, s := range past.Steps {
		if s.From == "" {
			back := File{Path: s.Path, Base: s.After, Ours: s.Before}
			reverse = append(reverse, Change{Path: s.Path, files: []File{back}})
			forward[s.Path] = s
		}
	}
	steps, err := p.steps(reverse)
	for i, s := range steps {
		if s.From == "" && s.Before.Mode == patch.Absent {
			steps[i].Perm = forward[s.Path].Perm
			steps[i].Dirs = forward[s.Path].Dirs
		}
	}
	return steps, err
}

// originals says where the versions are kept that an apply replaced.
func (o Objects) originals(past pastApply) (lines string) {
	replaced := slices.DeleteFunc(slices.Clone(past.Steps), func(s step) bool { return s.Before.Mode == patch.Absent })
	for _, s := range replaced[:min(len(replaced), listedConflicts)] {
		lines += "\n  " + o.Path(s.Before) + " was " + patch.Quote(string(s.Path))
	}
	return lines
}

// restage puts an apply's changes back among the files. What a follow-up has made of one since is kept.
func (o Objects) restage(files map[wire.Path]File, past pastApply) error {
	for _, staged := range past.Files {
		later := files[staged.Path]
		if !later.Pending() {
			files[staged.Path] = staged
			continue
		}
		if later.Conflict || later.Problem != "" {
			continue
		}
		// The follow-up began from the applied version and the user's edits to it. Those stay out of the diff.
		base := staged.Base
		mergeable := later.Base.Mode.IsFile() && staged.Base.Mode.IsFile() && staged.Ours.Mode.IsFile()
		if later.Base != staged.Ours && mergeable {
			merged, conflict, err := o.merge(staged.Ours, staged.Base, later.Base)
			if err != nil {
				return err
			}
			if conflict == "" {
				base = merged
			}
		}
		later.Base = base
		later.InProject = false
		later.ShownAs = ""
		files[staged.Path] = later
	}
	return nil
}
