package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/a2a"
	"github.com/paddock/paddock/internal/delegate/agentcli"
	"github.com/paddock/paddock/internal/store"
)

// Ending names the way in which a delegation ended.
type Ending string

// The endings.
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
	Failure       Ending = "error_during_execution"
)

var (
	errTimedOut = errors.New("timed out")
	errAborted  = errors.New("aborted by the caller")
)

// Outcome is a delegation that has ended.
type Outcome struct {
	store.Delegation
	Ending Ending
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

// Run is a delegation of this process.
type Run struct {
	// First is its row as it began, and Session is nil for a single completion.
	First   store.Delegation
	Session *store.Session

	recorder
	manager *Manager
	plan    *plan
	ctx     context.Context
	cancel  context.CancelCauseFunc
	answers chan store.Message
	// reply is the answer to a remote agent, which may hold a credential.
	reply   atomic.Pointer[delegate.Reply]
	done    chan struct{}
	outcome Outcome

	// These belong to the goroutine that runs it.
	release   func() // gives up its place among those that run at once
	clock     clock
	questions int
}

// Abort ends the model's request and the running command. The changes stay.
func (r *Run) Abort() { r.cancel(errAborted) }

func (r *Run) run() {
	m := r.manager
	defer context.AfterFunc(m.ctx, func() { r.cancel(errShutdown) })()
	result, err := r.execute()
	if cause := context.Cause(r.ctx); err != nil && cause != nil {
		err = cause
	}
	r.outcome = r.finish(result, ending(err), err, r.plan.Capture)
	r.outcome.Dir, r.outcome.Agent = r.plan.sandbox.Dir, r.plan.Agent
	r.cancel(nil)
	m.mu.Lock()
	delete(m.live, r.row.ID)
	m.mu.Unlock()
	close(r.done)
	r.persist(m.ctx)
	m.prune(r.log, r.plan.config.Sessions)
}

func (r *Run) takeSlot(ctx context.Context) (err error) {
	release, err := r.manager.slots.take(ctx, func() { r.plan.Progress("Waiting for another delegation to end") }, r.plan.queues...)
	if err == nil {
		r.release = release
	}
	return err
}

func (r *Run) execute() (_ agent.Result, err error) {
	// A fault of ours must not take the other delegations with it.
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error: %v", fault)
		}
	}()
	if err := r.takeSlot(r.ctx); err != nil {
		return agent.Result{}, err
	}
	defer func() { r.release() }()
	r.setStatus(store.Running)
	p := r.plan
	if p.sandbox.Layer != "" {
		r.manager.host.Env.Reserve()
	}
	if p.Supplied == nil {
		p.sandbox.Notify, p.sandbox.Network = r.notice, r.network
	}
	p.sandbox.Progress = p.Progress
	var sandbox *box.Sandbox
	equipped := p.sandbox
	needed, err := p.delegate.equip(r, &equipped)
	switch {
	case err != nil || !needed:
	case p.Supplied != nil:
		sandbox, err = p.Supplied.Open(r.ctx, equipped)
	default:
		if sandbox, err = box.Open(r.ctx, r.manager.host, equipped); err == nil {
			defer r.closeSandbox(sandbox)
		}
	}
	if err != nil {
		return agent.Result{}, err
	}
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	r.clock = clock{left: p.Limits.Timeout, expire: func() {
		cancel(fmt.Errorf("%w after %s; allow more time or narrow the task", errTimedOut, p.Limits.Timeout))
	}}
	r.clock.resume()
	defer r.clock.pause()
	return p.delegate.work(ctx, r, sandbox)
}

// closeSandbox releases the container, which a follow-up gets anew.
func (r *Run) closeSandbox(sandbox *box.Sandbox) {
	if !sandbox.Writable() {
		// The caller gets its answer without waiting for the engine. A container that cannot be removed ends all the same.
		r.manager.work.Go(func() { _ = sandbox.Close() })
		return
	}
	if err := sandbox.Close(); err != nil {
		r.notice("The sandbox did not close cleanly: " + err.Error())
	}
	conclude(r.ctx, r.plan, &r.recorder, sandbox.Touched())
}

func ending(err error) Ending {
	if err == nil {
		return Success
	}
	// An error can have several causes. The first is the one to act on.
	for _, e := range []struct {
		cause error
		how   Ending
	}{
		{errAborted, Aborted}, {errShutdown, Interrupted}, {errTimedOut, TimedOut}, {agent.ErrMaxIterations, MaxIterations}, {agent.ErrMaxCost, MaxCost},
		{agentcli.ErrUnavailable, NoAgent}, {agent.ErrEndpoint, NoModel}, {agent.ErrRepetition, Repetition}, {agent.ErrOutputSchema, Misfit},
		{a2a.ErrRejected, Rejected}, {box.ErrUnavailable, NoSandbox},
	} {
		if errors.Is(err, e.cause) {
			return e.how
		}
	}
	return Failure
}

// A clock is a timeout that stands still while the delegate waits for its caller. With no time it never expires.
type clock struct {
	left   time.Duration
	expire func()
	since  time.Time
	timer  *time.Timer
}

func (c *clock) resume() {
	if c.left > 0 {
		c.since, c.timer = time.Now(), time.AfterFunc(c.left, c.expire)
	}
}

func (c *clock) pause() {
	if c.timer != nil && c.timer.Stop() {
		c.left = max(c.left-time.Since(c.since), 1)
	}
}
