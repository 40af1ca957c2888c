package repo

import (
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/fsinfo"
	"github.com/paddock/paddock/internal/ignore"
)

// Ignores answers as `git check-ignore` would in one directory of the host, which need not be in a
// repository. It reads each ignore file once, when first needed. It is not safe for concurrent use.
type Ignores struct {
	root   string
	prefix string // the directory's path from root
	dirs   map[string]ignoreDir
	// tracked holds the files of the index, and the directories above them.
	tracked func() map[string]bool
}

type ignoreDir struct {
	rules    ignore.Rules
	excluded bool
}

// NewIgnores returns the ignore rules of dir.
func NewIgnores(dir string) *Ignores {
	repository, found := Find(dir)
	i := &Ignores{root: dir}
	var top ignore.Rules
	if found && repository.CommonDir != "" {
		exclude, _ := fsinfo.ReadFile(filepath.Join(repository.CommonDir, "info", "exclude"), maxPointer)
		relative, _ := filepath.Rel(repository.Root, dir)
		i.root, i.prefix, top = repository.Root, filepath.ToSlash(relative), top.With("", string(exclude))
	}
	i.dirs = map[string]ignoreDir{".": i.read(".", top)}
	// In a directory that the repository ignores as a whole, only the rules inside it can count.
	if i.prefix != "" && i.dir(i.prefix).excluded {
		*i = Ignores{root: dir}
		i.dirs, repository = map[string]ignoreDir{".": i.read(".", ignore.Rules{})}, Repo{}
	}
	i.tracked = sync.OnceValue(func() map[string]bool {
		tracked := map[string]bool{}
		repository.Tracked(func(file string) bool {
			for ; file != "." && !tracked[file] && !strings.HasPrefix(file, "/"); file = path.Dir(file) {
				tracked[file] = true
			}
			return false
		})
		return tracked
	})
	return i
}

func (i *Ignores) read(dir string, inherited ignore.Rules) ignoreDir {
	content, _ := fsinfo.ReadFile(filepath.Join(i.root, dir, ".gitignore"), maxPointer)
	return ignoreDir{rules: inherited.With(dir, string(content))}
}

func (i *Ignores) dir(dir string) ignoreDir {
	d, known := i.dirs[dir]
	if !known {
		d = ignoreDir{excluded: true}
		if parent := i.dir(path.Dir(dir)); !parent.excluded && !parent.rules.Match(dir, true) {
			d = i.read(dir, parent.rules)
		}
		i.dirs[dir] = d
	}
	return d
}

// Ignored reports whether git would leave out a path, with all below it.
func (i *Ignores) Ignored(file string, isDir bool) bool {
	file = path.Join(i.prefix, file)
	parent := i.dir(path.Dir(file))
	if !parent.excluded && !parent.rules.Match(file, isDir) {
		return false
	}
	// The index costs as much as the tree is large, and what the host lacks needs no look at it.
	return !fsinfo.Exists(filepath.Join(i.root, file)) || !i.tracked()[file]
}
