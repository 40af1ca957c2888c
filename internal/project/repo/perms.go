package repo

import (
	"io/fs"
	"path"
	"path/filepath"
	"sync"
)

// Perms returns the permissions of a file in a tree, given the slash-separated path of its directory there.
// It may be called concurrently.
type Perms func(parent string, info fs.FileInfo) fs.FileMode

// PermsIn takes the executable bit from git's index on a system, named as by runtime.GOOS, whose files have none.
func PermsIn(dir, system string) Perms {
	if system != "windows" {
		return func(_ string, info fs.FileInfo) fs.FileMode { return info.Mode().Perm() }
	}
	repository, _ := Find(dir)
	below, _ := filepath.Rel(repository.Root, dir)
	index := sync.OnceValues(repository.Index)
	return func(parent string, info fs.FileInfo) fs.FileMode {
		tracked, err := index()
		if info.IsDir() || err == nil && tracked.Executable(path.Join(filepath.ToSlash(below), parent, info.Name())) {
			return 0o755
		}
		return 0o644
	}
}
