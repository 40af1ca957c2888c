package changes

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
)

// Mode read-write stages changes as mode staged does, and applies them after every call.

// Written is what one WriteThrough did.
type Written struct {
	Paths []wire.Path
	// Rejected lists the changes that could not be written, unless an earlier call has named them.
	Rejected []Withheld
	// Diverged is set if the project now differs from the sandbox, because the user has changed one of the files too.
	Diverged bool
}

// WriteThrough applies each change that can be applied, while the named sandbox still has the layer.
func (l Layer) WriteThrough(sandbox string) (written Written, err error) {
	err = l.transact(true, func(state *State, p planner) ([]step, func(), error) {
		r := l.reviewer(state)
		r.writesThrough = true
		r.conflicts = state.heldBack()
		held := len(r.conflicts)
		review, steps, err := planAllThatFit(r, p)
		if err != nil {
			return nil, nil, err
		}
		keepPermissions(state.lastApply(), sandbox, steps)
		commit := func() {
			files := filesOf(review.Files)
			written.Paths = pathsOf(files)
			written.Diverged = len(r.conflicts) > held || anyMerged(files, steps)
			state.markApplied(pastApply{Steps: steps, Files: files, Sandbox: sandbox})
			p.joinLastTwo(state, sandbox)
			written.Rejected = state.reject(review.Withheld)
		}
		return steps, commit, nil
	})
	return written, err
}

// heldBack returns the changes that are not to be written now, with the reasons. One that was rejected stays so until its file
// changes again. No file is deleted by the call that made one whose content is unknown, since that may be an archive of it.
func (s *State) heldBack() map[wire.Path]string {
	unknown := slices.IndexFunc(s.Files, func(f File) bool {
		return f.Pending() && !f.Rejected && f.Problem != "" && f.Ours.Mode == patch.Absent
	})
	held := map[wire.Path]string{}
	for _, f := range s.Files {
		if f.Rejected {
			held[f.Path] = "it was rejected earlier"
		} else if unknown >= 0 && f.deleted() {
			unwritten := patch.Quote(string(s.Files[unknown].Path))
			held[f.Path] = "its content may be in " + unwritten + ", which is not written, so it stays"
		}
	}
	return held
}

// keepPermissions gives a file that comes back the permissions that it had before the same sandbox removed it.
func keepPermissions(earlier pastApply, sandbox string, steps []step) {
	removed := map[wire.Path]step{}
	for _, s := range earlier.Steps {
		if earlier.Sandbox == sandbox && s.After.Mode == patch.Absent {
			removed[s.Path] = s
		}
	}
	for i, s := range steps {
		if before, found := removed[s.Path]; found && s.Before.Mode == patch.Absent {
			steps[i].Perm = before.Perm
			steps[i].Dirs = before.Dirs
		}
	}
}

// planAllThatFit withholds the changes that conflict with the project, and plans the rest.
func planAllThatFit(r reviewer, p planner) (Review, []step, error) {
	for {
		review, err := r.choose(nil)
		if err != nil {
			return review, nil, err
		}
		steps, err := p.steps(review.Files)
		conflicts, isConflict := errors.AsType[conflictError](err)
		if !isConflict {
			return review, steps, err
		}
		maps.Copy(r.conflicts, conflicts)
	}
}

// anyMerged reports whether a step writes something else than the sandbox has.
func anyMerged(files []File, steps []step) bool {
	ours := map[wire.Path]Version{}
	for _, f := range files {
		ours[f.Path] = f.Ours
	}
	return slices.ContainsFunc(steps, func(s step) bool { return s.After != ours[s.Path] })
}

// reject marks the changes that are still pending, and returns the reasons for those that were not marked before.
func (s *State) reject(withheld []Withheld) []Withheld {
	isNew := map[wire.Path]bool{}
	for i, f := range s.Files {
		isNew[f.Path] = f.Pending() && !f.Rejected
		s.Files[i].Rejected = f.Pending()
	}
	return slices.DeleteFunc(withheld, func(w Withheld) bool { return !isNew[w.Path] })
}

// joinLastTwo makes one apply of the last two, if the sandbox made both. They stay apart if the user has edited a file
// between them, and that edit cannot be told from the delegate's.
func (o Objects) joinLastTwo(state *State, sandbox string) {
	count := len(state.Applies)
	if count < 2 || state.Applies[count-2].Sandbox != sandbox || state.lastApply().Sandbox != sandbox {
		return
	}
	joined := state.lastApply()
	steps := map[wire.Path]step{}
	for _, s := range slices.Concat(state.Applies[count-2].Steps, joined.Steps) {
		if first, found := steps[s.Path]; found {
			before, fits := o.withUserEdits(first, s.Before)
			if !fits {
				return
			}
			first.Before = before
			first.After = s.After
			s = first
		}
		steps[s.Path] = s
	}
	joined.Steps = nil
	joined.Files = nil
	for _, file := range slices.Sorted(maps.Keys(steps)) {
		if s := steps[file]; s.Before != s.After {
			joined.Steps = append(joined.Steps, s)
			joined.Files = append(joined.Files, File{Path: file, Base: s.Before, Ours: s.After, Perm: s.Perm})
		}
	}
	state.Applies = state.Applies[:count-2]
	if len(joined.Steps) > 0 {
		state.Applies = append(state.Applies, joined)
	}
}

// withUserEdits returns what a file would be without an earlier step, given what it is now.
func (o Objects) withUserEdits(earlier step, now Version) (_ Version, fits bool) {
	if now == earlier.After {
		return earlier.Before, true
	}
	if !earlier.Before.Mode.IsFile() || !earlier.After.Mode.IsFile() || !now.Mode.IsFile() {
		return now, false
	}
	merged, conflict, err := o.merge(earlier.After, earlier.Before, now)
	return merged, conflict == "" && err == nil
}

// WrittenBy returns all that a sandbox has written to the project. Withheld has what it could not write.
// Of the files that the project ignores, Files has only those that were deleted. Ignored counts the others,
// and LeftOut names those that were overwritten.
func (l Layer) WrittenBy(sandbox string) (review Review, err error) {
	err = l.View(func(state *State) error {
		review, err = l.reviewer(state).choose(nil)
		for _, f := range filesOf(review.Files) {
			review.Withheld = append(review.Withheld, Withheld{f.Path, "it is not in the project"})
		}
		written := writtenBy(state, sandbox)
		review.Files = written.Files
		review.LeftOut = written.LeftOut
		review.Ignored = written.Ignored
		return err
	})
	return review, err
}

func writtenBy(state *State, sandbox string) (review Review) {
	ignores := repo.NewIgnores(string(state.Project), nil)
	for _, f := range netChanges(state.Applies, sandbox) {
		change := Change{Path: f.Path, Status: statusOf(f), files: []File{f}, ignored: ignores.Ignored(string(f.Path), false)}
		if !change.ignored || change.Status == Deleted {
			review.Files = append(review.Files, change)
			continue
		}
		review.Ignored++
		if f.Base.Mode != patch.Absent {
			review.LeftOut = append(review.LeftOut, f.Path)
		}
	}
	return review
}

// netChanges returns the first and the last version of each file that a sandbox's applies have changed, sorted by path.
func netChanges(applies []pastApply, sandbox string) (files []File) {
	net := map[wire.Path]File{}
	for _, past := range applies {
		for _, s := range past.Steps {
			if past.Sandbox != sandbox {
				break
			}
			f, found := net[s.Path]
			if !found {
				f = File{Path: s.Path, Base: s.Before}
			}
			f.Ours = s.After
			net[s.Path] = f
		}
	}
	files = slices.DeleteFunc(slices.Collect(maps.Values(net)), func(f File) bool { return !f.Pending() })
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return files
}
