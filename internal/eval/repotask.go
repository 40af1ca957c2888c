package eval

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

//go:embed example.toml
var example string

// WriteExample writes a file of tasks in dir, unless there is one, and returns its path.
func WriteExample(dir string) (string, error) {
	path := filepath.Join(dir, repoTasksFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", fmt.Errorf("%w; edit that file, or remove it first", err)
	}
	_, err = file.WriteString(example)
	return path, errors.Join(err, file.Close())
}

// repoEntry is a task as the file has it.
type repoEntry struct {
	Name, Prompt, Revision, Solution, Verify, Timeout string
	Hidden                                            []string
}

// A repoTask is a task in the user's own repository, run staged on a checkout that has no history.
type repoTask struct {
	taskInfo
	repoEntry
	setup   *setup
	project box.Config
	// file is the file of tasks, from the repository's root.
	file string

	prepared sync.Once
	// checkout has the directories "tree" and "hidden", and "solution.patch".
	checkout string
	err      error
}

func (t *repoTask) about() taskInfo { return t.taskInfo }

func loadRepoTasks(s *setup, path string) ([]task, error) {
	var file struct{ Tasks []repoEntry }
	unknown, err := readTOML(path, &file)
	if err != nil {
		return nil, err
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf("%s: unknown key %s; "+
			"each [[tasks]] takes name, prompt, revision, solution, hidden, verify and timeout", path, unknown[0])
	}
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path)) // the file has just been read there
	repository, found := repo.Find(dir)
	if !found {
		return nil, fmt.Errorf("%s is not in a git repository; its tasks are about the one that holds it", path)
	}
	project, err := s.settings.Sandbox(repository.Root, string(policy.Staged), nil)
	if err != nil {
		return nil, err
	}
	fromRoot, _ := filepath.Rel(repository.Root, filepath.Join(dir, filepath.Base(path))) // both are absolute
	var tasks []task
	for i, entry := range file.Tasks {
		entry.fillIn(project.Policy.Verify)
		info, err := entry.check(tasks)
		if err != nil {
			return nil, fmt.Errorf("%s: task %d: %w", path, i+1, err)
		}
		tasks = append(tasks, &repoTask{
			taskInfo:  info,
			repoEntry: entry,
			setup:     s,
			project:   box.Config{Sandbox: project},
			file:      filepath.ToSlash(fromRoot),
		})
	}
	return tasks, nil
}

// fillIn trims the entry's values, and gives it the defaults.
func (e *repoEntry) fillIn(projectVerify string) {
	e.Name = strings.TrimSpace(e.Name)
	e.Revision = cmp.Or(strings.TrimSpace(e.Revision), "HEAD")
	e.Solution = strings.TrimSpace(e.Solution)
	e.Verify = cmp.Or(strings.TrimSpace(e.Verify), projectVerify)
}

func (e *repoEntry) check(earlier []task) (taskInfo, error) {
	timeout, err := time.ParseDuration(cmp.Or(strings.TrimSpace(e.Timeout), "0"))
	if err != nil || timeout < 0 {
		return taskInfo{}, fmt.Errorf(`its timeout is %q; write it as "10m"`, e.Timeout)
	}
	nameTaken := slices.ContainsFunc(earlier, func(t task) bool { return t.about().name == e.Name })
	switch {
	case e.Name == "" || nameTaken:
		return taskInfo{}, errors.New("it needs a name that no other task has")
	case strings.TrimSpace(e.Prompt) == "":
		return taskInfo{}, errors.New("it needs a prompt")
	case e.Verify == "":
		return taskInfo{}, errors.New("it needs a verify command, of its own or in the project's policy")
	}
	for _, file := range e.Hidden {
		if !wire.Path(file).Local() || strings.Contains(file, `\`) {
			return taskInfo{}, errors.New("hidden paths start at the repository's root, " +
				"with / between names and no dots for a directory")
		}
	}
	return taskInfo{name: e.Name, prompt: e.Prompt, timeout: timeout}, nil
}
