// Package task is all that an evaluation and the formats of its tasks know of each other.
// A task prepares a sandbox, hands it to an agent, and judges what that leaves.
package task

import (
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// DefaultTimeout bounds a build, a verifier or a command for which the task sets no limit.
	DefaultTimeout = 10 * time.Minute
	// AgentTimeout does so for the agent.
	AgentTimeout = 30 * time.Minute
)

// A Task is one problem, in any format. Its methods may be called concurrently.
type Task interface {
	About() Info
	// Hash differs whenever anything does that decides a verdict.
	Hash(ctx context.Context) (string, error)
	// Prepare makes the task's images on its first call, and returns the same result after that.
	Prepare(ctx context.Context) error
	// Try makes one trial of a task that is prepared. An error is one that the agent cannot have caused, or a LostError.
	Try(ctx context.Context, agent Agent, found *Findings) error
}

// Info is what a task tells the reports.
type Info struct {
	Name, Prompt string
	// Notes is what a reader of its results should know.
	Notes []string
}

// An Agent does one piece of work. However that ends by its own doing, it returns nil.
type Agent func(ctx context.Context, work Work) error

// Work is what an agent is asked for, and where. A task with steps has one for each.
type Work struct {
	Prompt, Instructions string
	// Timeout is zero for the default.
	Timeout time.Duration
	Config  box.Config
	// Open starts a sandbox for the Config, or for one with more in it. The task closes it.
	Open func(context.Context, box.Config) (*box.Sandbox, error)
	// InPlace is set if the work is judged in that very sandbox, so that an agent can use no other.
	InPlace bool
	// Continues is set if it builds on other work, so that nobody can start again from a clean container.
	Continues bool
	// Verify is a command that the agent may run, or "".
	Verify  string
	Servers []spec.Server

	// Solve applies the task's own solution, and returns what that printed.
	Solve func(context.Context, *box.Sandbox) (string, error)
	// Secrets lists the files that the agent must not find.
	Secrets func() ([]Secret, error)
}

// A Secret is a hidden test, or a part of the solution.
type Secret struct {
	Name string
	wire.Sought
}

// ErrNoSolution is matched by the error of a Solve that has nothing to apply.
var ErrNoSolution = errors.New("the task has no solution")

// A LostError says that the container went while it was in the agent's hands. It matches box.ErrUnavailable.
type LostError struct{ Cause error }

func (e LostError) Error() string { return e.Cause.Error() }
func (e LostError) Unwrap() error { return e.Cause }

// Broken is a task that cannot run. Each trial of it is an error.
type Broken struct {
	Name string
	Err  error
	// Unsupported is set if it is a valid task, which asks for what Paddock does not give.
	Unsupported bool
}

// About implements Task.
func (b Broken) About() Info { return Info{Name: b.Name} }

// Hash implements Task.
func (b Broken) Hash(context.Context) (string, error) { return "", b.Err }

// Prepare implements Task.
func (b Broken) Prepare(context.Context) error { return b.Err }

// Try implements Task.
func (b Broken) Try(context.Context, Agent, *Findings) error { return b.Err }

// Nop is the agent that does nothing.
func Nop(ctx context.Context, work Work) error {
	_, err := work.Open(ctx, work.Config)
	return err
}

// Oracle returns the agent that applies the task's own solution, and gives printed its output.
func Oracle(printed func(output string)) Agent {
	return func(ctx context.Context, work Work) error {
		sandbox, err := work.Open(ctx, work.Config)
		if err != nil {
			return err
		}
		output, err := work.Solve(ctx, sandbox)
		printed(output)
		return err
	}
}
