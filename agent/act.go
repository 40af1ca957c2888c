package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/model"
)

const maxAtOnce = 8

type fatalError interface {
	error
	Fatal() bool
}

// act runs a turn's calls: neighbours that only read at once, and all others alone and in order.
// It fails only if the task cannot go on.
func (l *loop) act(ctx context.Context, calls []model.ToolCall) error {
	if l.task.Sandbox == nil && len(l.tools) == 0 {
		return errors.New("the model called a tool, but a single completion has none")
	}
	reads := func(call model.ToolCall) bool {
		return slices.ContainsFunc(l.tools, func(t tool) bool { return t.reads && t.Name == call.Function.Name })
	}
	for done := 0; done < len(calls); {
		n := 1
		for reads(calls[done]) && done+n < len(calls) && n < maxAtOnce && reads(calls[done+n]) {
			n++
		}
		var fatal error
		for _, r := range l.runAtOnce(ctx, calls[done:done+n]) {
			r.Text = l.window.clip(l.client.Redact(r.Text), len(calls))
			l.repeats.add(r.Event)
			if done++; done == len(calls) && l.repeats.endTurn() == warnAfter {
				r.Text += "\n[You have repeated the same calls with the same results. Do something else, or give your final answer; otherwise the task will be stopped.]"
			}
			l.append(model.Message{Role: "tool", ToolCallID: r.CallID, Content: model.Text(r.Text)}, r.Event)
			if errors.As(r.err, new(mistake)) {
				l.result.MalformedCalls++
			} else if failure, ok := errors.AsType[fatalError](r.err); ok && failure.Fatal() {
				fatal = r.err
			}
		}
		if err := cmp.Or(fatal, context.Cause(ctx)); err != nil {
			return err
		}
	}
	if l.repeats.count >= stopAfter {
		return fmt.Errorf("stopped for %w: the model made the same calls with the same results %d times, despite a warning; reword the task, or use a stronger model", ErrRepetition, stopAfter)
	}
	return nil
}

type finishedCall struct {
	Event
	err error
}

func (l *loop) runAtOnce(ctx context.Context, calls []model.ToolCall) []finishedCall {
	results := make([]finishedCall, len(calls))
	run := func(i int) {
		r, started := &results[i], time.Now()
		out, err := dispatch(ctx, l.tools, calls[i])
		r.Kind, r.Text, r.ExitCode, r.Failed, r.Duration, r.err = ToolFinished, out.text, out.exitCode, err != nil, time.Since(started), err
		if err != nil {
			r.Text = "Error: " + err.Error()
		} else if strings.TrimSpace(r.Text) == "" {
			r.Text = "(no output)"
		}
	}
	for i, call := range calls {
		results[i].Event = describeCall(call)
		l.observe(results[i].Event)
	}
	var others sync.WaitGroup
	for i := 1; i < len(calls); i++ {
		others.Go(func() { run(i) })
	}
	run(0)
	others.Wait()
	return results
}
