package eval

import (
	"context"
	"slices"

	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/text"
)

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
