package repo

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

// tips returns, sorted, each object that a name in the repository leads to: a branch, a tag, a stash,
// the HEAD of any worktree, or an entry in the log of one of those.
func (r Repo) tips(store *objectStore) []objectID {
	ids := map[objectID]bool{}
	note := func(text string) {
		if len(text) == 2*store.idBytes {
			ids[store.parseID(text)] = true
		}
	}
	// In all of these files a line starts with one or two ids.
	noteFile := func(file string) {
		content, _ := fsinfo.ReadFile(file, maxRefs)
		for line := range strings.Lines(string(content)) {
			fields := strings.Fields(line[:min(len(line), 4*store.idBytes+2)])
			for _, field := range fields[:min(len(fields), 2)] {
				note(field)
			}
		}
	}
	for _, gitDir := range r.gitDirs() {
		entries, _ := os.ReadDir(gitDir)
		for _, e := range entries {
			if name := e.Name(); strings.HasSuffix(name, "HEAD") || name == "packed-refs" || name == "AUTO_MERGE" {
				noteFile(filepath.Join(gitDir, name))
			}
		}
		for _, dir := range []string{"refs", "logs"} {
			_ = filepath.WalkDir(filepath.Join(gitDir, dir), func(file string, e fs.DirEntry, err error) error {
				if err == nil && !e.IsDir() {
					noteFile(file)
				}
				return nil
			})
		}
		table := reftable{refs: map[string]string{}, stashLog: map[string]string{}, logged: map[string]bool{}}
		table.readStack(gitDir)
		for _, id := range slices.AppendSeq(slices.Collect(maps.Values(table.refs)), maps.Keys(table.logged)) {
			note(id)
		}
	}
	delete(ids, "")
	return slices.Sorted(maps.Keys(ids))
}

// gitDirs returns the git directory of each worktree.
func (r Repo) gitDirs() []string {
	gitDirs := []string{r.CommonDir}
	worktrees, _ := os.ReadDir(filepath.Join(r.CommonDir, "worktrees"))
	for _, worktree := range worktrees {
		gitDirs = append(gitDirs, filepath.Join(r.CommonDir, "worktrees", worktree.Name()))
	}
	return gitDirs
}
