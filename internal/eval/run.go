package eval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

const (
	format    = 1
	maxTrials = 1_000_000
)

// ErrBudget ends a run that has cost as much as it may.
var ErrBudget = errors.New("the run reached --max-budget-usd; raise that, and continue with --resume")

// State is a run at one moment.
type State struct {
	tally
	Total    int
	SpentUSD float64
	Running  []string
	// Ended is the trial that has just ended, if one has.
	Ended *Trial
}

// Run is an evaluation that has been checked. The caller must call Close.
type Run struct {
	options    *Options
	manager    *session.Manager
	tasks      []task
	contenders []contender
	lock       *flock.Flock
	stop       context.CancelCauseFunc

	mu    sync.Mutex
	state State
}

// manifest is what a resumed run must have in common with the first.
type manifest struct {
	Format     int         `json:"format"`
	Agent      string      `json:"agent"`
	Strict     bool        `json:"strict"`
	MaxTurns   int         `json:"max_turns"`
	Contenders []contender `json:"backends"`
}

func (o *Options) check() (err error) {
	rules := policy.Default()
	rules.Allow = o.AllowHosts
	switch {
	case o.Repeat < 1 || o.Parallel < 1 || o.MaxTurns < 1:
		return errors.New("--repeat, --parallel and --max-turns must be at least 1")
	case o.MaxCostUSD < 0 || math.IsNaN(o.MaxCostUSD):
		return errors.New("--max-budget-usd must not be negative")
	case o.Agent == config.A2A:
		return errors.New("a remote agent cannot work in a task's container; use builtin, claude, codex, oracle or nop")
	case rules.Validate() != nil:
		return fmt.Errorf("--allow-host: %w", rules.Validate())
	}
	if o.settings, err = o.Host.Config(); err != nil {
		return err
	}
	for _, name := range o.Env {
		if o.settings.Getenv(name) == "" {
			return fmt.Errorf("--env names %.40q, which is not set; give only the name, and set it in the environment", name)
		}
	}
	o.Suite, err = filepath.Abs(o.Suite)
	return err
}

// New reads the suite and claims the output directory. Its errors are the user's to mend.
func New(ctx context.Context, manager *session.Manager, o Options) (_ *Run, err error) {
	run := &Run{options: &o, manager: manager}
	if err := o.check(); err != nil {
		return nil, err
	}
	if run.tasks, err = load(&o); err != nil {
		return nil, err
	}
	if run.contenders, err = contenders(ctx, manager, &o); err != nil {
		return nil, err
	}
	if run.state.Total = len(run.tasks) * len(run.contenders) * min(o.Repeat, maxTrials+1); run.state.Total > maxTrials {
		return nil, errors.New("that is over the limit of 1,000,000 trials; lower --repeat")
	}
	if err := os.MkdirAll(filepath.Join(o.OutDir, "trials"), 0o755); err != nil {
		return nil, fmt.Errorf("--out-dir: %w", err)
	}
	run.lock = flock.New(filepath.Join(o.OutDir, "trials", "lock"))
	if free, err := run.lock.TryLock(); !free {
		return nil, errors.Join(fmt.Errorf("another evaluation is writing to %s; give another --out-dir", o.OutDir), err)
	}
	path, want := filepath.Join(o.OutDir, "trials", "run.json"), jsonx.Indented(manifest{format, o.Agent, o.Strict, o.MaxTurns, run.contenders})
	switch earlier, missing := os.ReadFile(path); {
	case missing != nil:
		err = atomicwriter.WriteFile(path, want, 0o644)
	case !o.Resume:
		err = fmt.Errorf("%s holds an earlier run; finish that with --resume, or give another --out-dir", o.OutDir)
	case string(earlier) != string(want):
		err = fmt.Errorf("--resume needs the agent, backends, models, --strict and --max-turns of the first run, which %s lists", path)
	}
	if err != nil {
		return nil, errors.Join(err, run.Close())
	}
	return run, nil
}

// Close releases the output directory.
func (run *Run) Close() error { return run.lock.Close() }

// file names a trial's record. A task's name can hold anything, so it is hashed.
func (run *Run) file(t Trial) string {
	return filepath.Join(run.options.OutDir, "trials", fmt.Sprintf("%.8x-%d.json", sha256.Sum256([]byte(t.Task+"\x00"+t.Backend)), t.Attempt))
}

func (run *Run) read(t Trial) (r record, found bool) {
	content, err := os.ReadFile(run.file(t))
	return r, err == nil && json.Unmarshal(content, &r) == nil
}

// Execute runs the trials that have no verdict yet. Beside an error it returns those that ended.
func (run *Run) Execute(ctx context.Context) (*Results, error) {
	ctx, run.stop = context.WithCancelCause(ctx)
	defer run.stop(nil)
	trials, pending := make([]Trial, 0, run.state.Total), []func(){}
	// A run that is cut short has tried every task about as often.
	for attempt := range run.options.Repeat {
		for _, t := range run.tasks {
			for _, c := range run.contenders {
				trials = append(trials, Trial{Task: t.about().name, Backend: c.Label, Attempt: attempt + 1})
				trial := &trials[len(trials)-1]
				earlier, found := run.read(*trial)
				if run.spend(earlier.spent()); found && earlier.Outcome != Error {
					*trial = earlier.Trial
					run.state.add(trial.Outcome)
					continue
				}
				trial.WastedUSD = earlier.spent()
				pending = append(pending, func() { run.conduct(ctx, t, c, trial) })
			}
		}
	}
	var workers errgroup.Group
	workers.SetLimit(run.options.Parallel)
	for _, conduct := range pending {
		workers.Go(func() error { conduct(); return nil })
	}
	_ = workers.Wait()
	results := summarize(slices.DeleteFunc(trials, func(t Trial) bool { return t.Outcome == "" }), run.contenders, run.state.Total)
	results.Summary.SpentUSD = run.state.SpentUSD
	if results.Summary.Unfinished == 0 && errors.Is(context.Cause(ctx), ErrBudget) {
		return results, nil
	}
	return results, context.Cause(ctx)
}

func (run *Run) conduct(ctx context.Context, t task, c contender, trial *Trial) {
	if ctx.Err() != nil {
		return
	}
	name := fmt.Sprintf("%s · %s · %d", trial.Task, trial.Backend, trial.Attempt)
	run.update(nil, func(s *State) { s.Running = append(s.Running, name) })
	r := run.attempt(ctx, t, c, *trial)
	// A trial that was cut short is no error, but what it cost still counts when the run is resumed.
	var ended *Trial
	if err := atomicwriter.WriteFile(run.file(*trial), jsonx.Raw(r), 0o644); err != nil {
		run.stop(fmt.Errorf("save a trial: %w", err))
	} else if r.Outcome != Error || ctx.Err() == nil {
		*trial, ended = r.Trial, trial
	}
	run.update(ended, func(s *State) { s.Running = slices.DeleteFunc(s.Running, func(n string) bool { return n == name }) })
}

func (run *Run) update(ended *Trial, change func(*State)) {
	run.mu.Lock()
	defer run.mu.Unlock()
	change(&run.state)
	if run.state.Ended = ended; ended != nil {
		run.state.add(ended.Outcome)
	}
	run.options.Watch(run.state)
}

func (run *Run) spend(usd float64) {
	run.mu.Lock()
	defer run.mu.Unlock()
	if run.state.SpentUSD += usd; run.state.SpentUSD >= cmp.Or(run.options.MaxCostUSD, math.Inf(1)) {
		run.stop(ErrBudget)
	}
}
