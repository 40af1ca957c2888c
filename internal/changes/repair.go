package changes

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// A repair is what a layer must remember while its delegate fits its changes to others that have landed first.
type repair struct {
	// Earlier and Revision are the changes as they were before.
	Earlier  []File `json:"earlier"`
	Revision string `json:"revision"`
	// Borrowed has the changes of others that the project's files lack, since they went to a branch.
	// They are among the layer's entries meanwhile, so that each container has them. A review and a verdict leave them out.
	Borrowed []File `json:"borrowed,omitempty"`
}

// BeginRepair merges the changes into the project as it is now, with some borrowed changes of others.
// Where that fails it keeps both sides between markers, and returns the path. Hides says which files a delegate may not read.
// EndRepair must follow once the delegate has ended.
func (l Layer) BeginRepair(borrowed []Offered, hides func(file string) bool) (marked []wire.Path, err error) {
	err = l.Update(func(state *State) error {
		review, err := l.reviewer(state).choose(nil)
		if err != nil {
			return err
		}
		tree, err := openProject(state)
		if err != nil {
			return err
		}
		defer tree.Close()
		r := repairer{planner: planner{l.Objects(), tree}, hides: hides, files: state.byPath(), under: map[wire.Path]File{}}
		for _, other := range borrowed {
			if err := r.borrow(other); err != nil {
				return err
			}
		}
		for _, f := range filesOf(review.Files) {
			isMarked, err := r.mergeOwn(f)
			if err != nil {
				return err
			}
			if isMarked {
				marked = append(marked, f.Path)
			}
		}
		state.Repair = &repair{Earlier: state.Files, Revision: state.Revision, Borrowed: slices.Collect(maps.Values(r.under))}
		state.revise(r.files)
		return nil
	})
	return marked, err
}

// A repairer works out the entries with which a repair starts.
type repairer struct {
	planner
	hides func(file string) bool
	// files has all entries, and under the borrowed ones as they are without the layer's own changes.
	files, under map[wire.Path]File
}

// inProject stores and reads the project's file.
func (r repairer) inProject(name wire.Path) (Version, patch.File, error) {
	if r.hides(string(name)) {
		return Version{}, patch.File{}, fmt.Errorf("%s is hidden from the delegate", patch.Quote(string(name)))
	}
	info, _, err := r.tree.look(string(name))
	if err != nil {
		return Version{}, patch.File{}, err
	}
	version, errKeep := r.tree.keep(r.Objects, string(name), info)
	file, errRead := r.file(name, version)
	return version, file, cmp.Or(errKeep, errRead)
}

// borrow adds another session's change. Where the user's uncommitted edits do not fit that, it does without them.
func (r repairer) borrow(other Offered) error {
	name := wire.Path(other.Ours.Path)
	base, current, err := r.inProject(name)
	if err != nil {
		return err
	}
	joined, _ := patch.Join(other.Base, other.Ours, current)
	f := File{Path: name, Base: base}
	f.Ours, err = r.storeFile(joined)
	r.under[name] = f
	r.files[name] = f
	return err
}

// mergeOwn makes the project's file an entry's base, and merges all that has landed into the delegate's version.
func (r repairer) mergeOwn(f File) (isMarked bool, _ error) {
	current, theirs, err := r.inProject(f.Path)
	if borrowed, isBorrowed := r.under[f.Path]; isBorrowed && err == nil {
		theirs, err = r.file(f.Path, borrowed.Ours)
	}
	base, errBase := r.file(f.Path, f.Base)
	ours, errOurs := r.file(f.Path, f.Ours)
	if err := errors.Join(err, errBase, errOurs); err != nil {
		return false, err
	}
	joined, conflict := patch.Join(base, ours, theirs)
	if conflict != "" || f.Conflict && !ours.Equal(theirs) {
		for _, side := range []patch.File{base, ours, theirs} {
			if side.Mode == patch.Symlink || patch.Binary(side.Content) {
				return false, fmt.Errorf("%s is not text, so a delegate cannot merge it", patch.Quote(string(f.Path)))
			}
		}
		// A file that one side has deleted is in conflict as a whole.
		if ours.Mode == patch.Absent || theirs.Mode == patch.Absent {
			joined.Content = patch.Marked(ours.Content, theirs.Content)
		} else {
			joined.Content, _ = patch.MergeWithMarkers(base.Content, ours.Content, theirs.Content)
		}
		joined.Mode = cmp.Or(ours.Mode, theirs.Mode)
		isMarked = true
	}
	merged := File{Path: f.Path, Base: current, Perm: f.Perm}
	merged.Ours, err = r.storeFile(joined)
	r.files[f.Path] = merged
	return isMarked, err
}

// InRepair reports whether a repair has begun, and has not ended.
func (l Layer) InRepair() (isBegun bool) {
	_ = l.View(func(state *State) error { // what cannot be read cannot be repaired
		isBegun = state.Repair != nil
		return nil
	})
	return isBegun
}

// EndRepair takes the borrowed changes out again. If the delegate has left a conflict's markers in a file, it puts
// the changes back as they were before the repair, and names that file. It does nothing unless a repair has begun.
func (l Layer) EndRepair() (unresolved wire.Path, err error) {
	err = l.View(func(state *State) error {
		begun := state.Repair
		if begun == nil {
			return nil
		}
		state.Repair = nil
		for _, f := range state.Files {
			before, after, err := l.Objects().contents(f.Base, f.Ours)
			if err == nil && f.Pending() && patch.Markers(after) > patch.Markers(before) {
				unresolved = f.Path
				state.Files = slices.DeleteFunc(begun.Earlier, func(f File) bool { return f.Private })
				state.Revision = begun.Revision
				return l.save(state)
			}
		}
		if len(begun.Borrowed) > 0 {
			state.revise(withoutBorrowed(state.byPath(), begun.Borrowed))
		}
		return l.save(state)
	})
	return unresolved, err
}

// Borrowed returns the files that a repair has borrowed, as they are without the layer's own changes.
func (l Layer) Borrowed() (files []patch.File, err error) {
	err = l.View(func(state *State) error {
		for _, f := range cmp.Or(state.Repair, &repair{}).Borrowed {
			file, err := l.Objects().file(f.Path, f.Ours)
			if err != nil {
				return err
			}
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

// viewOwn is View without the changes that a repair has borrowed. The record must not be saved.
func (l Layer) viewOwn(read func(*State) error) error {
	return l.View(func(state *State) error {
		if state.Repair != nil {
			state.setFiles(withoutBorrowed(state.byPath(), state.Repair.Borrowed))
		}
		return read(state)
	})
}

// withoutBorrowed makes each borrowed version the base of its entry, so that only the delegate's own edits are left.
func withoutBorrowed(files map[wire.Path]File, borrowed []File) map[wire.Path]File {
	for _, other := range borrowed {
		f, isKnown := files[other.Path]
		if !isKnown {
			f = File{Path: other.Path, Ours: other.Base} // the delegate has taken that change out
		}
		f.Base = other.Ours
		f.InProject = false
		files[f.Path] = f
		if !f.Pending() {
			delete(files, f.Path)
		}
	}
	return files
}

// revise replaces the entries, and gives them a new revision. Those that differ must be reviewed again.
func (s *State) revise(files map[wire.Path]File) {
	earlier := s.byPath()
	for name, f := range files {
		if f.forReview() != earlier[name].forReview() {
			f.Unreviewed = s.Shown != ""
		} else {
			f.Unreviewed = earlier[name].Unreviewed
		}
		files[name] = f
	}
	s.setFiles(files)
	s.Revision = fmt.Sprintf("%.6x", sha256.Sum256(append([]byte(s.Revision), jsonx.Raw(s.Files)...)))
}
