package changes

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
)

// Remove deletes the layer. The versions that its applies replaced, and that neither the project nor its last commit
// has, are first put in a directory of their own that Paddock never removes. It returns that, or "" if there were none.
func (l Layer) Remove() (kept string, err error) {
	if !l.Exists() {
		return "", RemoveAll(l.Dir)
	}
	all, err := l.env.StateDir()
	if err != nil {
		return "", err
	}
	kept = filepath.Join(all, "kept", filepath.Base(l.Dir))
	readable := false
	err = l.View(func(state *State) error {
		readable = true
		return l.keepOnlyCopies(state, kept)
	})
	if !readable {
		// Nobody knows which of its files matter.
		objects := filepath.Join(kept, "objects-"+NewName())
		err = errors.Join(os.MkdirAll(kept, 0o700), os.Rename(l.path("objects"), objects))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("keep the files that were overwritten by an apply, and are nowhere else: %w", err)
	}
	if !fsinfo.Exists(kept) {
		kept = ""
	}
	return kept, RemoveAll(l.Dir)
}

// keepOnlyCopies gives each apply a numbered directory, with the files under their own paths.
func (l Layer) keepOnlyCopies(state *State, kept string) error {
	var commits repo.Commits
	inProject := func(s step) string { return filepath.Join(string(state.Project), string(s.Path)) }
	for i, past := range append(state.Applies, pastApply{Steps: state.Applying}) {
		// A version that was moved is where the same apply wrote it.
		written := map[string]string{}
		for _, s := range past.Steps {
			written[s.After.Hash] = inProject(s)
		}
		isElsewhere := func(s step) bool {
			content, err := l.content(s.Before)
			if err != nil {
				return false
			}
			file := inProject(s)
			return commits.Holds(file, []byte(content)) || holds(file, content) || holds(written[s.Before.Hash], content)
		}
		for _, s := range past.Steps {
			if s.Before.Mode == patch.Absent || isElsewhere(s) {
				continue
			}
			if err := l.link(s.Before, filepath.Join(kept, strconv.Itoa(i+1), string(s.Path))); err != nil {
				return err
			}
		}
	}
	return nil
}

// link gives a version another name. A link needs no room, and this may be done to free a full disk.
func (l Layer) link(v Version, name string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	err := os.Link(l.ObjectPath(v), name)
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func holds(file, content string) bool {
	actual, err := fsinfo.ReadFile(file, int64(len(content)))
	return err == nil && string(actual) == content
}
