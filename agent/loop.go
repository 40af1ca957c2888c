package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/model"
)

type loop struct {
	task     Task
	client   *model.Client
	tools    []tool
	messages []model.Message
	meter    meter
	result   Result
}

// Run works on the task until the model answers, a limit is reached or ctx ends.
func Run(ctx context.Context, task Task) (Result, error) {
	if strings.TrimSpace(task.Prompt) == "" {
		return Result{}, errors.New("the prompt is empty")
	}
	backend := task.Backend
	l := &loop{
		task:   task,
		client: &model.Client{BaseURL: backend.BaseURL, Model: backend.Model, APIKey: backend.APIKey, Headers: backend.Headers, ExtraBody: backend.ExtraBody},
		meter:  meter{price: backend.Price},
	}
	l.tools = toolsFor(task)
	err := l.open()
	if err == nil {
		err = l.run(ctx)
	}
	l.result.Usage = l.meter.total
	return l.result, err
}

func (l *loop) run(ctx context.Context) error {
	for {
		if err := l.checkLimits(); err != nil {
			return err
		}
		l.steer(false)
		reply, err := l.ask(ctx)
		if err != nil {
			return err
		}
		if len(reply.Message.ToolCalls) == 0 {
			if reply.Truncated {
				return errors.New("the answer was cut off at the model's output limit; ask for less, or raise max_tokens in the backend's extra_body")
			}
			if !l.steer(true) {
				return nil
			}
		}
		for _, call := range reply.Message.ToolCalls {
			if err := l.act(ctx, call); err != nil {
				return err
			}
		}
		if l.task.Sandbox == nil && len(l.tools) == 0 && len(reply.Message.ToolCalls) > 0 {
			return errors.New("the model called a tool, but a single completion has none")
		}
	}
}

func (l *loop) checkLimits() error {
	const remedy = "without a final answer; raise it or narrow the task"
	switch cost, budget := l.meter.total.CostUSD, l.task.MaxCostUSD; {
	case l.task.MaxIterations > 0 && l.result.Iterations >= l.task.MaxIterations:
		return fmt.Errorf("stopped at %w (%d) %s", ErrMaxIterations, l.task.MaxIterations, remedy)
	case budget > 0 && l.meter.unpriced:
		return fmt.Errorf("max_cost_usd cannot be kept, since the cost of model %q is unknown; give it a price in pricing.json, on an endpoint that reports usage", l.task.Backend.Model)
	case budget > 0 && cost != nil && *cost >= budget:
		return fmt.Errorf("stopped at %w ($%g) %s", ErrMaxCost, budget, remedy)
	}
	return nil
}

func (l *loop) ask(ctx context.Context) (model.Reply, error) {
	reply, err := l.client.Complete(ctx, l.messages, definitions(l.tools))
	if err == nil || reply.Usage != nil {
		l.meter.add(reply.Usage)
	}
	if err != nil {
		return reply, err
	}
	l.result.Iterations++
	said := strings.TrimSpace(string(reply.Message.Content))
	if said != "" {
		l.result.Answer = said
	}
	l.append(reply.Message, Event{Kind: Replied, Text: said, Reasoning: reply.Message.Thought()})
	return reply, nil
}

// act runs one tool call. It fails only if the task cannot go on.
func (l *loop) act(ctx context.Context, call model.ToolCall) error {
	event := describeCall(call)
	l.observe(event)
	started := time.Now()
	out, err := dispatch(ctx, l.tools, call)
	event.Kind, event.Text, event.ExitCode, event.Failed, event.Duration = ToolFinished, out.text, out.exitCode, err != nil, time.Since(started)
	if err != nil {
		event.Text = "Error: " + err.Error()
	} else if strings.TrimSpace(event.Text) == "" {
		event.Text = "(no output)"
	}
	l.append(model.Message{Role: "tool", ToolCallID: call.ID, Content: model.Text(event.Text)}, event)
	if failure, ok := errors.AsType[fatalError](err); ok && failure.Fatal() {
		return err
	}
	return context.Cause(ctx)
}

type fatalError interface {
	error
	Fatal() bool
}

func (l *loop) observe(event Event) {
	if l.task.Observe != nil {
		event.Usage = l.meter.total
		l.task.Observe(event)
	}
}
