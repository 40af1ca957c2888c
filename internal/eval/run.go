package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/session"
)

const maxTrials = 1_000_000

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
	setup      *setup
	manager    *session.Manager
	tasks      []task
	contenders []contender
	records    *recordDir
	stop       context.CancelCauseFunc

	mu    sync.Mutex
	state State
}

// New reads the suite and claims the output directory. Its errors are the user's to mend.
func New(ctx context.Context, manager *session.Manager, o Options) (*Run, error) {
	s, err := newSetup(manager.Host(), o)
	if err != nil {
		return nil, err
	}
	tasks, err := s.loadTasks()
	if err != nil {
		return nil, err
	}
	contenders, err := s.contenders(ctx, manager)
	if err != nil {
		return nil, err
	}
	total := len(tasks) * len(contenders) * min(o.Repeat, maxTrials+1) // bounded, so that it cannot overflow
	if total > maxTrials {
		return nil, errors.New("that is over the limit of 1,000,000 trials; lower --repeat")
	}
	records, err := claimRecordDir(o, contenders)
	if err != nil {
		return nil, err
	}
	return &Run{
		setup:      s,
		manager:    manager,
		tasks:      tasks,
		contenders: contenders,
		records:    records,
		state:      State{Total: total},
	}, nil
}

// Close releases the output directory.
func (run *Run) Close() error { return run.records.close() }

// A plannedTrial is a trial with what it takes to run it. Its Outcome is empty until it has ended.
type plannedTrial struct {
	Trial
	task      task
	contender *contender
}

// Execute runs the trials that have no verdict yet. Beside an error it returns those that ended.
func (run *Run) Execute(ctx context.Context) (*Results, error) {
	ctx, run.stop = context.WithCancelCause(ctx)
	defer run.stop(nil)
	planned := run.plan()
	var workers errgroup.Group
	workers.SetLimit(run.setup.Parallel)
	for i := range planned {
		if planned[i].Outcome == "" {
			workers.Go(func() error {
				run.runTrial(ctx, &planned[i])
				return nil
			})
		}
	}
	_ = workers.Wait() // none returns an error

	ended := make([]Trial, 0, len(planned))
	for _, p := range planned {
		if p.Outcome != "" {
			ended = append(ended, p.Trial)
		}
	}
	results := summarize(ended, run.contenders, run.state.Total)
	results.Summary.SpentUSD = run.state.SpentUSD
	if results.Summary.Unfinished == 0 && errors.Is(context.Cause(ctx), ErrBudget) {
		return results, nil
	}
	return results, context.Cause(ctx)
}

// plan lists all trials, with the verdicts and the costs of an earlier run.
// In their order, a run that is cut short has tried every task about as often.
func (run *Run) plan() []plannedTrial {
	planned := make([]plannedTrial, 0, run.state.Total)
	for attempt := 1; attempt <= run.setup.Repeat; attempt++ {
		for _, t := range run.tasks {
			for i := range run.contenders {
				c := &run.contenders[i]
				trial := run.resumed(Trial{Task: t.about().name, Backend: c.Label, Attempt: attempt})
				planned = append(planned, plannedTrial{Trial: trial, task: t, contender: c})
			}
		}
	}
	return planned
}

// resumed returns a trial as an earlier run left it, if that has a verdict, and counts what it cost in any case.
func (run *Run) resumed(trial Trial) Trial {
	earlier, found := run.records.read(trial)
	run.spend(earlier.spent())
	if found && earlier.Outcome != Error {
		run.state.add(earlier.Outcome)
		return earlier.Trial
	}
	trial.WastedUSD = earlier.spent()
	return trial
}

func (run *Run) runTrial(ctx context.Context, p *plannedTrial) {
	if ctx.Err() != nil {
		return
	}
	name := fmt.Sprintf("%s · %s · %d", p.Task, p.Backend, p.Attempt)
	run.announceStart(name)
	r := run.tryToVerdict(ctx, *p)
	if err := run.records.write(r); err != nil {
		run.stop(fmt.Errorf("save a trial: %w", err))
		run.announceEnd(name, nil)
		return
	}
	// A trial that was cut short is no error, but what it cost still counts when the run is resumed.
	if r.Outcome == Error && ctx.Err() != nil {
		run.announceEnd(name, nil)
		return
	}
	p.Trial = r.Trial
	run.announceEnd(name, &p.Trial)
}

func (run *Run) announceStart(name string) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.state.Running = append(run.state.Running, name)
	run.state.Ended = nil
	run.setup.Watch(run.state)
}

// announceEnd counts the trial, unless it is nil.
func (run *Run) announceEnd(name string, trial *Trial) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.state.Running = slices.DeleteFunc(run.state.Running, func(running string) bool { return running == name })
	run.state.Ended = trial
	if trial != nil {
		run.state.add(trial.Outcome)
	}
	run.setup.Watch(run.state)
}

// spend adds to the run's cost, and stops it at its budget.
func (run *Run) spend(usd float64) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.state.SpentUSD += usd
	if budget := run.setup.MaxCostUSD; budget > 0 && run.state.SpentUSD >= budget {
		run.stop(ErrBudget)
	}
}
