package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	agentTimeout = 30 * time.Minute
	// maxTries allows for a container that is lost, as when a pod is evicted.
	maxTries = 3
)

// Outcome is a trial's verdict. An error is the infrastructure's, and never counts against the model.
type Outcome string

// The outcomes.
const (
	Passed Outcome = "passed"
	Failed Outcome = "failed"
	Error  Outcome = "error"
)

// Trial is one attempt of one backend at one task.
type Trial struct {
	Task    string             `json:"task"`
	Backend string             `json:"backend"`
	Attempt int                `json:"attempt"`
	Outcome Outcome            `json:"outcome"`
	Reward  *float64           `json:"reward"`
	Rewards map[string]float64 `json:"rewards,omitempty"`
	// Ending is how the agent ended, and Error why that was not with an answer, or why there is no verdict.
	Ending         session.Ending `json:"ending,omitempty"`
	Error          string         `json:"error,omitempty"`
	Flags          []string       `json:"flags,omitempty"`
	Turns          int            `json:"turns"`
	MalformedCalls int            `json:"malformed_calls"`
	Usage          *store.Usage   `json:"usage"`
	CostUSD        *float64       `json:"cost_usd"`
	// Verdict is what verify said without the hidden files, and Repairs how often that sent the agent back.
	Verdict store.Verdict `json:"verdict,omitempty"`
	Repairs int           `json:"repairs,omitempty"`
	Tries   []store.Try   `json:"tries,omitempty"`
	// WastedUSD is the cost of earlier tries that ended in an error.
	WastedUSD float64 `json:"wasted_usd,omitempty"`
	Seconds   float64 `json:"seconds"`
}

// spent is the cost of all tries.
func (t Trial) spent() float64 {
	if t.CostUSD == nil {
		return t.WastedUSD
	}
	return *t.CostUSD + t.WastedUSD
}

// Notes joins a trial's error and flags.
func (t Trial) Notes() string {
	notes := append([]string{t.Error}, t.Flags...)
	return strings.TrimPrefix(strings.Join(notes, "; "), "; ")
}

// tryToVerdict runs a trial, and again in a new container if it loses its own.
func (run *Run) tryToVerdict(ctx context.Context, p plannedTrial) *record {
	for try := 1; ; try++ {
		r := &record{Trial: p.Trial, notices: make(chan string, maxNotices)}
		err := run.tryOnce(ctx, p, r)
		for len(r.notices) > 0 {
			r.Flags = append(r.Flags, text.Line(<-r.notices, 300))
		}
		r.Diff = text.Clip(text.Clean(r.Diff), maxDiff)
		switch {
		case errors.Is(err, box.ErrUnavailable) && try < maxTries && ctx.Err() == nil:
			p.WastedUSD = r.spent()
			p.Flags = append(p.Flags, "was run again: "+text.Line(err.Error(), 300))
			continue
		case err != nil:
			cause := cmp.Or(context.Cause(ctx), err)
			r.Outcome = Error
			r.Reward = nil
			r.Error = text.Clip(cause.Error(), 2000)
		case *r.Reward >= 1:
			r.Outcome = Passed
		default:
			r.Outcome = Failed
		}
		return r
	}
}

func (run *Run) tryOnce(ctx context.Context, p plannedTrial, r *record) error {
	sandbox, err := p.task.newTrial(ctx)
	if err != nil {
		return errors.New(err.Error()) // not wrapped, since another try would fail in the same way
	}
	started := time.Now() // the image's build is no part of a trial
	defer func() {
		r.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
		if err := sandbox.close(); err != nil {
			r.Flags = append(r.Flags, "did not clean up: "+text.Line(err.Error(), 300))
		}
	}()
	if run.setup.usesModel() {
		err = run.delegate(ctx, p, sandbox, r)
	} else {
		err = run.workWithoutModel(ctx, sandbox, r)
	}
	if err != nil {
		return err
	}
	return sandbox.judge(ctx, r)
}

// workWithoutModel is the work of the agents Oracle and Nop.
func (run *Run) workWithoutModel(ctx context.Context, sandbox trialSandbox, r *record) error {
	described := sandbox.config()
	described.Notify = r.flag
	if _, err := sandbox.open(ctx, described); err != nil {
		return err
	}
	if run.setup.Agent == Nop {
		return nil
	}
	output, err := sandbox.solve(ctx)
	r.add("result", output)
	return err
}

// delegate lets the agent work. However it ends by its own doing, its work is verified.
func (run *Run) delegate(ctx context.Context, p plannedTrial, sandbox trialSandbox, r *record) error {
	counted := 0.0
	spent := func(soFar float64) {
		run.spend(soFar - counted)
		counted = soFar
	}
	about := p.task.about()
	request := p.contender.request
	request.Prompt = about.prompt
	request.Watch = r.watch
	request.Progress = run.setup.Progress
	request.Supplied = &session.SuppliedSandbox{Config: sandbox.config(), Spent: spent}
	request.Supplied.Config.Notify = r.flag
	sandbox.supply(&request)
	var errOpen error
	if open := request.Supplied.Open; open != nil {
		request.Supplied.Open = func(ctx context.Context, described box.Config) (opened *box.Sandbox, _ error) {
			opened, errOpen = open(ctx, described)
			return opened, errOpen
		}
	}
	request.Defaults = session.Limits{
		MaxIterations: run.setup.MaxTurns,
		Timeout:       cmp.Or(about.timeout, agentTimeout),
		MaxCostUSD:    run.setup.MaxCostUSD,
	}
	outcome, err := run.manager.Run(ctx, request)
	if err != nil {
		return err
	}
	r.Ending = outcome.Ending
	r.Error = outcome.Error
	r.Turns = *outcome.Iterations
	r.MalformedCalls = outcome.MalformedCalls
	r.Usage = outcome.Usage
	r.CostUSD = outcome.CostUSD
	r.Verdict = outcome.Verdict
	r.Tries = outcome.Tries
	if outcome.Verify != nil {
		r.Repairs = outcome.Verify.Repairs
	}
	switch outcome.Ending {
	case session.NoSandbox:
		return fmt.Errorf("%w: %s", box.ErrUnavailable, outcome.Error)
	case session.NoModel, session.NoAgent, session.Aborted, session.Interrupted:
		return errors.New(outcome.Error)
	}
	return errOpen
}
