package harbor

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/paddock/paddock/internal/eval/compose"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// Find returns each task at or below a directory that chosen wants, named by its path from there, and the names of all.
func Find(s *task.Setup, suite string, chosen func(name string) bool) (tasks []task.Task, names []string) {
	add := func(dir string, load func(name string) (task.Task, error)) {
		name, _ := filepath.Rel(suite, dir) // both are absolute
		if name == "." {
			name = filepath.Base(suite)
		}
		name = filepath.ToSlash(name)
		names = append(names, name)
		if !chosen(name) {
			return
		}
		t, err := load(name)
		if err != nil {
			unsupported := errors.As(err, new(unsupportedError)) || errors.As(err, new(compose.Refusal))
			t = task.Broken{Name: name, Err: err, Unsupported: unsupported}
		}
		tasks = append(tasks, t)
	}
	visit := func(dir string, entry fs.DirEntry, err error) error {
		if err != nil {
			add(dir, func(string) (task.Task, error) { return nil, err })
			return nil //nolint:nilerr // It is reported as a task, and stops no other.
		}
		if entry.Type().IsRegular() || !isTask(dir) {
			return nil
		}
		add(dir, func(name string) (task.Task, error) { return load(s, name, dir) })
		if entry.IsDir() { // and not a link to one, for which this would skip its siblings
			return fs.SkipDir
		}
		return nil
	}
	// With the separator, a suite that is a link is followed.
	_ = filepath.WalkDir(suite+string(filepath.Separator), visit) // each error has become a task
	return tasks, names
}

func isTask(dir string) bool {
	return fsinfo.Exists(filepath.Join(dir, "task.toml")) || fsinfo.Exists(filepath.Join(dir, "instruction.md"))
}
