// Package mine makes tasks for an evaluation from a repository's history.
package mine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
)

// Options describes a run.
type Options struct {
	// Out is the file of tasks, and Dir the working directory. Both are absolute.
	Out, Dir string
	// Limit is how many tasks from history the file is to have.
	Limit, Parallel int
	// Since, unless it is zero, leaves out older commits.
	Since time.Time
	// Backend, if set, writes the statements.
	Backend string
	// Progress is told of builds, and Watch of each candidate as it is decided.
	Progress func(line string)
	Watch    func(Decision, Summary)
}

// A Decision is what came of one candidate. With no Reason, it is kept.
type Decision struct {
	Name   string
	Reason Reason
	// Notes has the details of the reason, or the marks of the task.
	Notes []string
}

// Summary counts a run's work so far.
type Summary struct {
	Commits, Candidates int
	// Tasks counts those from history in the file, and Added those of them that this run has added.
	Tasks, Added, Marked int
	Dropped              map[Reason]int
	// Shallow is set if the clone lacks the older history.
	Shallow bool
}

// A Miner is a run that has been checked. The caller must call Close.
type Miner struct {
	Options
	manager    *session.Manager
	setup      *task.Setup
	repository *repotask.Repository
	notebook   *notebook
	// conditions differs whenever the outcome of proving a candidate could.
	conditions string
	// writer asks the Backend, and writerName is its model's.
	writer     session.Request
	writerName string
	// inFile holds the solutions of the file's tasks, as they are written.
	inFile  []string
	summary Summary
}

// New finds the repository, and reads the file if there is one. Its errors are the user's to mend.
func New(ctx context.Context, manager *session.Manager, o Options) (_ *Miner, err error) {
	if o.Limit < 1 || o.Parallel < 1 {
		return nil, errors.New("--limit and --parallel must be at least 1")
	}
	m := &Miner{Options: o, manager: manager, summary: Summary{Dropped: map[Reason]int{}}}
	m.setup, err = task.NewSetup(manager.Host(), task.Grants{}, o.Progress)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(m.openRepository(), m.findWriter(ctx)); err != nil {
		return nil, err
	}
	m.notebook, err = m.openNotebook()
	if err != nil {
		return nil, err
	}
	if err := m.readFile(); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (m *Miner) openRepository() (err error) {
	m.repository, err = repotask.Open(m.setup, m.Out, m.Dir)
	if err != nil {
		return err
	}
	if dir, _ := filepath.EvalSymlinks(m.Dir); !fsinfo.Contains(m.repository.Root(), dir) {
		return fmt.Errorf("--out lies in the repository %s, which its tasks would be about; run this there", m.repository.Root())
	}
	if m.repository.Verify == "" {
		return errors.New("the project's policy has no verify command to run its tests; run `paddock init --yes` first")
	}
	m.conditions = m.repository.PolicyHash() + m.repository.Verify
	return nil
}

func (m *Miner) findWriter(ctx context.Context) error {
	if m.Backend == "" {
		return nil
	}
	choice, err := m.setup.Settings.ParseBackend(m.Backend)
	if err != nil {
		return err
	}
	m.writer = session.Request{Spec: spec.Spec{Tool: "eval", Prompt: "check", OneShot: true}}
	m.writer.Settings = spec.Settings{Backend: choice.Backend, Model: choice.Model}
	m.writer.Defaults.Timeout = writeTimeout
	plan, err := m.manager.Check(ctx, m.writer)
	m.writerName = plan.Model
	return err
}

// readFile notes the tasks that an earlier run, or the user, has written.
func (m *Miner) readFile() error {
	if !fsinfo.Exists(m.Out) {
		return m.notebook.forget(m.Out)
	}
	entries, err := m.repository.Entries()
	if err != nil {
		return err
	}
	content, err := os.ReadFile(m.Out)
	if bytes.IndexByte(content, 0) >= 0 {
		return fmt.Errorf("%s is saved as UTF-16, so nothing can be added to it; save it as UTF-8", m.Out)
	}
	for _, entry := range entries {
		const shortestID = 7
		if solution := strings.ToLower(strings.TrimSpace(entry.Solution)); len(solution) >= shortestID {
			m.inFile = append(m.inFile, solution)
		}
	}
	m.summary.Tasks = len(m.inFile)
	return err
}

// Close releases the repository.
func (m *Miner) Close() error { return errors.Join(m.notebook.lock.Close(), m.repository.Close()) }
