package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/delegate/schema"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
)

type loop struct {
	task     Task
	client   *client.Client
	tools    []tool
	schema   *schema.Schema
	messages []model.Message
	// requests counts the caller's messages in this task: the prompt and the steers.
	requests    int
	corrections int
	window      window
	repeats     repeats
	findings    findings
	meter       meter
	result      Result
}

// Run works on the task until the model answers, a limit is reached or ctx ends.
func Run(ctx context.Context, task Task) (_ Result, err error) {
	if strings.TrimSpace(task.Prompt) == "" {
		return Result{}, errors.New("the prompt is empty")
	}
	l := &loop{task: task, tools: toolsFor(task), meter: meter{price: task.Backend.Price}, window: window{tokens: task.Backend.ContextTokens}}
	l.client = l.newClient(ctx)
	if task.OutputSchema != nil {
		l.schema, err = schema.Compile(task.OutputSchema)
	}
	if err == nil {
		err = l.open(ctx)
	}
	if err == nil {
		err = l.run(ctx)
	}
	if l.result.Usage = l.meter.total; err != nil {
		l.result.Answer = l.findings.report()
	}
	return l.result, err
}

func (l *loop) run(ctx context.Context) error {
	for {
		if limit := l.task.MaxIterations; limit > 0 && l.result.Iterations >= limit {
			return fmt.Errorf("stopped at %w (%d) %s", ErrMaxIterations, limit, limitRemedy)
		}
		l.steer(false)
		reply, err := l.ask(ctx)
		if err != nil {
			return err
		}
		done := false
		if calls := reply.Message.ToolCalls; len(calls) > 0 {
			err = l.act(ctx, calls)
		} else {
			done, err = l.conclude(reply)
		}
		if done || err != nil {
			return err
		}
	}
}

// conclude takes a reply with no calls as the answer, unless it must be corrected or the caller has more to say.
func (l *loop) conclude(reply model.Reply) (done bool, err error) {
	if reply.Truncated {
		return false, errors.New("the answer was cut off at the model's output limit; ask for less, or raise max_tokens in the backend's extra_body")
	}
	l.result.Answer, _ = reply.Message.Words()
	if l.schema != nil {
		var note string
		if l.result.Structured, note, err = l.schema.Judge(l.result.Answer, &l.corrections); err != nil {
			return false, fmt.Errorf("the answer did not fit %w %w", ErrOutputSchema, err)
		} else if note != "" {
			l.append(model.Message{Role: "user", Content: model.Text(note), Note: model.Note{Aside: true}}, Event{Kind: Prompted, Text: note})
			return false, nil
		}
		l.result.Answer = string(l.result.Structured)
	}
	if l.steer(true) {
		l.result.Structured = nil
		return false, nil
	}
	return true, nil
}

func (l *loop) observe(event Event) {
	l.findings.note(event)
	if l.task.Observe != nil {
		event.Usage = l.meter.total
		l.task.Observe(event)
	}
}
