package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	agentTimeout = 30 * time.Minute
	// maxTries allows for a container that is lost, as when a pod is evicted.
	maxTries      = 3
	maxNotices    = 5
	maxStep       = 4 << 10
	maxTranscript = 256 << 10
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
	// WastedUSD is the cost of earlier tries that ended in an error.
	WastedUSD float64 `json:"wasted_usd,omitempty"`
	Seconds   float64 `json:"seconds"`
}

func (t Trial) spent() float64 { return *cmp.Or(t.CostUSD, new(0.0)) + t.WastedUSD }

// A record is a trial with its long parts, which are kept on disk.
type record struct {
	Trial
	Transcript []step `json:"transcript"`
	Diff       string `json:"diff"`
	Verifier   string `json:"verifier_output"`

	transcribed int
	// notices is the sandbox's, which come from any goroutine.
	notices chan string
}

func (r *record) flag(notice string) {
	select {
	case r.notices <- notice:
	default:
	}
}

type step struct {
	Kind string `json:"kind"`
	Text string `json:"text"`
}

func (r *record) add(kind, content string) {
	if content == "" || r.transcribed > maxTranscript {
		return
	}
	content = text.Ends(content, maxStep)
	if r.transcribed += len(content); r.transcribed > maxTranscript {
		kind, content = "notice", "The rest of the transcript is left out."
	}
	r.Transcript = append(r.Transcript, step{kind, content})
}

func (r *record) watch(event store.Event) {
	switch data := event.Data; event.Type {
	case store.AgentMessage:
		r.add("says", data.Text)
	case store.Reasoning:
		r.add("thinks", data.Text)
	case store.ToolStarted, store.CommandStarted:
		r.add("calls", data.Name+" "+cmp.Or(data.Command, data.Arguments))
	case store.ToolFinished, store.CommandFinished:
		r.add("result", data.Output)
	default:
		r.add("notice", cmp.Or(data.Notice, data.RequestError))
	}
}

// attempt runs a trial to a verdict, in a new container for each try.
func (run *Run) attempt(ctx context.Context, t task, c contender, trial Trial) *record {
	for try := 1; ; try++ {
		r := &record{Trial: trial, notices: make(chan string, maxNotices)}
		err := run.play(ctx, t, c, r)
		for len(r.notices) > 0 {
			r.Flags = append(r.Flags, text.Line(<-r.notices, 300))
		}
		r.Diff = text.Clip(text.Clean(r.Diff), maxDiff)
		switch {
		case errors.Is(err, box.ErrUnavailable) && try < maxTries && ctx.Err() == nil:
			trial.WastedUSD, trial.Flags = r.spent(), append(trial.Flags, "was run again: "+text.Line(err.Error(), 300))
			continue
		case err != nil:
			r.Outcome, r.Reward, r.Error = Error, nil, text.Clip(cmp.Or(context.Cause(ctx), err).Error(), 2000)
		case *r.Reward >= 1:
			r.Outcome = Passed
		default:
			r.Outcome = Failed
		}
		return r
	}
}

func (run *Run) play(ctx context.Context, t task, c contender, r *record) error {
	s, err := t.stage(ctx)
	if err != nil {
		return errors.New(err.Error()) // another try would fail in the same way
	}
	started := time.Now() // the image's build is no part of a trial
	defer func() {
		r.Seconds = time.Since(started).Round(time.Millisecond).Seconds()
		if err := s.close(); err != nil {
			r.Flags = append(r.Flags, "did not clean up: "+text.Line(err.Error(), 300))
		}
	}()
	switch run.options.Agent {
	case Oracle, Nop:
		config := s.config()
		config.Notify = r.flag
		if _, err = s.open(ctx, config); err == nil && run.options.Agent == Oracle {
			var output string
			output, err = s.solve(ctx)
			r.add("result", output)
		}
	default:
		err = run.delegate(ctx, t.about(), s, c.request, r)
	}
	if err != nil {
		return err
	}
	return s.judge(ctx, r)
}

// delegate lets the agent work. However it ends by its own doing, its work is verified.
func (run *Run) delegate(ctx context.Context, about brief, s stage, request session.Request, r *record) error {
	var errOpen error
	paid := 0.0
	request.Prompt, request.Watch, request.Progress = about.prompt, r.watch, run.options.Progress
	request.Defaults = session.Limits{MaxIterations: run.options.MaxTurns, Timeout: cmp.Or(about.timeout, agentTimeout), MaxCostUSD: run.options.MaxCostUSD}
	request.Supplied = &session.SuppliedSandbox{
		Config: s.config(),
		Spent:  func(usd float64) { run.spend(usd - paid); paid = usd },
		Open: func(ctx context.Context, config box.Config) (sandbox *box.Sandbox, _ error) {
			config.Notify = r.flag
			sandbox, errOpen = s.open(ctx, config)
			return sandbox, errOpen
		},
	}
	outcome, err := run.manager.Run(ctx, request)
	if err != nil {
		return err
	}
	r.Ending, r.Error, r.Turns, r.MalformedCalls, r.Usage, r.CostUSD = outcome.Ending, outcome.Error, *outcome.Iterations, outcome.MalformedCalls, outcome.Usage, outcome.CostUSD
	switch outcome.Ending {
	case session.NoSandbox:
		return fmt.Errorf("%w: %s", box.ErrUnavailable, outcome.Error)
	case session.NoModel, session.NoAgent, session.Aborted, session.Interrupted:
		return errors.New(outcome.Error)
	}
	return errOpen
}
