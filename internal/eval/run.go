package eval

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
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
	options    Options
	suite      *suite
	manager    *session.Manager
	contenders []contender
	records    *recordDir
	origin     origin
	stop       context.CancelCauseFunc

	mu    sync.Mutex
	state State
}

// New reads the suite and claims the output directory. Its errors are the user's to mend.
func New(ctx context.Context, manager *session.Manager, o Options) (*Run, error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	s, err := loadSuite(manager.Host(), o.Selection)
	if err != nil {
		return nil, err
	}
	if err := s.unreadable(); err != nil {
		return nil, err
	}
	if s.repository == nil && (o.Repairs > 0 || o.Attempts > 1) {
		o.Progress("Notice: a Harbor task has only hidden tests, so --repairs and --attempts change nothing here.")
	}
	run := &Run{options: o, suite: s, manager: manager, origin: origin{Commit: s.commit(), Version: o.Version}}
	run.contenders, err = run.findContenders(ctx)
	if err != nil {
		return nil, err
	}
	run.state.Total = len(s.tasks) * len(run.contenders) * min(o.Repeat, maxTrials+1) // bounded, so that it cannot overflow
	if run.state.Total > maxTrials {
		return nil, errors.New("that is over the limit of 1,000,000 trials; lower --repeat")
	}
	run.records, err = claimRecordDir(o, run.contenders)
	if err != nil {
		return nil, err
	}
	return run, nil
}

// Close releases the output directory, and the suite.
func (run *Run) Close() error { return errors.Join(run.records.close(), run.suite.close()) }

// A plannedTrial is a trial with what it takes to run it. Its Outcome is empty until it has ended.
type plannedTrial struct {
	Trial
	task      task.Task
	contender *contender
	// keepsEarlier is set if an earlier verdict must stay on disk, since the task cannot be read now.
	keepsEarlier bool
}

// Execute runs the trials that have no verdict yet. Beside an error it returns those that ended.
func (run *Run) Execute(ctx context.Context) (*Results, error) {
	ctx, run.stop = context.WithCancelCause(ctx)
	defer run.stop(nil)
	planned := run.plan(ctx)
	var workers errgroup.Group
	workers.SetLimit(run.options.Parallel)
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
	results.origin = run.origin
	// Where each backend has had others behind it, the results do not show what it does alone.
	if len(run.options.Escalate) == 0 {
		results.Summary.Recommendation = results.recommend(run.contenders)
	}
	results.Summary.SpentUSD = run.state.SpentUSD
	if results.Summary.Unfinished == 0 && errors.Is(context.Cause(ctx), ErrBudget) {
		return results, nil
	}
	return results, context.Cause(ctx)
}

func (run *Run) runTrial(ctx context.Context, p *plannedTrial) {
	if ctx.Err() != nil {
		return
	}
	name := fmt.Sprintf("%s · %s · %d", p.Task, p.Backend, p.Attempt)
	run.announceStart(name)
	r := tryToVerdict(ctx, p.task, p.Trial, func(r *record) task.Agent { return run.agentOf(p.contender, r) })
	r.CutShort = r.Outcome == Error && ctx.Err() != nil
	if !p.keepsEarlier {
		if err := run.records.write(r); err != nil {
			run.stop(fmt.Errorf("save a trial: %w", err))
			run.announceEnd(name, nil)
			return
		}
	}
	// A trial that was cut short is no error, but what it cost still counts when the run is resumed.
	if r.CutShort {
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
	run.options.Watch(run.state)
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
	run.options.Watch(run.state)
}

// spend adds to the run's cost, and stops it at its budget.
func (run *Run) spend(usd float64) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.state.SpentUSD += usd
	if budget := run.options.MaxCostUSD; budget > 0 && run.state.SpentUSD >= budget {
		run.stop(ErrBudget)
	}
}

// plan lists all trials, with the verdicts and the costs of an earlier run.
// In their order, a run that is cut short has tried every task about as often.
func (run *Run) plan(ctx context.Context) []plannedTrial {
	tasks := slices.Clone(run.suite.tasks)
	hashes := make([]string, len(tasks))
	for i, t := range tasks {
		var err error
		hashes[i], err = t.Hash(ctx)
		if err != nil {
			tasks[i] = task.Broken{Name: t.About().Name, Err: err}
		}
	}
	// Without its hash, a task would look changed.
	if ctx.Err() != nil {
		return nil
	}
	planned := make([]plannedTrial, 0, run.state.Total)
	for attempt := 1; attempt <= run.options.Repeat; attempt++ {
		for i, t := range tasks {
			for j := range run.contenders {
				c := &run.contenders[j]
				trial := Trial{Task: t.About().Name, Backend: c.Label, Attempt: attempt, TaskHash: hashes[i], origin: run.origin}
				planned = append(planned, run.resumed(plannedTrial{Trial: trial, task: t, contender: c}))
			}
		}
	}
	return planned
}

// resumed returns a trial as an earlier run left it, if that has a verdict on the same task.
// It counts what that cost in any case.
func (run *Run) resumed(p plannedTrial) plannedTrial {
	earlier, found := run.records.read(p.Trial)
	if !found {
		return p
	}
	run.spend(earlier.spent())
	p.WastedUSD = earlier.spent()
	p.Reruns = earlier.Reruns
	switch {
	case earlier.CutShort:
	case earlier.Outcome == Error:
		p.Reruns = append(p.Reruns, "it ended in an error: "+text.Line(earlier.Error, 200))
	case p.TaskHash == "":
		p.keepsEarlier = true
	case earlier.TaskHash != "" && earlier.TaskHash != p.TaskHash:
		p.Reruns = append(p.Reruns, "the task has changed since it "+string(earlier.Outcome))
	default:
		p.Trial = earlier.Trial
		run.state.add(p.Outcome)
	}
	return p
}
