package changes

import (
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
func (l Layer) Edits() (edits []Edit, revision string, err error) {
	err = l.View(func(state *State) error {
		review, err := l.choose(state, nil)
		if err != nil {
			return err
		}
		revision = review.Revision
		for _, f := range filesOf(review.Files) {
			edit, err := l.edit(f)
			if err != nil {
				return err
			}
			edits = append(edits, edit)
		}
		return nil
	})
	return edits, revision, err
}

func (l Layer) edit(f File) (edit Edit, err error) {
	edit = Edit{
		Path:   string(f.Path),
		Before: patch.File{Path: string(f.Path), Mode: f.Base.Mode},
		After:  patch.File{Path: string(f.Path), Mode: f.Ours.Mode},
		Opaque: f.Conflict || l.size(f.Base) > MaxEdit || l.size(f.Ours) > MaxEdit,
	}
	if !edit.Opaque {
		edit.Before.Content, edit.After.Content, err = l.contents(f.Base, f.Ours)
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
