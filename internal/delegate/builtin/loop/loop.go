// Package loop lets a model work on a task with a sandbox's tools. It is all of the built-in delegate that the public
// agent package shares, so it links no engine, database or MCP code.
//
// This file has the loop: ask, act or conclude, and ask again. Each guard against a model's mistakes is a file beside it:
// duplicates.go for a call that comes twice, progress.go for turns that bring nothing new, endings.go for an answer that is
// none, cut.go for a result that is too long, and summary.go for a compaction that goes wrong.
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
	misfits int
	window  window
	// room is how many bytes each result of this turn may have.
	room     int
	progress progress
	endings  endings
	// pictureNotice is what the caller has been told of the pictures.
	pictureNotice string
	findings      findings
	meter         meter
	result        report.Result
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
		task:    task,
		endings: endings{sent: map[string]int{}},
		meter:   meter{price: task.Backend.Price},
		window:  window{tokens: task.Backend.ContextTokens},
	}
	l.tools = toolsFor(task, func() int { return l.room })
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
	if sentBack, err := l.checkEnding(reply); sentBack || err != nil {
		return false, err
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
