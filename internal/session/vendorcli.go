package session

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/google/uuid"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate/agentcli"
)

// vendorCLI is Claude Code or Codex.
type vendorCLI struct {
	job agentcli.Job
	// hangUp ends the broker's requests.
	hangUp context.CancelFunc
}

func (v *vendorCLI) plan(p *plan) error {
	p.backend.Name, p.backend.Model = backendOf(p.Agent), cmp.Or(p.Model, p.config.Agent(p.Agent).Model)
	v.job = agentcli.Job{
		Host: p.manager.host, Name: p.Agent, Settings: p.config, Policy: p.sandbox.Policy, Model: p.backend.Model, Effort: p.Effort, Instructions: p.Instructions,
		ContextTokens: p.ContextTokens, MaxTurns: p.Limits.MaxIterations, MaxCostUSD: p.Limits.MaxCostUSD,
	}
	if s := p.session; s != nil {
		s.State = cmp.Or(s.State, uuid.NewString())
		s.ActiveTools, v.job.State = slices.DeleteFunc(s.ActiveTools, func(tool string) bool { return tool == "ask_caller" || tool == "fetch_content" }), s.State
	}
	return errors.Join(v.job.Check(), refuse(p.Agent, map[string]bool{"extensions": p.Extensions}))
}

func (v *vendorCLI) equip(r *Run, sandbox *box.Config) (bool, error) {
	var ctx context.Context
	ctx, v.hangUp = context.WithCancel(r.ctx)
	v.job.Observe, v.job.Emit, v.job.Metered, v.job.Notice, r.metered = r.observe, r.emit, r.meter, r.notice, true
	return true, v.job.Equip(ctx, r.cancel, sandbox)
}

func (v *vendorCLI) work(ctx context.Context, r *Run, sandbox *box.Sandbox) (agent.Result, error) {
	defer context.AfterFunc(ctx, v.hangUp)()
	task := agent.Task{Prompt: r.plan.Prompt}
	if r.plan.Resume {
		if err := r.recall(ctx, &task); err != nil {
			return agent.Result{}, err
		}
	}
	result, err := r.converse(task.Prompt, func(prompt string) (string, error) { return v.job.Turn(ctx, sandbox, prompt) })
	v.hangUp()
	result.Iterations, result.Usage = v.job.Totals()
	return result, err
}
