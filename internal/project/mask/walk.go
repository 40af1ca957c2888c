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
	settings []string // the names of files that may hold settings
	// gitDir is set if git would take it for a repository's own directory, and workTree if it holds a .git.
	gitDir, workTree bool
	// isCheckout is set for a linked worktree of the repository at the root, in which the policy hides the same paths.
	isCheckout bool
	children   map[string]*directory
}

// A suspect is a name that may need a mask. It is judged anew at each scan.
type suspect struct {
	name string
	why  suspicion
}

// update lists what has changed in and below dir. It is all system calls, so idle workers take a share.
func (s *Scanner) update(workers *errgroup.Group, d *directory, dir string, at place) {
	d.failure = s.refresh(d, dir, at)
	if d.failure != nil {
		return
	}
	if d.isCheckout {
		at.worktree = dir
	}
	for name, child := range d.children {
		descend := func() error {
			s.update(workers, child, join(dir, name), at.enter(name))
			return nil
		}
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

// refresh lists a directory again, unless it is as it was.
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
	known := d.children
	isCheckout := dir != "" && s.isCheckout(absolute, entries)
	if isCheckout != d.isCheckout {
		known = nil
	}
	if isCheckout {
		at.worktree = dir
	}
	*d = directory{info: info, isCheckout: isCheckout}
	s.fill(d, dir, at, entries, known)
	if time.Since(changed) > clockGrain {
		d.changed = changed
	}
	return nil
}

func (s *Scanner) isCheckout(dir string, entries []fs.DirEntry) bool {
	isPointer := func(e fs.DirEntry) bool { return e.Name() == ".git" && !e.IsDir() }
	if s.rules.Hide.Empty() || !slices.ContainsFunc(entries, isPointer) {
		return false
	}
	own, found := repo.At(s.root)
	linked, _ := repo.At(dir)
	// One that was moved, or that git is still making, does not show whose it is.
	return found && (linked.CommonDir == own.CommonDir || linked.CommonDir == "")
}

// fill gives an empty directory what matters of its entries. The children that were known keep their listings.
func (s *Scanner) fill(d *directory, dir string, at place, entries []fs.DirEntry, known map[string]*directory) {
	has := func(name string) bool {
		byName := func(e fs.DirEntry, name string) int { return strings.Compare(e.Name(), name) }
		_, found := slices.BinarySearchFunc(entries, name, byName)
		return found
	}
	d.gitDir = repo.IsGitDir(has)
	d.workTree = has(".git")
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
		if why == innocent && !at.dependency && !at.git && fsinfo.IsFile(entry.Type()) && SettingsName(name) {
			d.settings = append(d.settings, name)
		}
		if entry.IsDir() && why == innocent && join(dir, name) != s.rules.Skip {
			d.addChild(name, known[name])
		}
	}
}

// addChild takes nil for a directory that has not been listed yet.
func (d *directory) addChild(name string, child *directory) {
	if child == nil {
		child = &directory{}
	}
	if d.children == nil {
		d.children = map[string]*directory{}
	}
	d.children[name] = child
}
