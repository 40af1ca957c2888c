package changes

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/wire"
)

// Touch is a path that may differ in the sandbox, and what stands there.
type Touch struct {
	Path    wire.Path
	Ours    Version
	Problem string
	Private bool
	// Unseen is set if the layer hid the project's file from the delegate.
	Unseen bool
}

// Record replaces the layer's files with those that observe returns. For a path that is new, it takes the
// base from the project, whose listing was origin when the container started; nil is a listing that was lost.
//
// It must follow each call that can write: the sooner a base is taken, the fewer of the user's edits precede it.
func (l Layer) Record(origin *mask.Listing, observe func(*State) ([]Touch, error)) error {
	return l.View(func(state *State) error {
		before := state.digest()
		touches, err := observe(state)
		if err != nil {
			return err
		}
		tree, err := openProject(state)
		if err != nil {
			return err
		}
		defer tree.Close()
		known := map[wire.Path]File{}
		for _, f := range state.Files {
			known[f.Path] = f
		}
		state.Files = nil
		for _, touch := range touches {
			f, found := known[touch.Path]
			found = found && !f.Private && f.Problem != hidden
			f.Applied = f.Applied && f.Ours == touch.Ours
			f.Path, f.Ours, f.Problem, f.Private = touch.Path, touch.Ours, touch.Problem, touch.Private
			if !found && !f.Private && f.Problem != hidden {
				if f.Base, f.Conflict, err = l.base(tree, state, origin, touch); err != nil {
					return err
				}
			}
			state.Files = append(state.Files, f)
		}
		slices.SortFunc(state.Files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
		if after := state.digest(); after != before {
			state.Revision = fmt.Sprintf("%.6x", sha256.Sum256([]byte(state.Revision+after)))
		}
		if err := l.save(state); err != nil {
			return err
		}
		l.sweep(state)
		return nil
	})
}

const hidden = "the project has a hidden file at this path"

// Hidden returns the touch of a path at which the project has a secret, which must not become a base.
func Hidden(file wire.Path) Touch { return Touch{Path: file, Problem: hidden} }

func (s *State) digest() string {
	sum := sha256.New()
	for _, f := range s.Files {
		if f.Pending() {
			fmt.Fprintf(sum, "%q%v%v%v%q", f.Path, f.Base, f.Ours, f.Conflict, f.Problem)
		}
	}
	return string(sum.Sum(nil))
}

// base returns the version that the delegate started from. The sandbox's view of the project is neither
// live nor a snapshot, so if the user has changed the path since the start, nobody knows which it saw.
func (l Layer) base(tree project, state *State, origin *mask.Listing, touch Touch) (_ Version, conflict bool, _ error) {
	file := string(touch.Path)
	info, _, err := tree.look(file)
	if err != nil {
		return Version{}, true, nil //nolint:nilerr // What cannot be looked at cannot be merged.
	}
	current, err := tree.keep(l, file, info)
	switch {
	case errors.Is(err, errNotReviewable), errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		return Version{}, true, nil
	case err != nil:
		return Version{}, false, err
	case current == touch.Ours && touch.Problem == "":
		return current, false, nil
	case touch.Unseen:
		return Version{}, false, nil
	}
	// This look comes after the read, so that an edit during it shows.
	if !tree.unchanged(file, state, origin) {
		return Version{}, true, nil
	}
	return current, false, nil
}

func (p project) unchanged(file string, state *State, origin *mask.Listing) bool {
	info, _, err := p.look(file)
	present := info != nil && !info.IsDir()
	switch {
	case err != nil, present && fsinfo.Changed(info).After(state.Since):
		return false
	case origin != nil && !present:
		return !origin.HasFile(file)
	case origin != nil:
		// A directory that is moved into place brings old files to new paths.
		parent, err := p.Lstat(filepath.FromSlash(path.Dir(file)))
		return err == nil && origin.HasFile(file) && origin.Inode(path.Dir(file)) == fsinfo.Inode(parent)
	case present:
		return true
	}
	// With no listing, only an untouched directory shows that the user did not delete the file.
	for dir := path.Dir(file); ; dir = path.Dir(dir) {
		if parent, _, _ := p.look(dir); parent != nil || dir == "." {
			return parent != nil && !fsinfo.Changed(parent).After(state.Since)
		}
	}
}
