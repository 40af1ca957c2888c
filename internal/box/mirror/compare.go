package mirror

import (
	"cmp"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/project/fsinfo"
)

const maxWorkers = 8

// outdated returns the directories that are no longer as they were sent, and those above them. It reads no file.
// It calls first as soon as it has found one.
func (l *lister) outdated(sent *manifest, first func()) map[string]bool {
	var (
		workers sync.WaitGroup
		mu      sync.Mutex
	)
	found := map[string]bool{}
	note := func(dir string) {
		mu.Lock()
		defer mu.Unlock()
		if len(found) == 0 {
			first()
		}
		for ; !found[dir]; dir = path.Dir(dir) {
			found[dir] = true
		}
	}
	dirs := make(chan string, len(sent.Dirs))
	for _, dir := range likeliestFirst(sent) {
		dirs <- dir
	}
	close(dirs)
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		workers.Go(func() {
			for dir := range dirs {
				if !l.holds(dir, sent.Dirs[dir]) {
					note(dir)
				}
			}
		})
	}
	workers.Wait()
	return found
}

// likeliestFirst orders a manifest's directories. Where the user was last at work is where the next change mostly is.
func likeliestFirst(sent *manifest) []string {
	// A ranked is a directory, and when a file in it last changed.
	type ranked struct {
		dir    string
		latest int64
	}
	var all []ranked
	for dir, f := range sent.Dirs {
		all = append(all, ranked{dir, f.Latest})
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Compare(b.latest, a.latest) })
	dirs := make([]string, len(all))
	for i, r := range all {
		dirs[i] = r.dir
	}
	return dirs
}

// holds reports whether a directory is still as it was sent. In doubt it is not.
func (l *lister) holds(dir string, sent folder) bool {
	full := filepath.Join(l.Dir, filepath.FromSlash(dir))
	if sent.Masked == l.maskedIn(dir) && unchanged(full, sent) {
		return true
	}
	opened, err := fsinfo.OpenDir(full)
	if err != nil {
		return false
	}
	defer opened.Close()
	own, err := opened.Stat()
	if err != nil || l.Perms(dir, own) != sent.Perm {
		return false
	}
	infos, err := l.list(dir, opened)
	return err == nil && slices.EqualFunc(slices.Collect(sent.Entries.all), infos, func(e entry, info fs.FileInfo) bool {
		return e.current(l.describe(dir, info))
	})
}
