package changes

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/paddock/paddock/internal/dirs"
	"github.com/paddock/paddock/internal/patch"
	"github.com/paddock/paddock/internal/trust"
	"github.com/paddock/paddock/internal/wire"
)

// Result is what an apply came to.
type Result struct {
	Applied  []wire.Path `json:"applied"`
	Withheld []Withheld  `json:"withheld"`
}

// lockApplies lets one apply run at a time, since projects can nest and two must not plan on the same file.
// Holding the lock, it undoes any that was cut short. Its directory has a marker for each such layer.
func lockApplies() (dir string, unlock func(), err error) {
	if dir, err = dirs.State("applying"); err != nil {
		return "", nil, err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", nil, err
	}
	markers, err := os.ReadDir(dir)
	for _, marker := range markers {
		target, readErr := os.ReadFile(filepath.Join(dir, marker.Name()))
		if l := (Layer{string(target)}); readErr == nil && len(target) > 0 && l.Exists() {
			readErr = l.Update(l.rollBack)
		}
		if readErr == nil {
			readErr = os.Remove(filepath.Join(dir, marker.Name()))
		}
		err = errors.Join(err, readErr)
	}
	if err != nil {
		return "", nil, errors.Join(fmt.Errorf("undo an apply that was interrupted: %w", err), lock.Close())
	}
	return dir, func() { _ = lock.Close() }, nil
}

// Recover undoes each apply that a crash cut short. Its changes stay staged.
func Recover() error {
	dir, err := dirs.State("applying")
	if markers, _ := os.ReadDir(dir); err != nil || len(markers) == 0 {
		return nil //nolint:nilerr // With no state directory there is nothing to undo.
	}
	_, unlock, err := lockApplies()
	if err == nil {
		unlock()
	}
	return err
}

// Apply writes the changes at or under paths, or all of them, to the project: all or nothing.
// They must still be the given revision, or for "" the last one that was shown, if any was.
func (l Layer) Apply(paths []string, revision string) (result Result, err error) {
	markers, unlock, err := lockApplies()
	if err != nil {
		return result, err
	}
	defer unlock()
	err = l.View(func(state *State) error {
		if want := cmp.Or(revision, state.Shown, state.Revision); want != state.Revision {
			return fmt.Errorf("nothing was applied: revision %s is stale, and the changes are now %s; review them again", want, state.Revision)
		}
		review, err := l.choose(state, paths)
		if err != nil {
			return err
		}
		defer func() { l.sweep(state) }()
		marker := filepath.Join(markers, fmt.Sprintf("%x", sha256.Sum256([]byte(l.Dir))))
		if err := l.carryOut(state, review.Files, marker); err != nil {
			return err
		}
		result = Result{Applied: []wire.Path{}, Withheld: review.Withheld}
		for _, change := range review.Files {
			for _, f := range change.files {
				result.Applied = append(result.Applied, f.Path)
			}
		}
		// One write ends the journal and records its outcome, so that a crash cannot part the two.
		applied := slices.Sorted(slices.Values(result.Applied))
		for i, f := range state.Files {
			if _, found := slices.BinarySearch(applied, f.Path); found {
				state.Files[i] = File{Path: f.Path, Base: f.Ours, Ours: f.Ours, Applied: true}
			}
		}
		journal := state.Applying
		state.Applying = nil
		if err := l.save(state); err != nil {
			state.Applying = journal
			return fmt.Errorf("the apply could not be recorded, and is undone at the next start: %w", err)
		}
		return os.Remove(marker)
	})
	return result, err
}

func (l Layer) carryOut(state *State, changes []Change, marker string) error {
	tree, err := openProject(state)
	if err != nil {
		return err
	}
	defer tree.Close()
	if state.Applying, err = l.plan(tree, changes); err != nil {
		return err
	}
	var written []string
	for _, s := range state.Applying {
		written = append(written, filepath.Join(string(state.Project), string(s.Path)))
	}
	if err := trust.MarkChanged(written); err != nil {
		return err
	}
	if err := os.WriteFile(marker, []byte(l.Dir), 0o600); err != nil {
		return err
	}
	if err := l.save(state); err != nil {
		return err
	}
	for _, s := range state.Applying {
		done, err := l.move(tree, s.Path, s.Before, s.After, s.Perm)
		if err == nil && !done {
			err = fmt.Errorf("%s changed during the apply", s.Path)
		}
		if err == nil {
			continue
		}
		if undoErr := l.rollBack(state); undoErr != nil {
			return fmt.Errorf("%w; undoing the rest failed too, and is tried again at the next start: %w", err, undoErr)
		}
		return errors.Join(fmt.Errorf("nothing was applied: %w", err), l.save(state), os.Remove(marker))
	}
	return nil
}

// rollBack undoes the journal's steps, except on files that the user has changed since.
func (l Layer) rollBack(state *State) error {
	if len(state.Applying) == 0 {
		return nil
	}
	tree, err := openProject(state)
	if errors.Is(err, fs.ErrNotExist) {
		state.Applying = nil
		return nil
	} else if err != nil {
		return err
	}
	defer tree.Close()
	for _, s := range slices.Backward(state.Applying) {
		tree.tidy(string(s.Path), s.Before.Mode == patch.Absent)
		if _, err := l.move(tree, s.Path, s.After, s.Before, s.Perm); err != nil {
			return err
		}
	}
	state.Applying = nil
	return nil
}

// move takes a path to a version, if it still has the one that the plan found.
func (l Layer) move(tree project, file wire.Path, from, to Version, perm fs.FileMode) (done bool, err error) {
	name := string(file)
	info, blocker, err := tree.look(name)
	if err != nil || blocker != "" {
		return false, err
	}
	if current, err := tree.keep(l, name, info); errors.Is(err, errNotReviewable) || err == nil && current != from {
		return false, nil
	} else if err != nil {
		return false, err
	}
	if to.Mode == patch.Absent {
		err := tree.Remove(filepath.FromSlash(name))
		tree.tidy(name, true)
		return true, err
	}
	if info != nil && info.IsDir() {
		if files, err := tree.filesUnder(name); err != nil || len(files) > 0 {
			return false, err
		}
		if err := tree.RemoveAll(filepath.FromSlash(name)); err != nil {
			return false, err
		}
	}
	content, err := l.content(to)
	if err != nil {
		return false, err
	}
	return true, tree.put(name, content, to.Mode, perm)
}

const temporaryName = ".paddock-applying"

// put replaces a file by rename, so that nobody reads half of it and a symlink there is not followed.
func (p project) put(file, content string, mode patch.Mode, perm fs.FileMode) error {
	dir := filepath.FromSlash(path.Dir(file))
	temporary := filepath.Join(dir, temporaryName)
	err := p.MkdirAll(dir, 0o777)
	if err == nil && mode == patch.Symlink {
		err = p.Symlink(filepath.FromSlash(content), temporary)
	} else if err == nil {
		err = p.create(temporary, content, mode == patch.Executable, perm)
	}
	if err != nil {
		return err
	}
	return p.Rename(temporary, filepath.FromSlash(file))
}

// create gives a file the permissions perm, or for 0 those of the user's umask.
func (p project) create(name, content string, executable bool, perm fs.FileMode) error {
	wanted := cmp.Or(perm, 0o666)
	if executable != (wanted&0o100 != 0) {
		if wanted &^= 0o111; executable {
			wanted |= wanted & 0o444 >> 2
		}
	}
	file, err := p.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, wanted)
	if err != nil {
		return err
	}
	if _, err = file.WriteString(content); err == nil && perm != 0 {
		err = file.Chmod(wanted)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// tidy removes a temporary file that was left beside file, and with prune the directories that are empty above it.
func (p project) tidy(file string, prune bool) {
	if _, blocker, err := p.look(file); err != nil || blocker != "" {
		return
	}
	_ = p.Remove(filepath.FromSlash(path.Join(path.Dir(file), temporaryName)))
	for dir := path.Dir(file); prune && dir != "." && p.Remove(filepath.FromSlash(dir)) == nil; {
		dir = path.Dir(dir)
	}
}
