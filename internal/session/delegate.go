package session

import (
	"context"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/sandbox"
)

// A delegate works one prompt to its end. The box is nil for a single completion.
type delegate interface {
	work(ctx context.Context, p *plan, box *sandbox.Sandbox, observe func(agent.Event)) (agent.Result, error)
}

type builtin struct{}

func (builtin) work(ctx context.Context, p *plan, box *sandbox.Sandbox, observe func(agent.Event)) (agent.Result, error) {
	task := agent.Task{Prompt: p.Prompt, Instructions: p.Instructions, Backend: p.backend.Backend,
		Tools: p.sandbox.Policy.Tools, MaxIterations: p.Limits.MaxIterations, MaxCostUSD: p.Limits.MaxCostUSD, Observe: observe}
	if box != nil {
		task.Sandbox = box
	}
	return agent.Run(ctx, task)
}
