package mirror

import (
	"crypto/sha256"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
)

// Source is a tree of the host, as a sandbox may see it.
type Source struct {
	Dir string
	// Masks are left out. One with Content is sent with that instead.
	Masks []mask.Mask
	// Hider tells whether an entry of a directory has come to need a mask since those were found.
	Hider func(dir string) func(fs.DirEntry) bool
	// MountPoints are directories that are sent empty, since another tree is mounted there.
	MountPoints []string
	Perms       repo.Perms
}

// A lister lists the directories of a source. It may be used concurrently.
type lister struct {
	Source
	// masked holds the masks by directory and name.
	masked map[string]map[string]mask.Mask
}

func newLister(source Source) *lister {
	l := &lister{Source: source, masked: map[string]map[string]mask.Mask{}}
	for _, m := range source.Masks {
		dir := path.Dir(m.Path)
		if l.masked[dir] == nil {
			l.masked[dir] = map[string]mask.Mask{}
		}
		l.masked[dir][path.Base(m.Path)] = m
	}
	return l
}

// list returns what a mirror should have in a directory, sorted by name.
func (l *lister) list(dir string, opened *os.File) ([]fs.FileInfo, error) {
	if slices.Contains(l.MountPoints, dir) {
		return nil, nil
	}
	infos, err := opened.Readdir(-1)
	masked := l.masked[dir]
	infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool {
		m, isMasked := masked[info.Name()]
		isSpecial := info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		return isSpecial || isMasked && m.Content == ""
	})
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// standIn returns what is sent in place of a file's own content, or "".
func (l *lister) standIn(dir, name string) string { return l.masked[dir][name].Content }

func (l *lister) describe(dir string, info fs.FileInfo) entry {
	e := entry{Name: info.Name(), Mode: info.Mode().Type() | l.Perms(dir, info)}
	if info.IsDir() {
		return e
	}
	e.Size = info.Size()
	e.Modified = info.ModTime().UnixNano()
	e.Changed = fsinfo.Changed(info).UnixNano()
	e.Inode = fsinfo.Inode(info)
	if content := l.standIn(dir, e.Name); content != "" {
		e.Hash = hashOf(content)
	}
	return e
}

func hashOf(content string) string {
	sum := sha256.Sum256([]byte(content))
	return string(sum[:])
}

// outdated returns the directories that are no longer as they were sent, and those above them. It reads no file.
func (l *lister) outdated(sent *manifest) map[string]bool {
	var (
		workers errgroup.Group
		mu      sync.Mutex
	)
	found := map[string]bool{}
	dirs := make(chan string, len(sent.Dirs))
	for dir := range sent.Dirs {
		dirs <- dir
	}
	close(dirs)
	for range min(runtime.GOMAXPROCS(0), 8) {
		workers.Go(func() error {
			for dir := range dirs {
				if l.holds(dir, sent.Dirs[dir]) {
					continue
				}
				mu.Lock()
				for ; !found[dir]; dir = path.Dir(dir) {
					found[dir] = true
				}
				mu.Unlock()
			}
			return nil
		})
	}
	_ = workers.Wait() // none fails
	return found
}

// holds reports whether a directory is still as it was sent. In doubt it is not.
func (l *lister) holds(dir string, sent []entry) bool {
	opened, err := fsinfo.OpenDir(filepath.Join(l.Dir, filepath.FromSlash(dir)))
	if err != nil {
		return false
	}
	defer opened.Close()
	infos, err := l.list(dir, opened)
	return err == nil && slices.EqualFunc(sent, infos, func(e entry, info fs.FileInfo) bool {
		return e.current(l.describe(dir, info))
	})
}
