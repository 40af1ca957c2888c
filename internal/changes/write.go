package changes

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/paddock/paddock/internal/changes/patch"
)

// move takes a path to a version, if it still has the one that the plan found.
func (j journal) move(s step) (done bool, err error) {
	name := string(s.Path)
	if s.From != "" {
		return true, j.tree.respell(string(s.From), name)
	}
	info, blocker, err := j.tree.look(name)
	if err != nil || blocker != "" {
		return false, err
	}
	current, err := j.tree.keep(j.Objects, name, info)
	switch {
	case errors.Is(err, errNotReviewable):
		return false, nil
	case err != nil:
		return false, err
	case current != s.Before:
		return false, nil
	}
	if s.After.Mode == patch.Absent {
		err := j.tree.Remove(filepath.FromSlash(name))
		j.tree.tidy(name, !j.tree.underSandbox)
		return true, err
	}
	if info != nil && info.IsDir() {
		if files, err := j.tree.filesUnder(name); err != nil || len(files) > 0 {
			return false, err
		}
		if err := j.tree.RemoveAll(filepath.FromSlash(name)); err != nil {
			return false, err
		}
	}
	content, err := j.content(s.After)
	if err != nil {
		return false, err
	}
	return true, j.tree.put(s, content)
}

const temporaryName = ".paddock-applying"

// put replaces a file by rename, so that nobody reads half of it and a symlink there is not followed.
func (p project) put(s step, content string) error {
	dir := path.Dir(string(s.Path))
	if err := p.makeDirs(dir, s.Dirs); err != nil {
		return err
	}
	temporary := filepath.FromSlash(path.Join(dir, temporaryName))
	var err error
	if s.After.Mode == patch.Symlink {
		err = p.Symlink(filepath.FromSlash(content), temporary)
	} else {
		err = p.create(temporary, content, s)
	}
	if err != nil {
		return err
	}
	return p.Rename(temporary, filepath.FromSlash(string(s.Path)))
}

// makeDirs makes a directory and those above it, with at most the given permissions, the nearest first.
func (p project) makeDirs(dir string, perms []fs.FileMode) error {
	if _, err := p.Lstat(filepath.FromSlash(dir)); !errors.Is(err, fs.ErrNotExist) || dir == "." {
		return err
	}
	perm := fs.FileMode(0o777)
	if len(perms) > 0 {
		perm = perms[0] | 0o700
		perms = perms[1:]
	}
	if err := p.makeDirs(path.Dir(dir), perms); err != nil {
		return err
	}
	return p.Mkdir(filepath.FromSlash(dir), perm)
}

// permissionsAbove returns those of the directories above a path, the nearest first. One that is missing has all.
func (p project) permissionsAbove(file string) (perms []fs.FileMode) {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		perm := fs.FileMode(0o777)
		if info, err := p.Lstat(filepath.FromSlash(dir)); err == nil && info.IsDir() {
			perm = info.Mode().Perm()
		}
		perms = append(perms, perm)
	}
	return perms
}

// withExecutable lets all who may read a file run it, or nobody, unless its owner's bit is right already.
func withExecutable(perm fs.FileMode, executable bool) fs.FileMode {
	switch {
	case executable == (perm&0o100 != 0):
		return perm
	case executable:
		return perm | (perm&0o444)>>2
	}
	return perm &^ 0o111
}

// create gives a file the step's permissions, or for 0 those of the user's umask.
func (p project) create(name, content string, s step) error {
	wanted := withExecutable(cmp.Or(s.Perm, 0o666), s.After.Mode == patch.Executable)
	file, err := p.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, wanted)
	if err != nil {
		return err
	}
	_, err = file.WriteString(content)
	if err == nil && s.Perm != 0 {
		err = file.Chmod(wanted)
	}
	if err == nil && (s.Before.Mode != patch.Absent || !p.underSandbox) {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

// tidy removes a temporary file that was left beside file, and with prune the directories that are empty above it.
func (p project) tidy(file string, prune bool) {
	if _, blocker, err := p.look(file); err != nil || blocker != "" {
		return
	}
	_ = p.Remove(filepath.FromSlash(path.Join(path.Dir(file), temporaryName)))
	if !prune {
		return
	}
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if p.Remove(filepath.FromSlash(dir)) != nil {
			return
		}
	}
}
