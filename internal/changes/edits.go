package changes

import (
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/wire"
)

// MaxEdit bounds a version whose content an Edit holds.
const MaxEdit = 4 << 20

// An Edit is both versions of one changed path. A rename is two edits.
type Edit struct {
	Path          string
	Before, After patch.File
	// Opaque is set if the contents are not known, and only the modes are.
	Opaque bool
}

// Edits returns what an apply would change, and the revision of that.
// Given the name of a sandbox in mode read-write, it returns what that has written, apart from ignored files.
func (l Layer) Edits(sandbox string) (edits []Edit, revision string, err error) {
	err = l.viewOwn(func(state *State) error {
		revision = state.Revision
		review, err := l.reviewer(state).choose(nil)
		if sandbox != "" {
			review = writtenBy(state, sandbox)
		}
		for _, f := range filesOf(slices.DeleteFunc(review.Files, func(change Change) bool { return change.ignored })) {
			edit, errEdit := l.Objects().edit(f)
			edits = append(edits, edit)
			err = errors.Join(err, errEdit)
		}
		return err
	})
	return edits, revision, err
}

// EditsOf returns the pending changes at the paths that are wanted, whether or not an apply would withhold them.
func (l Layer) EditsOf(wanted func(file string) bool) (edits []Edit, err error) {
	if !l.Exists() {
		return nil, nil
	}
	err = l.View(func(state *State) error {
		for _, f := range state.Files {
			if !f.Pending() || !wanted(string(f.Path)) {
				continue
			}
			edit, err := l.Objects().edit(f)
			if err != nil {
				return err
			}
			edits = append(edits, edit)
		}
		return nil
	})
	return edits, err
}

func (o Objects) edit(f File) (edit Edit, err error) {
	edit = Edit{
		Path:   string(f.Path),
		Before: patch.File{Path: string(f.Path), Mode: f.Base.Mode},
		After:  patch.File{Path: string(f.Path), Mode: f.Ours.Mode},
		Opaque: f.Conflict || o.size(f.Base) > MaxEdit || o.size(f.Ours) > MaxEdit,
	}
	if !edit.Opaque {
		edit.Before.Content, edit.After.Content, err = o.contents(f.Base, f.Ours)
	}
	return edit, err
}

// MarkChecks notes the changed files that the verify command runs or reads.
func (l Layer) MarkChecks(files []wire.Path) error {
	return l.View(func(state *State) error {
		if slices.Equal(state.Checks, files) {
			return nil
		}
		state.Checks = files
		return l.save(state)
	})
}
