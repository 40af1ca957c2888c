package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
)

// Ending names the way in which a delegation ended.
type Ending string

// The endings.
const (
	Success       Ending = "success"
	MaxIterations Ending = "error_max_turns"
	MaxCost       Ending = "error_max_budget_usd"
	TimedOut      Ending = "error_timeout"
	Aborted       Ending = "error_aborted"
	NoSandbox     Ending = "error_sandbox_unavailable"
	Interrupted   Ending = "error_interrupted"
	Failure       Ending = "error_during_execution"
)

var errTimedOut = errors.New("timed out")

// Outcome is a delegation that has ended.
type Outcome struct {
	// Delegation is its row, whose ID is 0 if it could not be logged.
	store.Delegation
	Ending Ending
	// Answer is the final answer, or else the last thing that the delegate said.
	Answer  string
	Usage   *store.Usage
	Notices []string
	Dir     string
	// Changes and Verify are nil unless there were any. Touched has lines of `git status --porcelain`.
	Changes *store.Changes
	Touched []string
	Verify  *store.Verification
}

// Run works a request to its end, or until ctx ends. The error is that of a request that was refused;
// a delegation that failed is an Outcome.
func (m *Manager) Run(ctx context.Context, request Request) (Outcome, error) {
	p, err := request.plan()
	if err != nil {
		return Outcome{}, err
	}
	m.work.Add(1)
	defer m.work.Done()
	r := &recorder{watch: p.Watch, started: time.Now(), oneShot: p.OneShot}
	r.row = store.Delegation{
		Tool: p.Tool, Backend: p.backend.Name, Model: p.backend.Model, Task: p.Prompt,
		StartedAt: store.Timestamp(r.started), Status: store.Queued,
	}
	var session *store.Session
	if !p.OneShot {
		session = &store.Session{ID: uuid.NewString(), CreatedAt: r.row.StartedAt, Settings: store.Settings{
			Dir: p.sandbox.Dir, Mode: string(p.sandbox.Policy.Mode), Agent: p.Agent, Backend: p.backend.Name, Model: p.backend.Model,
		}}
		r.row.SessionID = session.ID
		if p.sandbox.Policy.Mode == policy.Staged {
			session.Layer = session.ID
			layer, err := changes.Named(session.Layer)
			if err != nil {
				return Outcome{}, err
			}
			p.sandbox.Layer = layer.Dir
		}
	}
	m.begin(r, session)
	result, err := m.execute(ctx, p, r)
	outcome := r.finish(result, ending(ctx, err), err, p.Capture)
	outcome.Dir = p.sandbox.Dir
	return outcome, nil
}

func (m *Manager) execute(ctx context.Context, p *plan, r *recorder) (agent.Result, error) {
	release, err := m.slots.take(ctx, func() { p.Progress("Waiting for another delegation to end") }, p.queues...)
	if err != nil {
		return agent.Result{}, err
	}
	defer release()
	r.setStatus(store.Running)
	var box *sandbox.Sandbox
	if !p.OneShot {
		p.sandbox.Progress, p.sandbox.Notify, p.sandbox.Network = p.Progress, r.notice, r.network
		if box, err = sandbox.Open(ctx, p.sandbox); err != nil {
			return agent.Result{}, err
		}
		defer m.release(ctx, p, r, box)
	}
	if p.Limits.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, p.Limits.Timeout, fmt.Errorf("%w after %s; allow more time or narrow the task", errTimedOut, p.Limits.Timeout))
		defer cancel()
	}
	return p.delegate.work(ctx, p, box, r.observe)
}

func (m *Manager) release(ctx context.Context, p *plan, r *recorder, box *sandbox.Sandbox) {
	if !box.Writable() {
		// The caller gets its answer without waiting for the engine. A container that cannot be removed ends all the same.
		m.work.Go(func() { _ = box.Close() })
		return
	}
	if err := box.Close(); err != nil {
		r.notice("The sandbox did not close cleanly: " + err.Error())
	}
	conclude(ctx, p, r, box.Touched())
}

func ending(ctx context.Context, err error) Ending {
	switch {
	case err == nil:
		return Success
	case ctx.Err() != nil:
		return Aborted
	case errors.Is(err, errTimedOut):
		return TimedOut
	case errors.Is(err, agent.ErrMaxIterations):
		return MaxIterations
	case errors.Is(err, agent.ErrMaxCost):
		return MaxCost
	case errors.Is(err, sandbox.ErrUnavailable):
		return NoSandbox
	}
	return Failure
}
