// Package eval runs tasks with known checks against models, under the loop and the sandbox of daily use.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// The agents that validate a suite: one applies each task's solution, and the other does nothing.
const (
	Oracle = "oracle"
	Nop    = "nop"
)

// Options describes a run.
type Options struct {
	// Suite is a Harbor task, a directory of them, or a file of tasks for a repository.
	Suite string
	// Only holds globs for the tasks to run.
	Only             []string
	Agent            string
	Backends         []string
	Repeat, Parallel int
	MaxTurns         int
	MaxCostUSD       float64
	Tries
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
}

// Tries says how hard each trial's delegation tries. Only a verify command that the agent may see can guide that.
type Tries struct {
	Repairs  int      `json:"repairs,omitempty"`
	Escalate []string `json:"escalate,omitempty"`
	Attempts int      `json:"attempts,omitempty"`
}

func (o Options) check() error {
	switch {
	case o.Repeat < 1 || o.Parallel < 1 || o.MaxTurns < 1 || o.Attempts < 1:
		return errors.New("--repeat, --parallel, --attempts and --max-turns must be at least 1")
	case o.MaxCostUSD < 0 || math.IsNaN(o.MaxCostUSD):
		return errors.New("--max-budget-usd must not be negative")
	case o.Agent == config.A2A:
		return errors.New("a remote agent cannot work in a task's container; use builtin, claude, codex, oracle or nop")
	}
	rules := policy.Default()
	rules.Allow = o.AllowHosts
	if err := rules.Validate(); err != nil {
		return fmt.Errorf("--allow-host: %w", err)
	}
	return nil
}

// usesModel is false for the agents that validate a suite.
func (o Options) usesModel() bool { return o.Agent != Oracle && o.Agent != Nop }

// setup is what all tasks of a run share: the checked options, the host, and the user's settings at the start.
type setup struct {
	Options
	host     *host.Host
	settings *config.Config
}

func newSetup(h *host.Host, o Options) (*setup, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	settings, err := h.Config()
	if err != nil {
		return nil, err
	}
	for _, name := range o.Env {
		if settings.Getenv(name) == "" {
			return nil, fmt.Errorf("--env names %.40q, which is not set; "+
				"give only the name, and set it in the environment", name)
		}
	}
	o.Suite, err = filepath.Abs(o.Suite)
	if err != nil {
		return nil, err
	}
	return &setup{Options: o, host: h, settings: settings}, nil
}

// variableReference matches ${NAME} and ${NAME:-default}.
var variableReference = text.Pattern(`^\$\{([^}:]+)(:-(.*))?\}$`)

// variables fills in the references in a task's variables, from only those variables of the host that the user named.
func (s *setup) variables(given map[string]string) (map[string]string, error) {
	filled := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		parts := variableReference().FindStringSubmatch(given[name])
		if parts == nil {
			filled[name] = given[name]
			continue
		}
		wanted := parts[1]
		hasDefault := parts[2] != ""
		switch {
		case slices.Contains(s.Env, wanted):
			filled[name] = s.settings.Getenv(wanted)
		case hasDefault:
			filled[name] = parts[3]
		default:
			return nil, fmt.Errorf("the task asks for this machine's variable %[1]s; "+
				"if you trust it with that, pass --env %[1]s", wanted)
		}
	}
	return filled, nil
}

// A contender is a backend under test, and so a column of the results.
type contender struct {
	Label string `json:"backend"`
	Model string `json:"model,omitempty"`

	request session.Request
}

// contenders checks each backend before any trial runs.
func (s *setup) contenders(ctx context.Context, manager *session.Manager) ([]contender, error) {
	if !s.usesModel() {
		if len(s.Backends) > 0 {
			return nil, fmt.Errorf("the agent %s uses no model; leave --backend out", s.Agent)
		}
		return []contender{{Label: s.Agent}}, nil
	}
	labels := s.Backends
	if len(labels) == 0 {
		labels = []string{""} // the default backend
	}
	var all []contender
	for i, label := range labels {
		choice, err := s.settings.ParseBackend(label)
		if err != nil {
			return nil, err
		}
		if slices.Contains(labels[:i], label) {
			return nil, fmt.Errorf("--backend %s is given twice; use --repeat for more trials", label)
		}
		request := session.Request{
			Tool:     "eval",
			Prompt:   "check",
			Agent:    s.Agent,
			Backend:  choice.Backend,
			Model:    choice.Model,
			Repairs:  &s.Repairs,
			Escalate: append([]string{}, s.Escalate...), // never the user's default, which would blur what is measured
			Attempts: s.Attempts,
			Supplied: &session.SuppliedSandbox{Config: box.Config{Layer: "to be made"}},
		}
		backend, model, err := manager.Check(ctx, request)
		if err != nil {
			return nil, err
		}
		all = append(all, contender{Label: cmp.Or(label, backend), Model: model, request: request})
	}
	return all, nil
}
