package repo

import (
	"io/fs"
	"iter"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/ignore"
)

// Ignores answers as `git check-ignore` would in one directory of the host, which need not be in a
// repository. It reads each ignore file once, when first needed. It is not safe for concurrent use.
type Ignores struct {
	root   string
	prefix string // the directory's path from root
	dirs   map[string]ignoreDir
	// replaced holds ignore files to take in place of the host's, by their absolute paths.
	replaced map[string]string
}

// An ignoreDir is what holds for the names in one directory.
type ignoreDir struct {
	rules    ignore.Rules
	excluded bool
	// tracks reports whether the directory's repository tracks a path from root, or anything below it.
	tracks func(file string) bool
}

// NewIgnores returns the ignore rules of dir. Replaced gives other content to ignore files, by their paths from dir.
func NewIgnores(dir string, replaced map[string]string) *Ignores {
	i := &Ignores{root: dir, replaced: map[string]string{}}
	for file, content := range replaced {
		i.replaced[filepath.Join(dir, file)] = content
	}
	if repository, found := Find(dir); found && repository.CommonDir != "" {
		relative, _ := filepath.Rel(repository.Root, dir)
		i.root = repository.Root
		i.prefix = filepath.ToSlash(relative)
		i.dirs = map[string]ignoreDir{".": i.top(".", repository)}
		if !i.dir(i.prefix).excluded {
			return i
		}
	}
	// In a directory that the repository ignores as a whole, only the rules inside it can count.
	i.root = dir
	i.prefix = ""
	i.dirs = map[string]ignoreDir{".": i.read(".", ignoreDir{tracks: func(string) bool { return false }})}
	if repository, found := At(dir); found {
		i.dirs["."] = i.top(".", repository)
	}
	return i
}

// top starts afresh at a repository's root: the rules of an outer one do not reach into a submodule.
func (i *Ignores) top(dir string, repository Repo) ignoreDir {
	var exclude []byte
	if repository.CommonDir != "" {
		exclude, _ = fsinfo.ReadFile(filepath.Join(repository.CommonDir, "info", "exclude"), maxPointer)
	}
	readIndex := sync.OnceValues(repository.Index)
	tracks := func(file string) bool {
		index, err := readIndex()
		if err != nil {
			// Any file that is there may be tracked.
			return fsinfo.Exists(filepath.Join(i.root, file))
		}
		return index.Has(strings.TrimPrefix(file, dir+"/"))
	}
	return i.read(dir, ignoreDir{rules: ignore.Rules{}.With(dir, string(exclude)), tracks: tracks})
}

func (i *Ignores) read(dir string, inherited ignoreDir) ignoreDir {
	file := filepath.Join(i.root, dir, ".gitignore")
	content, isReplaced := i.replaced[file]
	if !isReplaced {
		onDisk, _ := fsinfo.ReadFile(file, maxPointer)
		content = string(onDisk)
	}
	inherited.rules = inherited.rules.With(dir, content)
	return inherited
}

func (i *Ignores) dir(dir string) ignoreDir {
	if d, known := i.dirs[dir]; known {
		return d
	}
	d := i.dir(path.Dir(dir))
	d.excluded = d.excluded || d.rules.Match(dir, true)
	if repository, found := At(filepath.Join(i.root, dir)); found && (!d.excluded || d.tracks(dir)) {
		d = i.top(dir, repository)
	} else if !d.excluded {
		d = i.read(dir, d)
	}
	i.dirs[dir] = d
	return d
}

// Ignored reports whether git would leave out a path, with all below it.
func (i *Ignores) Ignored(file string, isDir bool) bool {
	file = path.Join(i.prefix, file)
	parent := i.dir(path.Dir(file))
	return (parent.excluded || parent.rules.Match(file, isDir)) && !parent.tracks(file)
}

// Unignored yields the files in a directory that git would not leave out, by their slash-separated paths from there.
// What cannot be read is passed over.
func Unignored(dir string) iter.Seq2[string, fs.DirEntry] {
	return func(yield func(string, fs.DirEntry) bool) {
		ignores := NewIgnores(dir, nil)
		_ = filepath.WalkDir(dir, func(full string, entry fs.DirEntry, _ error) error {
			relative, _ := filepath.Rel(dir, full) // it lies in there
			file := filepath.ToSlash(relative)
			if file == "." {
				return nil
			}
			isLeftOut := entry.Name() == ".git" || ignores.Ignored(file, entry.IsDir())
			switch {
			case isLeftOut && entry.IsDir():
				return fs.SkipDir
			case isLeftOut, entry.IsDir(), yield(file, entry):
				return nil
			}
			return fs.SkipAll
		})
	}
}
