package mask

import (
	"iter"
	"path"
	"slices"

	"github.com/paddock/paddock/internal/fsinfo"
)

// Listing is the names that a tree had at one moment.
type Listing struct{ dirs map[string]listed }

type listed struct {
	inode uint64
	files []string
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
	for name, child := range d.children {
		l.add(path.Join(dir, name), child)
	}
}

// HasFile reports whether something other than a directory stood at a path.
func (l *Listing) HasFile(file string) bool {
	return slices.Contains(l.dirs[path.Dir(file)].files, path.Base(file))
}

// Inode returns the number that a directory had, or 0.
func (l *Listing) Inode(dir string) uint64 { return l.dirs[dir].inode }

// Files yields every path that HasFile has.
func (l *Listing) Files(yield func(string) bool) {
	for dir, listed := range l.dirs {
		for _, name := range listed.files {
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
			if slices.Equal(was.files, later.dirs[dir].files) {
				continue
			}
			now := slices.Sorted(slices.Values(later.dirs[dir].files))
			for _, name := range was.files {
				if _, found := slices.BinarySearch(now, name); !found && !yield(path.Join(dir, name)) {
					return
				}
			}
		}
	}
}
