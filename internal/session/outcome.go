package session

import (
	"encoding/json"
	"errors"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
)

// Ending names the way in which a delegation ended.
type Ending string

// The endings. Only a try that is not kept is Overtaken.
const (
	Success       Ending = "success"
	MaxIterations Ending = "error_max_turns"
	MaxCost       Ending = "error_max_budget_usd"
	Repetition    Ending = "error_repetition"
	Misfit        Ending = "error_max_structured_output_retries"
	NoModel       Ending = "error_model_endpoint"
	TimedOut      Ending = "error_timeout"
	Aborted       Ending = "error_aborted"
	NoSandbox     Ending = "error_sandbox_unavailable"
	NoAgent       Ending = "error_agent_unavailable"
	Rejected      Ending = "error_rejected"
	Interrupted   Ending = "error_interrupted"
	Overtaken     Ending = "overtaken"
	Failure       Ending = "error_during_execution"
)

var (
	errTimedOut  = errors.New("timed out")
	errOvertaken = errors.New("another attempt has passed")
	errAborted   = errors.New("aborted by the caller")
)

// endings names the ending for each cause. An error can have several, and the first is the one to act on.
var endings = []struct {
	cause error
	how   Ending
}{
	{errAborted, Aborted},
	{delegate.ErrInterrupted, Interrupted},
	{errOvertaken, Overtaken},
	{errTimedOut, TimedOut},
	{report.ErrMaxIterations, MaxIterations},
	{report.ErrMaxCost, MaxCost},
	{report.ErrUnavailable, NoAgent},
	{report.ErrEndpoint, NoModel},
	{report.ErrRepetition, Repetition},
	{report.ErrOutputSchema, Misfit},
	{report.ErrRejected, Rejected},
	{box.ErrUnavailable, NoSandbox},
}

func ending(err error) Ending {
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

// Outcome is a delegation that has ended.
type Outcome struct {
	store.Delegation
	Ending Ending
	// Cause is the error that ended it, or nil.
	Cause error
	// NeedsAnother is set if a further backend would have taken over.
	NeedsAnother bool
	// Answer is the final answer, or else what the delegate had learned.
	Answer string
	// Structured is the answer as JSON, if a schema was given.
	Structured     json.RawMessage
	Usage          *store.Usage
	Notices        []string
	MalformedCalls int
	Agent          string
	Dir            string
	// Changes and Verify are nil unless there were any. Touched has lines of `git status --porcelain`.
	Changes *store.Changes
	Touched []string
	Verify  *store.Verification
}
