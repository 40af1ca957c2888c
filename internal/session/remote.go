package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/a2a"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/policy"
)

// remoteAgent is an agent that speaks A2A.
type remoteAgent struct{ job a2a.Job }

func (a *remoteAgent) plan(p *plan) error {
	if p.session == nil {
		return errors.New("a remote agent cannot work in a lent sandbox")
	}
	table := p.config.Agent(config.A2A)
	key, err := p.config.AgentKey(config.A2A)
	target := p.Address.Over(delegate.Address{URL: p.session.AgentURL})
	if p.Resume && target.URL != p.session.AgentURL {
		return fmt.Errorf("session %s is with the agent at %s; start a new one for another", p.session.ID, p.session.AgentURL)
	}
	if kept, found := p.manager.credentials.Load(p.session.State); found {
		target = target.Over(kept.(delegate.Address))
	}
	a.job = a2a.Job{Table: table, Target: target.Over(delegate.Address{URL: table.BaseURL, Token: key}), Dir: p.sandbox.Dir}
	p.backend.Name, p.session.AgentURL, p.session.ActiveTools, p.session.Layer = backendOf(config.A2A), a.job.Target.URL, []string{}, ""
	if p.session.Mode = string(policy.ReadOnly); p.session.State == "" {
		p.session.State = uuid.NewString()
	}
	return errors.Join(err, a2a.Check(a.job.Target, table), refuse(p.Agent, map[string]bool{
		"a mode that writes": p.Mode != "" && p.Mode != string(policy.ReadOnly), "verify": p.Verify != "", "tools": p.Tools != nil, "extensions": p.Extensions, "a model": p.Model != "",
		"an effort": p.Effort != "", "--autocompact": p.ContextTokens != 0, "max_iterations": p.asked.MaxIterations != 0, "max_cost_usd, also as a policy's cap": p.Limits.MaxCostUSD != 0,
	}))
}

func (a *remoteAgent) equip(r *Run, _ *box.Config) (bool, error) {
	r.notice("This is a remote agent, at " + a.job.Target.URL + ". It is outside the sandbox, and the policy does not bind it.")
	return false, nil
}

func (a *remoteAgent) work(ctx context.Context, r *Run, _ *box.Sandbox) (_ agent.Result, err error) {
	p, job := r.plan, &a.job
	if job.Thread, err = r.thread(ctx); err != nil {
		return agent.Result{}, err
	}
	if job.Emit = r.emit; p.CanAnswer {
		job.Ask = r.askForRemote
	}
	defer func() { r.manager.credentials.Store(r.Session.State, job.Target) }()
	first := p.Parts
	if p.Instructions != "" && job.Thread.ContextID == "" {
		first = slices.Insert(first, 0, delegate.TextPart(p.Instructions))
	}
	result, err := r.converse(p.Prompt, func(prompt string) (string, error) {
		if p.Parts != nil && first != nil {
			prompt = strings.TrimSpace(strings.TrimPrefix(prompt, p.Prompt)) // the parts say that
		}
		parts := first
		if first = nil; prompt != "" {
			parts = append(parts, delegate.TextPart(prompt))
		}
		return job.Turn(ctx, parts)
	})
	// A task that outlives this process can be taken up by a follow-up.
	if ctx.Err() != nil && !errors.Is(context.Cause(ctx), errShutdown) {
		if err := job.Cancel(ctx); err != nil {
			r.notice("The remote agent may still be at work, since it could not be cancelled: " + err.Error())
		}
	}
	return result, err
}

// thread returns where the session's earlier delegations left the conversation.
func (r *Run) thread(ctx context.Context) (thread store.Thread, _ error) {
	rows, err := r.log.Delegations(ctx, r.Session.Key)
	for _, row := range rows {
		events, errEvents := r.log.Events(ctx, row.ID, 0, -1)
		for _, event := range events {
			if event.Data.Thread != nil {
				thread = *event.Data.Thread
			}
		}
		err = errors.Join(err, errEvents)
	}
	return thread, err
}

func (r *Run) askForRemote(ctx context.Context, question string, auth bool) (delegate.Reply, error) {
	answer, err := r.askAs(ctx, map[bool]string{false: "input", true: store.AuthQuestion}[auth], question, nil)
	if reply := r.reply.Swap(nil); reply != nil {
		return *reply, err
	} else if auth && err == nil {
		err = errors.New("nobody gave the authorization that it asked for")
	}
	return delegate.Reply{Parts: []delegate.Part{delegate.TextPart(answer)}}, err
}

// AnswerWith is Answer with the parts of a message and credentials, for a remote agent. Those go to it directly, and never through the log.
func (m *Manager) AnswerWith(ctx context.Context, v View, question, value string, reply delegate.Reply) error {
	open := v.Last().Question
	secret := reply.Address.Token != "" || reply.Address.Headers != nil || open != nil && open.Kind == store.AuthQuestion
	m.mu.Lock()
	r := m.live[v.Last().ID]
	m.mu.Unlock()
	switch {
	case v.Agent != config.A2A && (secret || reply.Address.URL != ""):
		return errNotRemote
	case v.Agent != config.A2A, open == nil, open.ID != question, r == nil && !secret:
		return m.answer(ctx, v, question, value)
	case r == nil:
		return errors.New("a credential is never stored, so give it to the Paddock process that runs this session")
	}
	if reply.Address = reply.Address.Over(delegate.Address{URL: v.AgentURL}); reply.Address.URL != v.AgentURL {
		return errors.New("agent_url cannot change during a run; leave it out")
	} else if err := a2a.Check(reply.Address, r.plan.config.Agent(config.A2A)); err != nil {
		return err
	}
	if reply.Parts == nil {
		reply.Parts = []delegate.Part{delegate.TextPart(value)}
	}
	r.reply.Store(&reply)
	return m.answer(ctx, v, question, "")
}

var errNotRemote = errors.New("backend_config is for remote_a2a; leave it out")
