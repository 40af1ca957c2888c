package loop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	maxAtOnce = 8

	repetitionWarning = "\n[You have repeated the same calls with the same results. " +
		"Do something else, or give your final answer; otherwise the task will be stopped.]"
)

// act runs a turn's calls: neighbours that only read at once, and all others alone and in order.
// It fails only if the task cannot go on.
func (l *loop) act(ctx context.Context, calls []model.ToolCall) error {
	if l.task.Sandbox == nil && len(l.tools) == 0 {
		return errors.New("the model called a tool, but a single completion has none")
	}
	for done := 0; done < len(calls); {
		var fatal error
		for _, call := range l.runAtOnce(ctx, l.nextBatch(calls[done:])) {
			done++
			l.record(call, len(calls), done == len(calls))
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
	if l.repeats.count >= stopAfter {
		return fmt.Errorf("stopped for %w: the model made the same calls with the same results %d times, "+
			"despite a warning; reword the task, or use a stronger model", report.ErrRepetition, stopAfter)
	}
	return nil
}

// nextBatch returns the first call, with those after it that can run beside it.
func (l *loop) nextBatch(calls []model.ToolCall) []model.ToolCall {
	if !l.onlyReads(calls[0]) {
		return calls[:1]
	}
	n := 1
	for n < len(calls) && n < maxAtOnce && l.onlyReads(calls[n]) {
		n++
	}
	return calls[:n]
}

func (l *loop) onlyReads(call model.ToolCall) bool {
	return slices.ContainsFunc(l.tools, func(t tool) bool { return t.reads && t.Name == call.Function.Name })
}

// record adds a call's result to the conversation. The last of a turn carries any warning.
func (l *loop) record(call finishedCall, callsInTurn int, last bool) {
	step := call.step
	step.Text = l.window.clip(l.client.Redact(step.Text), callsInTurn)
	l.repeats.add(step)
	if last && l.repeats.endTurn() == warnAfter {
		step.Text += repetitionWarning
	}
	if news := l.task.Supervisor.News(); news != "" {
		step.Text += "\n\n[" + l.window.clip(l.client.Redact(news), 2) + "]"
	}
	l.append(model.Message{Role: "tool", ToolCallID: step.CallID, Content: model.Text(step.Text)}, step)
}

// finishedCall is the end of a call, and its error as the tool returned it.
type finishedCall struct {
	step report.Step
	err  error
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
		step.Text = "Error: " + err.Error()
	case strings.TrimSpace(out.text) == "":
		step.Text = "(no output)"
	default:
		step.Text = out.text
	}
	if out.note != "" {
		step.Text = strings.TrimRight(step.Text, "\n") + "\n[" + out.note + "]"
	}
	return finishedCall{step: step, err: err}
}

const (
	longestCycle = 4
	warnAfter    = 3
	stopAfter    = 5
)

// repeats notices a turn, or a short cycle of turns, that keeps coming with the same calls and the same results.
type repeats struct {
	turn   [sha256.Size]byte
	recent [longestCycle][sha256.Size]byte // the latest first
	// matched holds, for each length of cycle, how many turns in a row equalled the one that far back.
	matched [longestCycle]int
	// count is how often the most repeated cycle has run.
	count int
}

func (r *repeats) add(call report.Step) {
	arguments := call.Arguments
	if fields, err := jsonx.Lenient[map[string]json.RawMessage]([]byte(arguments)); err == nil {
		arguments = string(jsonx.Raw(fields)) // in one order and spacing
	}
	r.turn = sha256.Sum256(fmt.Appendf(r.turn[:], "%q %q %s", call.Tool, arguments, call.Text))
}

// endTurn returns the count if this turn has raised it, and else 0.
func (r *repeats) endTurn() int {
	before := r.count
	r.count = 0
	for back, earlier := range r.recent {
		if earlier == r.turn {
			r.matched[back]++
		} else {
			r.matched[back] = 0
		}
		r.count = max(r.count, 1+r.matched[back]/(back+1))
	}
	copy(r.recent[1:], r.recent[:])
	r.recent[0] = r.turn
	r.turn = [sha256.Size]byte{}
	if r.count > before {
		return r.count
	}
	return 0
}
