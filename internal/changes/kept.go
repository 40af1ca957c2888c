package changes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
)

// Remove deletes the layers. The versions that their applies replaced, and that neither the project nor its last commit
// has, are first put in a directory of their own that Paddock never removes. It returns that, or "" if there were none.
func (s Layers) Remove() (kept string, err error) {
	stateDir, err := s.first.env.StateDir()
	if err != nil {
		return "", err
	}
	kept = filepath.Join(stateDir, "kept", filepath.Base(s.Dir()))
	applies, unreadable := s.applies()
	for i, past := range applies {
		layer := past.layers[0]
		err = errors.Join(err, layer.View(func(state *State) error {
			return layer.Objects().keepOnlyCopies(string(state.Project), past.Steps, filepath.Join(kept, strconv.Itoa(i+1)))
		}))
	}
	// Nobody knows which of the files of such a layer matter.
	for _, layer := range unreadable {
		if objects := layer.Objects().dir; fsinfo.Exists(objects) {
			err = errors.Join(err, os.MkdirAll(kept, 0o700), os.Rename(objects, filepath.Join(kept, "objects-"+NewName())))
		}
	}
	if err != nil {
		return "", fmt.Errorf("keep the files that were overwritten by an apply, and are nowhere else: %w", err)
	}
	if !fsinfo.Exists(kept) {
		kept = ""
	}
	return kept, RemoveAll(s.Dir())
}

// keepOnlyCopies saves what the steps of one apply replaced to a directory, with the files under their own paths.
func (o Objects) keepOnlyCopies(project string, steps []step, to string) error {
	var commits repo.Commits
	inProject := func(s step) string { return filepath.Join(project, string(s.Path)) }
	// A version that was moved is where the same apply wrote it.
	written := map[string]string{}
	for _, s := range steps {
		written[s.After.Hash] = inProject(s)
	}
	isElsewhere := func(s step) bool {
		content, err := o.content(s.Before)
		if err != nil {
			return false
		}
		file := inProject(s)
		return commits.Holds(file, []byte(content)) || holds(file, content) || holds(written[s.Before.Hash], content)
	}
	for _, s := range steps {
		if s.Before.Mode == patch.Absent || isElsewhere(s) {
			continue
		}
		if err := o.link(s.Before, filepath.Join(to, string(s.Path))); err != nil {
			return err
		}
	}
	return nil
}

func holds(file, content string) bool {
	actual, err := fsinfo.ReadFile(file, int64(len(content)))
	return err == nil && string(actual) == content
}
