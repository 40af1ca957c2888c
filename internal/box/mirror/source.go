package mirror

import (
	"archive/tar"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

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
	// MountPoints are directories that are sent empty, whatever the host has there: something else is mounted on them.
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
	infos, err := opened.Readdir(-1)
	for i, info := range infos {
		infos[i] = fsinfo.Plain(filepath.Join(l.Dir, dir), info)
	}
	masked := l.masked[dir]
	infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool {
		_, isMasked := masked[info.Name()]
		isSpecial := info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) != 0
		return isSpecial || isMasked
	})
	// The host need not have a file that has a stand-in.
	for name, m := range masked {
		if m.Content != "" {
			header := &tar.Header{Name: name, Size: int64(len(m.Content)), Mode: 0o644, ModTime: time.Now()}
			infos = append(infos, header.FileInfo())
		}
	}
	for _, point := range l.MountPoints {
		if path.Dir(point) == dir {
			name := path.Base(point)
			infos = slices.DeleteFunc(infos, func(info fs.FileInfo) bool { return info.Name() == name })
			infos = append(infos, (&tar.Header{Typeflag: tar.TypeDir, Name: name}).FileInfo())
		}
	}
	slices.SortFunc(infos, func(a, b fs.FileInfo) int { return strings.Compare(a.Name(), b.Name()) })
	return infos, err
}

// standIn returns what is sent in place of a file's own content, or "".
func (l *lister) standIn(dir, name string) string { return l.masked[dir][name].Content }

// maskedIn sums up the masks in a directory.
func (l *lister) maskedIn(dir string) string {
	masked := l.masked[dir]
	if masked == nil {
		return ""
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(masked)) {
		fmt.Fprintf(sum, "%q%q", name, masked[name].Content)
	}
	return string(sum.Sum(nil))
}

func (l *lister) describe(dir string, info fs.FileInfo) entry {
	e := entry{name: info.Name(), mode: info.Mode().Type()}
	if info.IsDir() {
		return e
	}
	if content := l.standIn(dir, e.name); content != "" {
		e.mode = info.Mode()
		e.size = info.Size()
		e.hash = sha256.Sum256([]byte(content))
		return e
	}
	e.mode |= l.Perms(dir, info)
	e.facts = facts{
		size:     info.Size(),
		modified: info.ModTime().UnixNano(),
		changed:  fsinfo.Changed(info).UnixNano(),
		inode:    fsinfo.Inode(info),
	}
	return e
}
