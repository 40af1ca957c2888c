package mask

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
)

const (
	special = fs.ModeSocket | fs.ModeNamedPipe | fs.ModeDevice
	// clockGrain is the coarsest timestamp of a file system. A directory that changed
	// this recently can change again and keep its time.
	clockGrain = 2 * time.Second
)

// A directory is a listing, reduced to what matters, that is kept until the directory changes.
type directory struct {
	changed  time.Time // zero if the listing must not be reused
	info     fs.FileInfo
	failure  error // of the last attempt to list it
	suspects []suspect
	files    []string // sorted, and only with KeepNames
	links    []string // likewise
	// gitDir is set if git would take it for a repository's own directory, and workTree if it holds a .git.
	gitDir, workTree bool
	children         map[string]*directory
}

type suspect struct {
	name string
	why  suspicion
}

// update lists what has changed in and below dir. It is all system calls, so idle workers take a share.
func (s *Scanner) update(workers *errgroup.Group, d *directory, dir string, at place) {
	if d.failure = s.refresh(d, dir, at); d.failure != nil {
		return
	}
	for name, child := range d.children {
		descend := func() error { s.update(workers, child, join(dir, name), at.enter(name)); return nil }
		if !workers.TryGo(descend) {
			_ = descend()
		}
	}
}

// visit reports the suspects in and below dir, and the directories that could not be listed.
func (s *Scanner) visit(d *directory, dir string, report func(string, suspicion)) error {
	switch err := d.failure; {
	case dir != "" && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)):
		return nil
	case dir != "" && errors.Is(err, fs.ErrPermission):
		report(dir, unlistable)
		return nil
	case err != nil:
		return err
	}
	for _, found := range d.suspects {
		report(path.Join(dir, found.name), found.why)
	}
	for name, child := range d.children {
		if err := s.visit(child, join(dir, name), report); err != nil {
			return err
		}
	}
	return nil
}

func (s *Scanner) refresh(d *directory, dir string, at place) error {
	absolute := s.absolute(dir)
	info, err := os.Lstat(absolute)
	if err != nil {
		return err
	}
	changed := fsinfo.Changed(info)
	if changed.Equal(d.changed) && os.SameFile(info, d.info) {
		return nil
	}
	d.changed = time.Time{}
	s.watcher.add(absolute) // before the listing, so that nothing falls between the two
	entries, err := os.ReadDir(absolute)
	if err != nil {
		return err
	}
	known, inProtected := d.children, dir != "" && s.rules.Protected != nil && s.rules.Protected(dir, true)
	has := func(name string) bool {
		_, found := slices.BinarySearchFunc(entries, name, func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) })
		return found
	}
	*d = directory{info: info, gitDir: repo.IsGitDir(has), workTree: has(".git")}
	at.git = at.git || d.gitDir
	for _, entry := range entries {
		name := entry.Name()
		if s.rules.KeepNames && !entry.IsDir() {
			d.files = append(d.files, name)
		}
		if s.rules.KeepNames && entry.Type()&fs.ModeSymlink != 0 {
			d.links = append(d.links, name)
		}
		why := s.suspect(dir, at, entry)
		if why != innocent {
			d.suspects = append(d.suspects, suspect{name, why})
		}
		if !inProtected && s.rules.Protected != nil && s.protected(dir, d, entry) {
			d.suspects = append(d.suspects, suspect{name, protected})
		}
		if entry.IsDir() && why == innocent && join(dir, name) != s.rules.Skip {
			if d.children == nil {
				d.children = map[string]*directory{}
			}
			if d.children[name] = known[name]; known[name] == nil {
				d.children[name] = &directory{}
			}
		}
	}
	if time.Since(changed) > clockGrain {
		d.changed = changed
	}
	return nil
}

func (s *Scanner) protected(dir string, d *directory, entry fs.DirEntry) bool {
	name := entry.Name()
	if d.gitDir && (name == "config" || name == "hooks") {
		return true
	}
	// A symlink can stand for a directory too.
	file := join(dir, name)
	return s.rules.Protected(file, entry.IsDir()) || entry.Type()&fs.ModeSymlink != 0 && s.rules.Protected(file, true)
}
