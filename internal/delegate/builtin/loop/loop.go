// Package loop lets a model work on a task with a sandbox's tools. It is all of the built-in delegate that the public
// agent package shares, so it links no engine, database or MCP code.
package loop

import (
	"context"
	"errors"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/delegate/schema"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
)

// loop is a task under way.
type loop struct {
	task     Task
	client   *client.Client
	tools    []tool
	schema   *schema.Schema
	messages []model.Message
	// requests counts the caller's messages in this task: the prompt and the steers.
	requests int
	// misfits counts the answers that did not fit the schema.
	misfits  int
	window   window
	repeats  repeats
	findings findings
	meter    meter
	result   report.Result
}

// Run works on the task until the model answers, a limit is reached or ctx ends.
func Run(ctx context.Context, task Task) (report.Result, error) {
	if strings.TrimSpace(task.Prompt) == "" {
		return report.Result{}, errors.New("the prompt is empty")
	}
	if task.Supervisor == nil {
		task.Supervisor = unsupervised{}
	}
	l := &loop{
		task:   task,
		tools:  toolsFor(task),
		meter:  meter{price: task.Backend.Price},
		window: window{tokens: task.Backend.ContextTokens},
	}
	l.client = l.newClient(ctx)
	err := l.run(ctx)
	if err != nil {
		l.result.Answer = l.partialAnswer(ctx, err)
	}
	l.result.Usage = l.meter.total
	return l.result, err
}

func (l *loop) run(ctx context.Context) error {
	if err := l.open(ctx); err != nil {
		return err
	}
	for {
		if limit := l.task.MaxIterations; limit > 0 && l.result.Iterations >= limit {
			return report.OutOfTurns(limit)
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
			done, err = l.conclude(ctx, reply)
		}
		if done || err != nil {
			return err
		}
	}
}

// conclude takes a reply with no calls as the answer, unless it must be corrected or repaired, or the caller has more to say.
func (l *loop) conclude(ctx context.Context, reply model.Reply) (done bool, _ error) {
	if reply.Truncated {
		return false, errors.New("the answer was cut off at the model's output limit; " +
			"ask for less, or raise max_tokens in the backend's extra_body")
	}
	l.result.Answer, _ = reply.Message.Words()
	if l.schema != nil {
		value, correction, err := l.schema.Judge(l.result.Answer, &l.misfits)
		if err != nil {
			return false, report.Misfit(err)
		}
		if correction != "" {
			l.correct(correction)
			return false, nil
		}
		l.result.Structured = value
		l.result.Answer = string(value)
	}
	if l.steer(false) || l.sendBack(ctx) || l.steer(true) {
		l.result.Structured = nil
		return false, nil
	}
	return true, nil
}

func (l *loop) observe(step report.Step) {
	l.findings.note(step)
	if l.task.Observe != nil {
		l.task.Observe(step, l.meter.total)
	}
}
