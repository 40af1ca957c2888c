package tries

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/text"
)

const (
	// baselineWait is how long a delegate's start waits to hear what fails already. After that it is told when that is known.
	baselineWait = time.Second
	// maxCommand bounds what a delegate is told of the command.
	maxCommand = 2000
	// lowShare is the part of a limit that is left when the delegate is warned.
	lowShare = 0.15
	// maxOvertime bounds the time that a delegate gets for its report, once its own is up.
	maxOvertime = time.Minute
)

// told is what a try's delegate knows of how its work is checked, and of its budget.
type told struct{ command, baseline, lowBudget bool }

// news returns what the delegate has yet to be told.
func (t *try) news() string {
	news := []string{t.newsOfCommand(), t.newsOfBaseline(), t.newsOfBudget()}
	return strings.Join(slices.DeleteFunc(news, func(part string) bool { return part == "" }), "\n")
}

func (t *try) newsOfCommand() string {
	judge := t.run.judge
	if judge == nil || t.told.command {
		return ""
	}
	t.told.command = true
	ctx, cancel := context.WithTimeout(t.run.working, baselineWait)
	defer cancel()
	judge.AwaitBefore(ctx)
	news := "When you have answered, your changes are checked with this command, which must pass: " +
		text.Clip(t.run.Verify, maxCommand)
	if below := judge.Below(); below != "." {
		news += fmt.Sprintf("\nIt runs in a directory above yours, in which yours is %s.", below)
	}
	return news + "\nYou may add tests. Do not delete, skip or weaken a test to make it pass."
}

func (t *try) newsOfBaseline() string {
	if t.run.judge == nil || t.told.baseline {
		return ""
	}
	before, known := t.run.judge.Before()
	t.told.baseline = known
	if before.Failure == "" {
		return ""
	}
	return fmt.Sprintf("Before any change, the check fails%s:\n%s", withExitCode(*before.ExitCode), before.Failure)
}

// newsOfBudget warns once, of the first limit that comes near.
func (t *try) newsOfBudget() string {
	r := t.run
	r.mu.Lock()
	turns := t.turns
	r.mu.Unlock()
	turnsLeft := r.Limits.MaxIterations - turns
	timeLeft := r.clock.remaining()
	left := ""
	switch {
	case t.told.lowBudget || turns == 0:
	case turnsLeft > 0 && float64(turnsLeft) <= max(2, lowShare*float64(r.Limits.MaxIterations)):
		left = text.Count(turnsLeft, "turn")
	case timeLeft > 0 && timeLeft.Seconds() <= lowShare*r.Limits.Timeout.Seconds():
		left = timeLeft.Round(time.Second).String()
	case r.Limits.MaxCostUSD > 0 && r.costBesides(nil) >= (1-lowShare)*r.Limits.MaxCostUSD:
		left = "little money"
	}
	if left == "" {
		return ""
	}
	t.told.lowBudget = true
	return "Your budget is running low: you have " + left + " left. Finish the most important part now, and then answer."
}

// overtime returns the context for a delegate's report once its time is up, or nil if it has ended for another reason.
func (t *try) overtime(ended context.Context) (context.Context, context.CancelFunc) {
	r := t.run
	r.mu.Lock()
	defer r.mu.Unlock()
	if !errors.Is(context.Cause(ended), ending.ErrTimedOut) || t.outage != "" {
		return nil, nil
	}
	return context.WithTimeout(r.ctx, min(maxOvertime, r.Limits.Timeout/10))
}
