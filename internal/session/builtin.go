package session

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/builtin/extension"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// builtinLoop is Paddock's own loop.
type builtinLoop struct{}

func (builtinLoop) plan(p *plan) (err error) {
	p.backend, err = p.config.Backend(p.Backend, p.Model)
	if p.backend.Effort = cmp.Or(p.Effort, p.backend.Effort); p.ContextTokens > 0 {
		p.backend.ContextTokens = min(p.ContextTokens, cmp.Or(p.backend.ContextTokens, p.ContextTokens))
	}
	return err
}

func (builtinLoop) equip(r *Run, _ *box.Config) (bool, error) { return !r.plan.OneShot, nil }

func (builtinLoop) work(ctx context.Context, r *Run, sandbox *box.Sandbox) (_ agent.Result, err error) {
	p := r.plan
	task := agent.Task{
		Prompt: p.Prompt, Instructions: p.Instructions, Backend: publicBackend(p.backend.Endpoint), OutputSchema: p.OutputSchema,
		MaxIterations: p.Limits.MaxIterations, MaxCostUSD: p.Limits.MaxCostUSD, Observe: r.observe,
	}
	if sandbox == nil {
		return agent.Run(ctx, task)
	}
	if task.Sandbox, task.Tools = sandbox, p.sandbox.Policy.Tools; r.Session != nil {
		task.Tools, task.Steer, task.Ask = r.Session.ActiveTools, r.steers, r.ask
	}
	if p.Resume {
		if err := r.recall(ctx, &task); err != nil {
			return agent.Result{}, fmt.Errorf("read the session's history: %w", err)
		}
	}
	if p.Extensions {
		var stop func()
		// Not in the project: a launcher such as npx would obey its files.
		task.Extra, stop, err = extension.Connect(ctx, r.manager.host.Env, p.config.Dir, p.config.MCPServers())
		defer stop()
		if err != nil {
			return agent.Result{}, err
		}
	}
	return agent.Run(ctx, task)
}

// recall gives a follow-up the conversation so far, and the prompts that were cut off before the model saw them.
func (r *Run) recall(ctx context.Context, task *agent.Task) error {
	rows, err := r.log.Delegations(ctx, r.Session.Key)
	unsent := ""
	for _, row := range rows {
		if row.ID == r.First.ID || err != nil {
			break
		}
		var messages []json.RawMessage
		messages, err = r.log.Transcript(ctx, row.ID)
		task.History, unsent = append(task.History, messages...), unsent+row.Task+"\n\n"
		if slices.ContainsFunc(messages, func(raw json.RawMessage) bool {
			message, _ := jsonx.Lenient[struct{ Role string }](raw)
			return message.Role == "user"
		}) {
			unsent = ""
		}
	}
	task.Prompt = unsent + task.Prompt
	return err
}

func publicBackend(e config.Endpoint) agent.Backend {
	return agent.Backend{
		BaseURL: e.BaseURL, Model: e.Model, APIKey: e.APIKey, Headers: e.Headers, ExtraBody: e.ExtraBody,
		Price: (*agent.Price)(e.Price), ContextTokens: e.ContextTokens, Responses: e.API == "responses", Effort: e.Effort,
		NoStream: e.NoStream, CachePoints: e.CachePoints, IdleTimeout: e.IdleTimeout,
	}
}
