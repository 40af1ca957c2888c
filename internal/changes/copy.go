package changes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// The parts of a layer besides its record, which a sandbox makes.
const (
	// GitLayer is a layer inside the layer, for a linked worktree's git directory.
	GitLayer = "git"
	// UpperDir is an overlay's upper directory.
	UpperDir = "upper"
	// OriginFile holds the project's listing from when the latest view was made.
	OriginFile = "origin"
)

// CopyTo makes another layer hold just what this one's record does. No sandbox may have either.
// The record changes in one step, so a crash leaves the other layer with its own changes or with these.
// What only an overlay has, such as ignored output, is not copied.
func (l Layer) CopyTo(other Layer) error {
	if err := l.copyRecord(other); err != nil {
		return err
	}
	git := At(l.env, l.path(GitLayer))
	if !git.Exists() {
		return RemoveAll(other.path(GitLayer))
	}
	return git.copyRecord(At(l.env, other.path(GitLayer)))
}

func (l Layer) copyRecord(other Layer) error {
	return l.View(func(state *State) error {
		if err := other.Create(string(state.Project)); err != nil {
			return err
		}
		release, err := other.Claim()
		if err != nil {
			return err
		}
		defer release()
		return other.View(func(replaced *State) error {
			if err := errors.Join(state.succeed(replaced), l.linkContent(other)); err != nil {
				return err
			}
			// The next sandbox removes it.
			err := os.Rename(other.path(UpperDir), other.path("old-"+NewName()))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
			return other.save(state)
		})
	})
}

// succeed makes a record fit to replace another: what was applied can still be undone, and a review of that is none of this.
func (s *State) succeed(replaced *State) error {
	if len(replaced.Applying) > 0 {
		return errors.New("an apply of the staged changes was interrupted; apply them again")
	}
	if len(replaced.Applies) > len(s.Applies) {
		s.Applies = replaced.Applies
	}
	if replaced.Shown != "" && replaced.Shown != s.Shown {
		s.Shown = replaced.Shown
		for i := range s.Files {
			s.Files[i].Unreviewed = true
		}
	}
	s.Log = replaced.Log // which the save ends
	s.Unsettled = false
	return nil
}

// linkContent gives another layer every version that this one has, and its listing.
func (l Layer) linkContent(other Layer) error {
	objects, err := os.ReadDir(l.path("objects"))
	if err != nil {
		return err
	}
	for _, object := range objects {
		v := Version{Hash: object.Name()}
		if err := l.link(v, other.ObjectPath(v)); err != nil {
			return err
		}
	}
	listing, err := os.ReadFile(l.path(OriginFile))
	if errors.Is(err, fs.ErrNotExist) {
		return os.RemoveAll(other.path(OriginFile))
	}
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(other.Dir, OriginFile), listing, 0o600)
}
