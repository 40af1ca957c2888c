package eval

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/eval/harbor"
	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
)

// A suite is the tasks that the user chose. There is at least one. The caller must call close.
type suite struct {
	Selection
	setup *task.Setup
	tasks []task.Task
	// repository is nil for Harbor's tasks.
	repository *repotask.Repository
}

func loadSuite(h *host.Host, chosen Selection) (*suite, error) {
	for _, glob := range chosen.Only {
		if _, err := path.Match(glob, ""); err != nil {
			return nil, fmt.Errorf("--task %q is no valid glob; put a backslash before a [ that is part of the name", glob)
		}
	}
	setup, err := task.NewSetup(h, chosen.Grants, chosen.Progress)
	if err != nil {
		return nil, err
	}
	s := &suite{Selection: chosen, setup: setup}
	s.Suite, err = filepath.Abs(s.Suite)
	if err != nil {
		return nil, err
	}
	names, err := s.read()
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no task; a Harbor task is a directory with a task.toml, "+
			"and `paddock eval mine` writes a file of tasks", s.Suite)
	}
	for _, glob := range s.Only {
		if !slices.ContainsFunc(names, func(name string) bool { return matches(glob, name) }) {
			return nil, fmt.Errorf("%s has no task that --task names with %q; the nearest is %q",
				s.Suite, glob, text.Nearest(glob, names))
		}
	}
	return s, nil
}

// read finds the chosen tasks, and returns the names of all.
func (s *suite) read() (names []string, _ error) {
	info, err := os.Stat(s.Suite)
	if err != nil {
		return nil, fmt.Errorf("%w; name a directory of Harbor tasks or a file of tasks, "+
			"which `paddock eval mine` or `paddock eval init` writes", err)
	}
	file := s.Suite
	if info.IsDir() {
		file = filepath.Join(s.Suite, repotask.FileName)
	}
	if !fsinfo.Exists(file) {
		s.tasks, names = harbor.Find(s.setup, s.Suite, s.chooses)
		return names, nil
	}
	workDir, _ := os.Getwd() // it matters only for a file that is in no repository
	s.repository, err = repotask.Open(s.setup, file, workDir)
	if err != nil {
		return nil, err
	}
	all, err := s.repository.Tasks()
	for _, t := range all {
		names = append(names, t.About().Name)
		if s.chooses(t.About().Name) {
			s.tasks = append(s.tasks, t)
		}
	}
	return names, err
}

func matches(glob, name string) bool {
	matched, _ := path.Match(glob, name) // it has been checked
	return matched || glob == name
}

func (s *suite) chooses(name string) bool {
	return len(s.Only) == 0 || slices.ContainsFunc(s.Only, func(glob string) bool { return matches(glob, name) })
}

// unreadable returns the faults of the tasks, if not one of them could be read.
func (s *suite) unreadable() (faults error) {
	for _, t := range s.tasks {
		broken, isBroken := t.(task.Broken)
		if !isBroken || broken.Unsupported {
			return nil
		}
		faults = errors.Join(faults, fmt.Errorf("%s: %w", broken.Name, broken.Err))
	}
	return faults
}

// commit returns the HEAD of the repository that the suite is in or about, or "".
func (s *suite) commit() string {
	dir := s.Suite
	if s.repository != nil {
		dir = s.repository.Root()
	}
	if repository, found := repo.Find(dir); found {
		return repository.Head()
	}
	return ""
}

func (s *suite) close() error {
	if s.repository == nil {
		return nil
	}
	return s.repository.Close()
}
