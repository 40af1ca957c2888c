package mask

import (
	"encoding/gob"
	"io"
	"iter"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

// Listing is the names that a tree had at one moment.
type Listing struct {
	dirs map[string]listed
	// Links lists the symlinks, and Repositories the directories that hold a .git or are one.
	Links, Repositories []string
}

// listed is one directory. Its fields are exported for package gob.
type listed struct {
	Inode uint64
	Files []string // sorted
}

// Listing returns the tree as the last call of Masks saw it. It needs Rules.KeepNames.
func (s *Scanner) Listing() *Listing {
	l := &Listing{dirs: map[string]listed{}}
	l.add(".", s.top)
	return l
}

func (l *Listing) add(dir string, d *directory) {
	if d.info != nil {
		l.dirs[dir] = listed{fsinfo.Inode(d.info), d.files}
	}
	for _, name := range d.links {
		l.Links = append(l.Links, path.Join(dir, name))
	}
	if d.gitDir || d.workTree {
		l.Repositories = append(l.Repositories, dir)
	}
	for name, child := range d.children {
		l.add(path.Join(dir, name), child)
	}
}

// HasFile reports whether something other than a directory stood at a path.
func (l *Listing) HasFile(file string) bool {
	_, found := slices.BinarySearch(l.dirs[path.Dir(file)].Files, path.Base(file))
	return found
}

// Inode returns the number that a directory had, or 0.
func (l *Listing) Inode(dir string) uint64 { return l.dirs[dir].Inode }

// Files yields every path that HasFile has.
func (l *Listing) Files(yield func(string) bool) {
	for dir, listed := range l.dirs {
		for _, name := range listed.Files {
			if !yield(path.Join(dir, name)) {
				return
			}
		}
	}
}

// Gone yields the files that a later listing lacks.
func (l *Listing) Gone(later *Listing) iter.Seq[string] {
	return func(yield func(string) bool) {
		for dir, was := range l.dirs {
			if slices.Equal(was.Files, later.dirs[dir].Files) {
				continue
			}
			now := later.dirs[dir].Files
			for _, name := range was.Files {
				if _, found := slices.BinarySearch(now, name); !found && !yield(path.Join(dir, name)) {
					return
				}
			}
		}
	}
}

// HasDir reports whether a directory stood at a path.
func (l *Listing) HasDir(dir string) bool {
	_, found := l.dirs[dir]
	return found
}

// Compare returns the directories that a later listing lacks or has others in place of, and those that only it has.
// Both are sorted, and leave out what lies in a directory that is named already.
func (l *Listing) Compare(later *Listing) (replaced, added []string) {
	same := func(dir string) bool { return l.HasDir(dir) && later.HasDir(dir) && l.Inode(dir) == later.Inode(dir) }
	for dir := range l.dirs {
		if !same(dir) && (dir == "." || same(path.Dir(dir))) {
			replaced = append(replaced, dir)
		}
	}
	for dir := range later.dirs {
		if !l.HasDir(dir) && same(path.Dir(dir)) {
			added = append(added, dir)
		}
	}
	slices.Sort(replaced)
	slices.Sort(added)
	return replaced, added
}

// Write saves the names of the files and directories.
func (l *Listing) Write(w io.Writer) error { return gob.NewEncoder(w).Encode(l.dirs) }

// ReadListing returns what Write saved.
func ReadListing(r io.Reader) (*Listing, error) {
	l := &Listing{}
	if err := gob.NewDecoder(r).Decode(&l.dirs); err != nil {
		return nil, err
	}
	return l, nil
}
