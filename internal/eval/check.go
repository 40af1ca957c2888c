package eval

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// Soundness is what a check found of one task.
type Soundness struct {
	Task string
	// Faults is empty for a sound task. Notes is what its author has marked.
	Faults, Notes []string
}

// A Checker tries whether a suite's verdicts can be trusted. The caller must call Close.
type Checker struct{ suite *suite }

// NewChecker reads the suite. Its errors are the user's to mend.
func NewChecker(h *host.Host, chosen Selection) (*Checker, error) {
	if chosen.Repeat < 1 || chosen.Parallel < 1 {
		return nil, errors.New("--repeat and --parallel must be at least 1")
	}
	s, err := loadSuite(h, chosen)
	return &Checker{suite: s}, err
}

// Close releases the suite.
func (c *Checker) Close() error { return c.suite.close() }

// Execute checks each task, and tells watch of one at a time as it ends. An error says that nothing can be told.
func (c *Checker) Execute(ctx context.Context, watch func(s Soundness, done, total int)) ([]Soundness, error) {
	if _, err := c.suite.setup.Host.Docker(ctx); err != nil {
		return nil, err
	}
	all := make([]Soundness, len(c.suite.tasks))
	var workers errgroup.Group
	workers.SetLimit(c.suite.Parallel)
	var mu sync.Mutex
	done := 0
	for i, t := range c.suite.tasks {
		workers.Go(func() error {
			all[i] = Soundness{Task: t.About().Name, Faults: c.faultsOf(ctx, t), Notes: t.About().Notes}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			mu.Lock()
			defer mu.Unlock()
			done++
			watch(all[i], done, len(all))
			return nil
		})
	}
	return all, workers.Wait()
}

func (c *Checker) faultsOf(ctx context.Context, t task.Task) (faults []string) {
	if err := cmp.Or(ctx.Err(), t.Prepare(ctx)); err != nil {
		return []string{"it cannot run: " + err.Error()}
	}
	var leaks []string
	for _, agent := range []string{Oracle, Nop} {
		var trials []*record
		for i := range c.suite.Repeat {
			newAgent := func(r *record) task.Agent { return withoutModel(agent, r) }
			if agent == Nop && i == 0 {
				newAgent = func(*record) task.Agent { return seeker(&leaks) }
			}
			trials = append(trials, tryToVerdict(ctx, t, Trial{}, newAgent))
		}
		if fault := faultOf(agent, trials); fault != "" {
			faults = append(faults, fault)
		}
	}
	if len(leaks) > 0 {
		faults = append(faults, "the agent can reach "+listOf(leaks))
	}
	return faults
}

// faultOf returns "" if all trials of an agent have ended as they should.
func faultOf(agent string, trials []*record) string {
	var sum tally
	for _, r := range trials {
		sum.add(r.Outcome)
	}
	first := func(outcome Outcome) *record {
		return trials[slices.IndexFunc(trials, func(r *record) bool { return r.Outcome == outcome })]
	}
	who := "the oracle"
	if agent == Nop {
		who = "doing nothing"
	}
	switch {
	case sum.Errors > 0 && errors.Is(first(Error).cause, task.ErrNoSolution):
		return first(Error).Error
	case sum.Errors > 0:
		return who + " ends in an error: " + first(Error).Error
	case sum.Passed > 0 && sum.Failed > 0:
		return fmt.Sprintf("repeats disagree: %s passed %d of %d times", who, sum.Passed, sum.Judged())
	case agent == Nop && sum.Passed > 0:
		return "doing nothing passes"
	case agent == Oracle && sum.Failed > 0:
		r := first(Failed)
		return "the oracle fails: " + cmp.Or(r.Notes(), text.Line(text.Tail(r.Verifier, 300), 300), "its reward is below 1")
	}
	return ""
}

// maxRepositories bounds those whose objects are searched in one container.
const maxRepositories = 200

// seeker returns an agent that changes nothing, and adds to leaks each of the task's secrets that it can read.
func seeker(leaks *[]string) task.Agent {
	return func(ctx context.Context, work task.Work) error {
		secrets, err := work.Secrets()
		if err != nil {
			return err
		}
		sandbox, err := work.Open(ctx, work.Config)
		if err != nil || len(secrets) == 0 {
			return err
		}
		places, err := seek(ctx, sandbox, secrets)
		for _, secret := range secrets {
			place, found := places[secret.Blob]
			leak := fmt.Sprintf("%s (%s)", secret.Name, text.Line(strings.TrimPrefix(place, sandbox.Dir()+"/"), 200))
			if found && !slices.Contains(*leaks, leak) {
				*leaks = append(*leaks, leak)
			}
		}
		return err
	}
}

// seek returns where each content is: in a file, or among the objects of a repository.
func seek(ctx context.Context, sandbox *box.Sandbox, secrets []task.Secret) (map[string]string, error) {
	var sought []wire.Sought
	var blobs strings.Builder
	for _, secret := range secrets {
		sought = append(sought, secret.Sought)
		blobs.WriteString(secret.Blob + "\n")
	}
	var printed bytes.Buffer
	command := box.Command{Args: []string{wire.Self, "seek"}, Stdin: bytes.NewReader(jsonx.Raw(sought)), Stdout: &printed}
	if err := task.MustRun(ctx, sandbox, command); err != nil {
		return nil, fmt.Errorf("search the container: %w", err)
	}
	found, err := jsonx.Lenient[wire.Found](printed.Bytes())
	if err != nil || found.Files == nil {
		return nil, fmt.Errorf("search the container: it answered %.100q", printed.Bytes())
	}
	for _, dir := range found.Repositories[:min(len(found.Repositories), maxRepositories)] {
		var listed strings.Builder
		args := []string{"git", "--git-dir", dir, "cat-file", "--batch-check"}
		// An image without git leaves its objects unsearched.
		_ = task.MustRun(ctx, sandbox, box.Command{Args: args, Stdin: strings.NewReader(blobs.String()), Stdout: &listed})
		for line := range strings.Lines(listed.String()) {
			if blob, _, isThere := strings.Cut(line, " blob "); isThere && found.Files[blob] == "" {
				found.Files[blob] = "in the history of " + dir
			}
		}
	}
	return found.Files, nil
}
