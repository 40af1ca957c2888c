package mask

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/fsinfo"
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
	files    []string // only with KeepNames
	children map[string]*directory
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
	d.info, d.suspects, d.files, d.children = info, nil, nil, nil
	for _, entry := range entries {
		name := entry.Name()
		if s.rules.KeepNames && !entry.IsDir() {
			d.files = append(d.files, name)
		}
		why := s.suspect(dir, at, entry)
		if why != innocent {
			d.suspects = append(d.suspects, suspect{name, why})
		}
		if !inProtected && s.rules.Protected != nil && s.rules.Protected(join(dir, name), entry.IsDir() || entry.Type()&fs.ModeSymlink != 0 && name != ".github") {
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
