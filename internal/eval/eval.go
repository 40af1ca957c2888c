// Package eval runs tasks with known checks against models, under the loop and the sandbox of daily use.
package eval

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
)

// The agents that validate a suite: one applies each task's solution, and the other does nothing.
const (
	Oracle = "oracle"
	Nop    = "nop"
)

// Options describes a run.
type Options struct {
	// Host runs the trials.
	Host *host.Host
	// Suite is a Harbor task, a directory of them, or a file of tasks for a repository.
	Suite string
	// Only holds globs for the tasks to run.
	Only             []string
	Agent            string
	Backends         []string
	Repeat, Parallel int
	MaxTurns         int
	MaxCostUSD       float64
	// Strict ends the agent's processes before verification.
	Strict, Resume bool
	OutDir         string
	// AllowHosts and AllowPublic bound the network that tasks may ask for, and Env names the variables that they may.
	AllowHosts  []string
	AllowPublic bool
	Env         []string

	// Progress is told of builds, and Watch of each trial that starts or ends.
	Progress func(line string)
	Watch    func(State)

	settings *config.Config
}

// A task is one problem, in either format.
type task interface {
	about() brief
	// stage prepares the task, once, and returns a new trial of it.
	stage(ctx context.Context) (stage, error)
}

type brief struct {
	name, prompt string
	// timeout is the agent's. Zero is the default.
	timeout time.Duration
}

// A stage is where one trial takes place.
type stage interface {
	config() box.Config
	// open starts the agent's sandbox.
	open(ctx context.Context, config box.Config) (*box.Sandbox, error)
	// solve applies the task's own solution, and returns what that printed.
	solve(ctx context.Context) (string, error)
	// judge fills in the reward, the diff and what it noticed. An error is not the agent's doing.
	judge(ctx context.Context, r *record) error
	close() error
}

const shortFile = "paddock-eval.toml"

func load(o *Options) (tasks []task, err error) {
	info, err := os.Stat(o.Suite)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w; name a directory of Harbor tasks or a file of tasks, which `paddock eval init` writes", err)
	case !info.IsDir():
		tasks, err = loadShort(o, o.Suite)
	case fsinfo.Exists(filepath.Join(o.Suite, shortFile)):
		tasks, err = loadShort(o, filepath.Join(o.Suite, shortFile))
	default:
		err = filepath.WalkDir(o.Suite+string(filepath.Separator), func(dir string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || entry.Type().IsRegular():
				return err
			case !fsinfo.Exists(filepath.Join(dir, "task.toml")) && !fsinfo.Exists(filepath.Join(dir, "instruction.md")):
				return nil
			}
			name, _ := filepath.Rel(o.Suite, dir)
			if name == "." {
				name = filepath.Base(o.Suite)
			}
			t, err := loadHarbor(o, filepath.ToSlash(name), dir)
			if tasks = append(tasks, t); err == nil && entry.IsDir() {
				return fs.SkipDir
			}
			return err
		})
	}
	if err != nil {
		return nil, err
	}
	tasks = slices.DeleteFunc(tasks, func(t task) bool {
		return len(o.Only) > 0 && !slices.ContainsFunc(o.Only, func(glob string) bool { ok, _ := filepath.Match(glob, t.about().name); return ok })
	})
	if len(tasks) == 0 {
		return nil, fmt.Errorf("%s has no task%s; a Harbor task is a directory with a task.toml, and `paddock eval init` writes a file of tasks", o.Suite, strings.Repeat(" that --task names", min(len(o.Only), 1)))
	}
	return tasks, nil
}

// A contender is a column of the results.
type contender struct {
	Label string `json:"backend"`
	Model string `json:"model,omitempty"`

	request session.Request
}

// contenders checks each backend before any trial runs.
func contenders(ctx context.Context, manager *session.Manager, o *Options) (all []contender, err error) {
	if o.Agent == Oracle || o.Agent == Nop {
		if len(o.Backends) > 0 {
			return nil, fmt.Errorf("the agent %s uses no model; leave --backend out", o.Agent)
		}
		return []contender{{Label: o.Agent}}, nil
	}
	names, err := o.settings.BackendNames()
	if err != nil {
		return nil, err
	}
	labels := o.Backends
	if len(labels) == 0 {
		labels = []string{""}
	}
	for i, label := range labels {
		c := contender{Label: label, request: session.Request{Tool: "eval", Prompt: "check", Agent: o.Agent, Backend: label, Supplied: &session.SuppliedSandbox{}}}
		if backend, model, found := strings.Cut(label, "/"); found && !slices.Contains(names, label) {
			c.request.Backend, c.request.Model = backend, model
		}
		if slices.Contains(labels[:i], label) {
			return nil, fmt.Errorf("--backend %s is given twice; use --repeat for more trials", label)
		}
		var name string
		if name, c.Model, err = manager.Check(ctx, c.request); err != nil {
			return nil, err
		} else if label == "" {
			c.Label = name
		}
		all = append(all, c)
	}
	return all, nil
}
