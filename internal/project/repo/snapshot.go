package repo

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// The modes of a tree's entries that are no directory and no plain file.
const (
	symlinkMode   = 0o120000
	submoduleMode = 0o160000
)

// A File is a path from a repository's root, with its mode and content as git keeps them. With mode 0 it is absent.
type File struct {
	Path    string
	Mode    uint32
	Content string
}

// A Snapshot is the files of one commit. Unlike Commits it reports whatever it cannot read,
// since a commit that is built on it must not lose a directory. It is not safe for concurrent use.
type Snapshot struct {
	// ID is the commit's, in hexadecimal.
	ID string

	repo  Repo
	store *objectStore
	// text is the commit itself, and top its tree.
	text    string
	top     objectID
	parents []objectID
	trees   map[objectID]map[string]entry
}

// Snapshot opens a commit.
func (r Repo) Snapshot(id string) (*Snapshot, error) {
	s := &Snapshot{ID: id, repo: r, store: r.objects(), trees: map[objectID]map[string]entry{}}
	commit, err := s.store.readObject(s.store.parseID(id))
	s.text = string(commit.content)
	s.top, s.parents = s.store.parseCommit(commit.content)
	if err != nil || commit.kind != commitObject || s.top == "" {
		return nil, unreadable("the commit " + id)
	}
	return s, nil
}

func unreadable(what string) error {
	return fmt.Errorf("%s cannot be read from git; fetch it if this is a partial clone, or else run `git fsck`", what)
}

// Parent opens the commit's first parent.
func (s *Snapshot) Parent() (*Snapshot, error) {
	if len(s.parents) == 0 {
		return nil, unreadable("the parent of " + s.ID)
	}
	return s.repo.Snapshot(s.parents[0].String())
}

// Ancestry returns the ids of the commit and of those that it comes from, the nearest first, and at most limit.
func (s *Snapshot) Ancestry(limit int) (ids []string) {
	waiting := []objectID{s.store.parseID(s.ID)}
	for len(waiting) > 0 && len(ids) < limit {
		next := waiting[0]
		waiting = waiting[1:]
		if !slices.Contains(ids, next.String()) {
			ids = append(ids, next.String())
			_, parents := s.store.readCommit(next)
			waiting = append(waiting, parents...)
		}
	}
	return ids
}

// entries returns those of a directory, and none for anything else.
func (s *Snapshot) entries(dir entry) (map[string]entry, error) {
	if dir.mode != treeMode {
		return nil, nil
	}
	if known, isKnown := s.trees[dir.id]; isKnown {
		return known, nil
	}
	tree, err := s.store.readObject(dir.id)
	entries, isWhole := s.store.parseTree(tree.content)
	if err != nil || tree.kind != treeObject || !isWhole {
		return nil, unreadable("the tree " + dir.id.String())
	}
	s.trees[dir.id] = entries
	return entries, nil
}

func (s *Snapshot) root() entry { return entry{mode: treeMode, id: s.top} }

// find returns the entry at a path, with that path. If a parent is not a directory, it returns that instead.
func (s *Snapshot) find(file string) (entry, error) {
	found := s.root()
	for name := range strings.SplitSeq(file, "/") {
		if found.mode != treeMode {
			break
		}
		entries, err := s.entries(found)
		if err != nil {
			return entry{}, err
		}
		dir := found.path
		found = entries[name]
		found.path = path.Join(dir, name)
	}
	return found, nil
}

// File returns the file at a path. It is absent if that is a directory or a submodule.
func (s *Snapshot) File(file string) (File, error) {
	found, err := s.find(file)
	if err != nil || found.path != file || found.mode == 0 || found.mode == treeMode || found.mode == submoduleMode {
		return File{Path: file}, err
	}
	content, err := s.store.read(found.id)
	if err != nil {
		return File{}, unreadable(strconv.Quote(file))
	}
	return File{Path: file, Mode: usualMode(found.mode), Content: string(content)}, nil
}

// usualMode puts right the permissions, such as 0664, that early versions of git have stored.
func usualMode(mode uint32) uint32 {
	switch {
	case mode == symlinkMode:
		return mode
	case mode&0o100 != 0:
		return fileMode | 0o755
	}
	return fileMode | 0o644
}

// InSubmodule reports whether a path is a submodule, or lies in one or in another repository of its own.
func (s *Snapshot) InSubmodule(file string) bool {
	for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
		if _, isRepository := At(filepath.Join(s.repo.Root, dir)); isRepository {
			return true
		}
	}
	found, _ := s.find(file) // File reports a failure
	return found.mode == submoduleMode
}

// InTheWay returns the files that must go before one can stand at a path: one above it, or all below it.
func (s *Snapshot) InTheWay(file string) (files []string, _ error) {
	found, err := s.find(file)
	if found.mode == treeMode {
		err = s.differences(file, found, entry{}, func(e, _ entry) { files = append(files, e.path) })
	} else if found.mode != 0 && found.path != file {
		files = []string{found.path}
	}
	return files, err
}

// ChangedSince returns the paths of the files in which the commit differs from an earlier one.
func (s *Snapshot) ChangedSince(earlier *Snapshot) (files []string, _ error) {
	err := s.differences("", s.root(), earlier.root(), func(e, _ entry) { files = append(files, e.path) })
	return files, err
}

// differences calls found with both entries, and their path, of each file at or below a path that is not the same in both.
func (s *Snapshot) differences(file string, a, b entry, found func(a, b entry)) error {
	if a.id == b.id && a.mode == b.mode {
		return nil
	}
	isFile := func(e entry) bool { return e.mode != 0 && e.mode != treeMode }
	if isFile(a) || isFile(b) {
		a.path = file
		b.path = file
		found(a, b)
	}
	inA, errA := s.entries(a)
	inB, errB := s.entries(b)
	if err := cmp.Or(errA, errB); err != nil {
		return err
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(inA)), maps.Keys(inB))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if err := s.differences(path.Join(file, name), inA[name], inB[name], found); err != nil {
			return err
		}
	}
	return nil
}
