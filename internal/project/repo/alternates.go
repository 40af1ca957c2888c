package repo

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

// An Alternate is another repository's directory of objects, which this one borrows, as after `git clone --shared`.
type Alternate struct {
	// Dir is its real path, and Named the absolute path under which git looks for it.
	Dir, Named string
}

const (
	// maxAlternateDepth is how far git follows an alternate's own alternates.
	maxAlternateDepth = 5
	// maxAncestors bounds the search for a commit that a repository has borrowed.
	maxAncestors = 20_000
)

// alternatesOf lists those of a directory of objects, and theirs in turn.
func alternatesOf(objects string, depth int) (all []Alternate) {
	content, _ := fsinfo.ReadFile(filepath.Join(objects, "info", "alternates"), maxPointer)
	for line := range strings.Lines(string(content)) {
		named := strings.TrimSpace(line)
		dir := resolve(objects, named)
		if dir == "" || dir == objects || depth > maxAlternateDepth {
			continue
		}
		if !filepath.IsAbs(named) {
			named = filepath.Join(objects, named)
		}
		for _, found := range append([]Alternate{{Dir: dir, Named: filepath.Clean(named)}}, alternatesOf(dir, depth+1)...) {
			if !slices.Contains(all, found) {
				all = append(all, found)
			}
		}
	}
	return all
}

// Alternates returns those that the repository really borrows from, and the others that it names.
// Any archive can name any directory, so one counts only if it has a commit of this repository's history.
func (r Repo) Alternates() (borrowed, unrelated []Alternate) {
	if r.GitDir == "" {
		return nil, nil
	}
	unrelated = alternatesOf(filepath.Join(r.CommonDir, "objects"), 1)
	if len(unrelated) == 0 {
		return nil, nil
	}
	all := r.objects()
	stores := map[Alternate]*objectStore{}
	for _, alternate := range unrelated {
		stores[alternate] = storeOf([]string{alternate.Dir}, all.idBytes)
	}
	commit := all.parseID(r.Head())
	for range maxAncestors {
		unrelated = slices.DeleteFunc(unrelated, func(alternate Alternate) bool {
			_, _, hasIt := stores[alternate].locate(commit)
			if hasIt {
				borrowed = append(borrowed, alternate)
			}
			return hasIt
		})
		if len(unrelated) == 0 {
			break
		}
		_, parents := all.readCommit(commit)
		if len(parents) == 0 {
			break
		}
		commit = parents[0]
	}
	return borrowed, unrelated
}
