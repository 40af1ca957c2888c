// Package ending names the ways in which a delegation or a try can end.
package ending

import (
	"errors"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
)

// Name is the way in which a delegation ended.
type Name string

// The endings. Only a try that is not kept is Overtaken.
const (
	Success       Name = "success"
	MaxIterations Name = "error_max_turns"
	MaxCost       Name = "error_max_budget_usd"
	Repetition    Name = "error_repetition"
	Misfit        Name = "error_max_structured_output_retries"
	NoModel       Name = "error_model_endpoint"
	TimedOut      Name = "error_timeout"
	Aborted       Name = "error_aborted"
	NoSandbox     Name = "error_sandbox_unavailable"
	NoAgent       Name = "error_agent_unavailable"
	Rejected      Name = "error_rejected"
	Interrupted   Name = "error_interrupted"
	Overtaken     Name = "overtaken"
	Failure       Name = "error_during_execution"
)

// IsLimit reports whether the delegate was stopped at its limit of turns, time or cost, and so might have gone on.
func (n Name) IsLimit() bool { return n == MaxIterations || n == TimedOut || n == MaxCost }

// These are the causes with which the core ends a context.
var (
	ErrTimedOut  = errors.New("timed out")
	ErrOvertaken = errors.New("another attempt has passed")
	ErrAborted   = errors.New("aborted by the caller")
)

// endings names the ending for each cause. An error can have several, and the first is the one to act on.
var endings = []struct {
	cause error
	how   Name
}{
	{ErrAborted, Aborted},
	{delegate.ErrInterrupted, Interrupted},
	{ErrOvertaken, Overtaken},
	{ErrTimedOut, TimedOut},
	{report.ErrMaxIterations, MaxIterations},
	{report.ErrMaxCost, MaxCost},
	{report.ErrUnavailable, NoAgent},
	{report.ErrEndpoint, NoModel},
	{report.ErrRepetition, Repetition},
	{report.ErrOutputSchema, Misfit},
	{report.ErrRejected, Rejected},
	{box.ErrUnavailable, NoSandbox},
}

// Of returns the ending that an error stands for.
func Of(err error) Name {
	if err == nil {
		return Success
	}
	for _, e := range endings {
		if errors.Is(err, e.cause) {
			return e.how
		}
	}
	return Failure
}
