package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

// maxTries allows for a container that is lost, as when a pod is evicted.
const maxTries = 3

// Outcome is a trial's verdict. An error is one that the agent cannot cause, and never counts against the model.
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
	Steps   []task.Step        `json:"steps,omitempty"`
	// Ending is how the agent ended. Error says why that was not with an answer, why there is no verdict,
	// or why the trial fails whatever its reward.
	Ending         ending.Name  `json:"ending,omitempty"`
	Error          string       `json:"error,omitempty"`
	Flags          []string     `json:"flags,omitempty"`
	Turns          int          `json:"turns"`
	MalformedCalls int          `json:"malformed_calls"`
	Usage          *store.Usage `json:"usage"`
	CostUSD        *float64     `json:"cost_usd"`
	// Verdict is what verify said without the hidden files, and Repairs how often that sent the agent back.
	Verdict store.Verdict `json:"verdict,omitempty"`
	Repairs int           `json:"repairs,omitempty"`
	Tries   []store.Try   `json:"tries,omitempty"`
	// Escalates is set if, in a delegation, a further backend would have taken over.
	Escalates bool `json:"would_escalate,omitempty"`
	// WastedUSD is the cost of earlier tries, which ended in an error or were of another version of the task.
	WastedUSD float64 `json:"wasted_usd,omitempty"`
	Seconds   float64 `json:"seconds"`
	// Logs is the directory, from that of the results, with the files that the verifier left.
	Logs string `json:"verifier_logs,omitempty"`
	// Reruns says, for each time that --resume has run it again, why.
	Reruns []string `json:"reruns,omitempty"`
	// TaskHash stands for the task as it was run.
	TaskHash string `json:"task_hash,omitempty"`
	origin
}

// origin says what a trial was run with: the commit of the suite's repository, if it has one, and Paddock's version.
type origin struct {
	Commit  string `json:"commit,omitempty"`
	Version string `json:"paddock_version,omitempty"`
}

// spent is the cost of all tries.
func (t Trial) spent() float64 {
	if t.CostUSD == nil {
		return t.WastedUSD
	}
	return *t.CostUSD + t.WastedUSD
}

// Notes joins a trial's error, its flags and why it was run again.
func (t Trial) Notes() string {
	notes := append([]string{t.Error}, t.Flags...)
	for _, why := range t.Reruns {
		notes = append(notes, "was run again, since "+why)
	}
	return strings.TrimPrefix(strings.Join(notes, "; "), "; ")
}

// corrected returns a trial of an earlier run, without the pass that a mean of unlike rewards may have given it.
func (t Trial) corrected() Trial {
	if t.Outcome == Passed && len(t.Rewards) > 0 && task.RewardOf(t.Rewards) < 1 {
		t.Outcome = Failed
		t.Reward = new(task.RewardOf(t.Rewards))
	}
	return t
}

// tryToVerdict runs a trial, and again in a new container if it loses its own. NewAgent is called for each try.
// An agent that loses every container is taken for the cause.
func tryToVerdict(ctx context.Context, t task.Task, trial Trial, newAgent func(*record) task.Agent) *record {
	losses := 0
	for try := 1; ; try++ {
		r := &record{Trial: trial}
		r.Flags = slices.Clone(trial.Flags)
		found := &task.Findings{}
		err := tryOnce(ctx, t, newAgent(r), r, found)
		if errors.As(err, new(task.LostError)) && ctx.Err() == nil {
			losses++
		}
		if errors.Is(err, box.ErrUnavailable) && try < maxTries && ctx.Err() == nil {
			trial.WastedUSD = r.spent()
			trial.Flags = append(trial.Flags, "was run again: "+text.Line(err.Error(), 300))
			continue
		}
		if losses == maxTries {
			found.Failure = fmt.Sprintf("it lost its container %d times: %v", maxTries, err)
			err = nil
		}
		if err != nil {
			err = cmp.Or(context.Cause(ctx), err)
		}
		r.conclude(found, err)
		return r
	}
}

func tryOnce(ctx context.Context, t task.Task, agent task.Agent, r *record, found *task.Findings) error {
	if err := t.Prepare(ctx); err != nil {
		return errors.New(err.Error()) // not wrapped, since another try would fail in the same way
	}
	started := time.Now() // the image's build is no part of a trial
	defer func() { r.Seconds = time.Since(started).Round(time.Millisecond).Seconds() }()
	return t.Try(ctx, agent, found)
}

// conclude gives the trial its outcome.
func (r *record) conclude(found *task.Findings, err error) {
	r.cause = err
	r.Flags = append(r.Flags, found.Flags()...)
	r.Diff = text.Clip(text.Clean(found.Diff), maxDiff)
	r.Verifier = found.Output
	r.logs = found.Logs
	if err != nil {
		r.Outcome = Error
		r.Error = text.Clip(err.Error(), maxError)
		return
	}
	r.Reward = new(found.Reward)
	r.Rewards = found.Rewards
	r.Steps = found.Steps
	if found.Passed() {
		r.Outcome = Passed
		return
	}
	r.Outcome = Failed
	if found.Failure != "" {
		r.Error = strings.TrimSuffix(text.Clip(found.Failure, maxError)+"; "+r.Error, "; ")
	}
	r.noteMissingTools(r.Verifier)
	if len(r.missingTools) > 0 {
		r.Flags = append(r.Flags, "failed after a tool was not found in the image: "+strings.Join(r.missingTools, ", "))
	}
}
