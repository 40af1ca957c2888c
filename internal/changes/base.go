package changes

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
)

// base returns the version that the delegate started from. An overlay's view of the project is neither
// live nor a snapshot, so if the user has changed the path since the start, nobody knows which it saw.
func (r *Recorder) base(tree project, touch Touch) (_ Version, conflict bool, _ error) {
	// The project is not asked: where it ignores letter case, it would answer with another file.
	if touch.New {
		return Version{}, false, nil
	}
	known := touch.Original != Version{}
	// Git and formatters write files again as they were.
	if known && touch.Ours == touch.Original {
		return touch.Original, false, nil
	}
	file := string(touch.Path)
	if touch.FetchOriginal != nil {
		return r.original(tree, touch)
	}
	info, _, err := tree.look(file)
	if err != nil {
		return Version{}, true, nil //nolint:nilerr // What cannot be looked at cannot be merged.
	}
	current, err := tree.keep(r.objects, file, info)
	switch {
	case errors.Is(err, errNotReviewable), errors.Is(err, fs.ErrPermission), errors.Is(err, fs.ErrNotExist):
		return Version{}, true, nil
	case err != nil:
		return Version{}, false, err
	case current == touch.Ours && touch.Problem == "":
		return current, false, nil
	case known && current == touch.Original:
		return current, false, nil
	}
	// This look comes after the read, so that an edit during it shows.
	if !tree.unchanged(file, r.state.Since, r.origin) {
		return Version{}, true, nil
	}
	return current, false, nil
}

// original stores the very version that a mirror was sent. Mostly the project still has it, which spares the transfer.
func (r *Recorder) original(tree project, touch Touch) (_ Version, conflict bool, _ error) {
	file := string(touch.Path)
	if info, _, err := tree.look(file); err == nil {
		if current, err := tree.keep(r.objects, file, info); err == nil && current == touch.Original {
			return current, false, nil
		}
	}
	fetched, err := touch.FetchOriginal()
	if errors.Is(err, ErrNoOriginal) {
		return Version{}, true, nil
	}
	return fetched, false, err
}

// unchanged reports whether a path is as it was at a time, when the project had that listing.
// With no listing, a file that is missing counts as one that never was: to add it again loses nothing.
func (p project) unchanged(file string, since time.Time, origin *mask.Listing) bool {
	info, _, err := p.look(file)
	present := info != nil && !info.IsDir()
	switch {
	case err != nil, present && fsinfo.Changed(info).After(since):
		return false
	case origin == nil:
		return true
	case !present:
		return !origin.HasFile(file)
	}
	// A directory that is moved into place brings old files to new paths.
	parent, err := p.Lstat(filepath.FromSlash(path.Dir(file)))
	return err == nil && origin.HasFile(file) && origin.Inode(path.Dir(file)) == fsinfo.Inode(parent)
}
