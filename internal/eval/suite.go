package eval

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/tomlx"
)

const (
	// repoTasksFile is the usual name of a file of tasks for a repository.
	repoTasksFile = "paddock-eval.toml"
	maxTaskFile   = 1 << 20
	// defaultTimeout bounds a build, a verifier or a command for which the task sets no limit.
	defaultTimeout = 10 * time.Minute
)

// A task is one problem, in either format.
type task interface {
	about() taskInfo
	// newTrial prepares the task, once, and returns the sandbox for another try at it.
	newTrial(ctx context.Context) (trialSandbox, error)
}

// taskInfo is what a task of either format tells the agent and the reports.
type taskInfo struct {
	name, prompt string
	// timeout is the agent's. Zero is the default.
	timeout time.Duration
}

// A trialSandbox is where one try at a task takes place, from the agent's start to the verdict.
type trialSandbox interface {
	config() box.Config
	// open starts the agent's sandbox.
	open(ctx context.Context, config box.Config) (*box.Sandbox, error)
	// supply says where a delegation works, and what may check its work.
	supply(request *session.Request)
	// solve applies the task's own solution, and returns what that printed.
	solve(ctx context.Context) (string, error)
	// judge fills in the reward, the diff and what it noticed. An error is not the agent's doing.
	judge(ctx context.Context, r *record) error
	close() error
}

// loadTasks returns the tasks of the suite that the user chose. There is at least one.
func (s *setup) loadTasks() ([]task, error) {
	tasks, err := s.loadSuite()
	if err != nil {
		return nil, err
	}
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return !s.chooses(t.about().name) })
	if len(tasks) > 0 {
		return tasks, nil
	}
	lacking := "task"
	if len(s.Only) > 0 {
		lacking = "task that --task names"
	}
	return nil, fmt.Errorf("%s has no %s; a Harbor task is a directory with a task.toml, "+
		"and `paddock eval init` writes a file of tasks", s.Suite, lacking)
}

func (s *setup) chooses(name string) bool {
	for _, glob := range s.Only {
		if matches, _ := filepath.Match(glob, name); matches {
			return true
		}
	}
	return len(s.Only) == 0
}

func (s *setup) loadSuite() ([]task, error) {
	info, err := os.Stat(s.Suite)
	if err != nil {
		return nil, fmt.Errorf("%w; name a directory of Harbor tasks or a file of tasks, "+
			"which `paddock eval init` writes", err)
	}
	if !info.IsDir() {
		return loadRepoTasks(s, s.Suite)
	}
	if file := filepath.Join(s.Suite, repoTasksFile); fsinfo.Exists(file) {
		return loadRepoTasks(s, file)
	}
	if s.Repairs > 0 || s.Attempts > 1 {
		s.Progress("Notice: a Harbor task has only hidden tests, so --repairs and --attempts change nothing here.")
	}
	return s.findHarborTasks()
}

// findHarborTasks loads each task at or below the suite's directory, and names it by its path from there.
func (s *setup) findHarborTasks() ([]task, error) {
	var tasks []task
	visit := func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type().IsRegular() {
			return err
		}
		if !fsinfo.Exists(filepath.Join(dir, "task.toml")) && !fsinfo.Exists(filepath.Join(dir, "instruction.md")) {
			return nil
		}
		name, _ := filepath.Rel(s.Suite, dir) // both are absolute
		if name == "." {
			name = filepath.Base(s.Suite)
		}
		t, err := loadHarborTask(s, filepath.ToSlash(name), dir)
		if err != nil {
			return err
		}
		tasks = append(tasks, t)
		if entry.IsDir() { // and not a link to one, for which this would skip its siblings
			return fs.SkipDir
		}
		return nil
	}
	// With the separator, a suite that is a link is followed.
	err := filepath.WalkDir(s.Suite+string(filepath.Separator), visit)
	return tasks, err
}

func readText(path string, limit int64) (string, error) {
	content, err := fsinfo.ReadFile(path, limit)
	if err != nil {
		return "", err
	}
	decoded, err := text.Decode(content)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return decoded, nil
}

// readTOML returns the keys that the value has no place for, each with its line.
func readTOML[T any](path string, into *T) (unknown []string, _ error) {
	content, err := readText(path, maxTaskFile)
	if err != nil {
		return nil, err
	}
	keys, err := tomlx.Decode(content, into)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, key := range keys {
		unknown = append(unknown, fmt.Sprintf("%s (line %d)", key.Name, key.Line))
	}
	return unknown, nil
}
