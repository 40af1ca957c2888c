package loop

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text"
)

const maxAtOnce = 8

// act runs a turn's calls: neighbours that only read at once, and all others alone and in order.
// It fails only if the task cannot go on.
func (l *loop) act(ctx context.Context, calls []model.ToolCall) error {
	if l.task.Sandbox == nil && len(l.tools) == 0 {
		return errors.New("the model called a tool, but a single completion has none")
	}
	l.endings.reminded = nil
	l.room = l.window.room(len(calls))
	for done := 0; done < len(calls); {
		var fatal error
		for _, call := range l.runNext(ctx, calls[done:], calls[:done]) {
			done++
			l.record(ctx, call, done == len(calls))
			if errors.As(call.err, new(mistake)) {
				l.result.MalformedCalls++
			} else if failure, ok := errors.AsType[fatalError](call.err); ok && failure.Fatal() {
				fatal = call.err
			}
		}
		if err := cmp.Or(fatal, context.Cause(ctx)); err != nil {
			return err
		}
	}
	if l.progress.repeats >= stopAfter {
		return errRepetition
	}
	return nil
}

// runNext runs the first of the calls that are left, and any that can run beside it.
func (l *loop) runNext(ctx context.Context, left, earlier []model.ToolCall) []finishedCall {
	if !l.isDuplicate(left[0], earlier) {
		return l.runAtOnce(ctx, l.nextBatch(left))
	}
	step := describeCall(left[0])
	l.observe(step)
	step.Kind = report.ToolFinished
	step.Text = duplicateNote
	return []finishedCall{{step: step}}
}

// nextBatch returns the first call, with those after it that can run beside it.
func (l *loop) nextBatch(calls []model.ToolCall) []model.ToolCall {
	if !l.onlyReads(calls[0].Function.Name) {
		return calls[:1]
	}
	n := 1
	for n < len(calls) && n < maxAtOnce && l.onlyReads(calls[n].Function.Name) {
		n++
	}
	return calls[:n]
}

func (l *loop) onlyReads(name string) bool {
	return slices.ContainsFunc(l.tools, func(t tool) bool { return t.OnlyReads && t.Name == name })
}

// record adds a call's result to the conversation. The last of a turn carries any warning.
func (l *loop) record(ctx context.Context, call finishedCall, last bool) {
	step := call.step
	l.progress.turn = append(l.progress.turn, step)
	if last {
		step.Text += l.endTurn(ctx)
	}
	if call.err == nil && !l.onlyReads(step.Tool) {
		l.endings.mayHaveWritten = true
	}
	step.Text += l.newGuidance(ctx, step)
	if news := l.task.Supervisor.News(); news != "" {
		step.Text += "\n\n[" + l.window.clip(l.client.Redact(news), 2) + "]"
	}
	result := model.Message{Role: "tool", ToolCallID: step.CallID, Content: model.Text(step.Text)}
	result.Note.Pictures = call.pictures
	l.append(result, step)
}

// finishedCall is the end of a call, and its error as the tool returned it.
type finishedCall struct {
	step     report.Step
	pictures []model.Picture
	err      error
}

func (l *loop) runAtOnce(ctx context.Context, calls []model.ToolCall) []finishedCall {
	starts := make([]report.Step, len(calls))
	for i, call := range calls {
		starts[i] = describeCall(call)
		l.observe(starts[i])
	}
	results := make([]finishedCall, len(calls))
	run := func(i int) { results[i] = l.runCall(ctx, calls[i], starts[i]) }
	var others sync.WaitGroup
	for i := 1; i < len(calls); i++ {
		others.Go(func() { run(i) })
	}
	run(0)
	others.Wait()
	return results
}

// runCall turns the step that started a call into the one that ends it.
func (l *loop) runCall(ctx context.Context, call model.ToolCall, step report.Step) finishedCall {
	started := time.Now()
	out, err := dispatch(ctx, l.tools, call)
	step.Kind = report.ToolFinished
	step.Duration = time.Since(started)
	step.ExitCode = out.exitCode
	switch {
	case err != nil:
		step.Failed = true
		step.Text = text.Ends(l.client.Redact("Error: "+err.Error()), l.room)
	case strings.TrimSpace(out.text) == "":
		step.Text = "(no output)"
	default:
		step.Text = out.cut(l.client.Redact(out.text), l.room)
	}
	if out.note != "" {
		step.Text = strings.TrimRight(step.Text, "\n") + "\n[" + out.note + "]"
	}
	return finishedCall{step: step, pictures: out.pictures, err: err}
}
