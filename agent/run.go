package agent

import (
	"context"

	"github.com/paddock/paddock/internal/delegate/builtin/loop"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
)

// Run works on the task until the model answers, a limit is reached or ctx ends.
func Run(ctx context.Context, task Task) (_ Result, err error) {
	result, err := loop.Run(ctx, task.internal())
	return publicResult(result), err
}

func (t Task) internal() loop.Task {
	task := loop.Task{
		Prompt:        t.Prompt,
		Backend:       t.Backend.internal(),
		Sandbox:       t.Sandbox,
		Tools:         t.Tools,
		Instructions:  t.Instructions,
		History:       t.History,
		Steer:         t.Steer,
		Ask:           t.Ask,
		OutputSchema:  t.OutputSchema,
		MaxIterations: t.MaxIterations,
		MaxCostUSD:    t.MaxCostUSD,
	}
	for _, tool := range t.Extra {
		task.Extra = append(task.Extra, loop.Tool(tool))
	}
	if t.Observe != nil {
		task.Observe = func(step report.Step, used report.Usage) { t.Observe(publicEvent(step, used)) }
	}
	return task
}

func (b Backend) internal() model.Backend {
	backend := model.Backend{
		BaseURL:       b.BaseURL,
		Model:         b.Model,
		APIKey:        b.APIKey,
		Headers:       b.Headers,
		ExtraBody:     b.ExtraBody,
		ContextTokens: b.ContextTokens,
		Effort:        b.Effort,
		NoStream:      b.NoStream,
		CachePoints:   b.CachePoints,
		IdleTimeout:   b.IdleTimeout,
	}
	if p := b.Price; p != nil {
		backend.Price = &price.Price{Rates: price.Usual(p.Input, p.CachedInput, p.Output)}
	}
	if b.Responses {
		backend.API = "responses"
	}
	return backend
}

func publicResult(result report.Result) Result {
	return Result{
		Answer:         result.Answer,
		Structured:     result.Structured,
		Iterations:     result.Iterations,
		MalformedCalls: result.MalformedCalls,
		Usage:          Usage(result.Usage),
	}
}

var publicKinds = map[report.Kind]EventKind{
	report.Prompted:      Prompted,
	report.Replied:       Replied,
	report.Said:          Replied,
	report.ToolStarted:   ToolStarted,
	report.ToolFinished:  ToolFinished,
	report.Compacted:     Compacted,
	report.RequestFailed: RequestFailed,
	report.Noticed:       Noticed,
}

func publicEvent(step report.Step, used report.Usage) Event {
	return Event{
		Kind:      publicKinds[step.Kind],
		Message:   step.Message,
		Text:      step.Text,
		Reasoning: step.Reasoning,
		Usage:     Usage(used),
		CallID:    step.CallID,
		Tool:      step.Tool,
		Arguments: step.Arguments,
		Command:   step.Command,
		ExitCode:  step.ExitCode,
		Failed:    step.Failed,
		Duration:  step.Duration,
	}
}
