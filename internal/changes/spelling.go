package changes

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/pattern"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
)

// removals is the paths that a plan removes.
// In the sandbox two spellings are two files, and in the project they may be one.
type removals struct {
	paths map[string]bool
	// spellings holds the same paths by what all their spellings have in common.
	spellings map[string]string
}

func removedPaths(files []File) removals {
	r := removals{paths: map[string]bool{}, spellings: map[string]string{}}
	for _, f := range files {
		if f.Ours.Mode == patch.Absent {
			r.paths[string(f.Path)] = true
			r.spellings[pattern.Fold(string(f.Path))] = string(f.Path)
		}
	}
	return r
}

// sameFile reports whether two paths of the project name one file.
func (p project) sameFile(a, b string) bool {
	first, errFirst := p.Lstat(filepath.FromSlash(a))
	second, errSecond := p.Lstat(filepath.FromSlash(b))
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// removedAlias returns the other spelling under which the file at a path is being removed, or "".
func (p project) removedAlias(file string, removed removals) string {
	alias := removed.spellings[pattern.Fold(file)]
	if alias == "" || alias == file || !p.sameFile(file, alias) {
		return ""
	}
	return alias
}

// findClashes adds to conflicts the writes that the project's file system would take for one and the same.
func (p project) findClashes(writes []step, conflicts conflictError) {
	first := map[string]wire.Path{}
	for _, s := range writes {
		key := pattern.Fold(string(s.Path))
		if other, found := first[key]; found && fsinfo.IgnoresCase(p.Name()) {
			conflicts[s.Path] = "this file system cannot tell it from " + patch.Quote(string(other))
		}
		first[key] = s.Path
	}
}

// respellings returns the steps for directories whose names change only in letter case. Removing their files
// is not enough where ignored or hidden ones stay behind, since the new names would open the old directories.
func (p project) respellings(writes []step, removed removals) (steps []step) {
	judged := map[string]bool{}
	for _, s := range writes {
		alias := p.removedAlias(string(s.Path), removed)
		if alias == "" {
			continue
		}
		from := strings.Split(alias, "/")
		to := strings.Split(string(s.Path), "/")
		for depth := 1; depth < len(to); depth++ {
			dir := strings.Join(from[:depth], "/")
			if !judged[dir] && from[depth-1] != to[depth-1] && p.onlyUnlistedStay(dir, removed) {
				steps = append(steps, step{From: wire.Path(dir), Path: wire.Path(strings.Join(to[:depth], "/"))})
			}
			judged[dir] = true
		}
	}
	return steps
}

func (p project) onlyUnlistedStay(dir string, removed removals) bool {
	ignores := repo.NewIgnores(p.Name(), nil)
	files, err := p.filesUnder(dir)
	return err == nil && !slices.ContainsFunc(files, func(file string) bool {
		return !removed.paths[file] && !ignores.Ignored(file, false) && !mask.SecretName(file)
	})
}

// respell does nothing if the directory has gone with its last file.
func (p project) respell(from, to string) error {
	if !p.sameFile(from, to) {
		return nil
	}
	err := p.Rename(filepath.FromSlash(from), filepath.FromSlash(to))
	if errors.Is(err, fs.ErrExist) {
		return nil // the file system keeps no letter case at all
	}
	return err
}
