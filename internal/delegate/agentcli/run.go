package agentcli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

const (
	pidFile        = wire.HomeDir + "/.agent.pid"
	interruptGrace = 2 * time.Second
	maxLine        = 16 << 20
	maxPrinted     = 256 << 20
	maskedPlace    = "the agent's tools"
	// markAdvice is for a CLI, whose own tools match text against the real file.
	markAdvice = secrets.Advice + " Leave it out of the text that an edit must match."
	// launch starts the CLI, unless the container has been replaced since the conversation was restored.
	launch = `[ -e ` + restoredMarker + ` ] || { echo the sandbox was restarted >&2; exit 1; }; ` +
		`echo $$ >` + pidFile + `; exec $0 "$@"`
)

// takeTurn gives the CLI a prompt, and returns its answer, or beside an error the last thing that it said.
func (w *worker) takeTurn(
	ctx context.Context, sandbox *box.Sandbox, reporter delegate.Reporter, prompt string,
) (answer string, err error) {
	if err := w.restoreConversation(ctx, sandbox); err != nil {
		return "", fmt.Errorf("restore the conversation: %w", err)
	}
	command, err := w.configure(ctx)
	if err != nil {
		return "", err
	}
	t := newTurn(reporter.Step)
	end, err := w.run(ctx, command, prompt, t)
	w.resumes = true
	if err := w.state.save(ctx); err != nil {
		reporter.Notice("The conversation could not be saved, so a follow-up may lack its end: " + err.Error())
	}
	switch {
	case err != nil && !t.begun && ctx.Err() == nil && !errors.Is(err, box.ErrUnavailable):
		return "", w.unavailable(fmt.Errorf("%w; its image needs a shell", err))
	case err != nil:
		return t.said, err
	case t.ended && t.failure == "":
		return t.said, nil
	case !t.begun:
		const advice = "check its version, and that the image has glibc"
		return "", w.unavailable(fmt.Errorf("it exited with code %d before it began: %s; %s", end.Code, end.stderr, advice))
	}
	return t.said, w.explainFailure(t, end)
}

// restoreConversation gives the saved conversation to a container that has not had it: the first, or one after a restart.
func (w *worker) restoreConversation(ctx context.Context, sandbox *box.Sandbox) (err error) {
	if w.sandbox == nil {
		w.sandbox = sandbox
		if err := w.state.open(w.host.Env, sandbox, w.stateName, w.vendor.conversation); err != nil {
			return err
		}
	} else if restored, err := w.state.isRestored(ctx); restored || err != nil {
		return err
	}
	w.resumes, err = w.state.restore(ctx)
	return err
}

// configure writes the CLI's files, and returns how to start it.
func (w *worker) configure(ctx context.Context) (box.Command, error) {
	guidance, err := w.sandbox.Guidance(ctx)
	if err != nil {
		return box.Command{}, err
	}
	instructions := strings.TrimSpace(w.sandbox.Describe() + "\n" + markAdvice + "\n\n" + w.job.Instructions + "\n\n" + guidance)
	command, files := w.vendor.command(w, instructions)
	for name, content := range files {
		if _, err := w.sandbox.PutFile(ctx, name, content); err != nil {
			return box.Command{}, err
		}
	}
	return command, nil
}

func (w *worker) explainFailure(t *turn, end exit) error {
	cause := cmp.Or(t.failure, end.stderr, fmt.Sprint("exit code ", end.Code))
	err := fmt.Errorf("%s failed: %s", w.job.Agent, text.Line(cause, 1000))
	if end.OutOfMemory {
		return fmt.Errorf("%w; it ran out of memory, so raise limits.memory", err)
	}
	if _, _, failure := w.broker.Totals(); failure != nil {
		return fmt.Errorf("%w (%w: %w)", err, report.ErrEndpoint, failure)
	}
	return err
}

// exit is how a CLI ended, and the end of its standard error.
type exit struct {
	box.Exit
	stderr string
}

// run runs the CLI, and hands each line of its output to the turn.
func (w *worker) run(ctx context.Context, command box.Command, prompt string, t *turn) (exit, error) {
	output, feed := io.Pipe()
	var reading sync.WaitGroup
	reading.Go(func() {
		lines := bufio.NewScanner(io.LimitReader(output, maxPrinted))
		lines.Buffer(nil, maxLine)
		for lines.Scan() {
			w.vendor.parse(t, w.sandbox.Masker().MaskJSON(lines.Bytes(), maskedPlace))
		}
		output.CloseWithError(errors.New("it printed a line of over 16 MiB, or over 256 MiB in all"))
	})
	var stderr text.TailWriter
	command.Stdin = strings.NewReader(prompt)
	command.Stdout = feed
	maskedStderr := w.sandbox.Masker().Writer(&stderr, maskedPlace)
	command.Stderr = maskedStderr
	command.Args = append([]string{"sh", "-c", launch}, command.Args...)
	// An interrupt lets the CLI write the end of its conversation, before all is killed.
	interrupt := box.Command{Args: []string{"sh", "-c", `read pid <` + pidFile + `; kill -INT "$pid"`}}
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(interruptGrace, kill)
		_, _ = w.sandbox.Exec(running, interrupt) // the kill follows in any case
	})()
	ended, err := w.sandbox.Exec(running, command)
	err = cmp.Or(context.Cause(ctx), err)
	_ = maskedStderr.Flush() // a TailWriter takes everything
	_ = feed.Close()
	reading.Wait()
	return exit{Exit: ended, stderr: text.Line(text.Tail(stderr.String(), 500), 500)}, err
}

// turn is one run of a CLI, whose events it turns into Paddock's steps.
type turn struct {
	report func(report.Step)
	// begun is set by the CLI's first event, and ended by the one that says that it is done.
	begun, ended  bool
	said, failure string
	open          map[string]openCall
}

// openCall is a tool call that has started.
type openCall struct {
	step  report.Step
	since time.Time
}

func newTurn(onStep func(report.Step)) *turn {
	return &turn{report: onStep, open: map[string]openCall{}}
}

func (t *turn) say(words, thought string) {
	if words == "" && thought == "" {
		return
	}
	step := report.Step{Kind: report.Replied, Text: words, Reasoning: thought}
	if words != "" {
		t.said = words
		step.Message = jsonx.Raw(model.Message{Role: "assistant", Content: model.Text(words)})
	}
	t.report(step)
}

func (t *turn) start(id, tool, arguments, command string) {
	if _, started := t.open[id]; started {
		return
	}
	call := model.ToolCall{
		ID:       id,
		Type:     "function",
		Function: model.Function{Name: tool, Arguments: model.Arguments(arguments)},
	}
	step := report.Step{
		Kind:      report.ToolStarted,
		Message:   jsonx.Raw(model.Message{Role: "assistant", ToolCalls: []model.ToolCall{call}}),
		CallID:    id,
		Tool:      tool,
		Arguments: arguments,
		Command:   command,
	}
	t.report(step)
	t.open[id] = openCall{step: step, since: time.Now()}
}

func (t *turn) finish(id, output string, failed bool, exitCode *int) {
	call, started := t.open[id]
	if !started {
		return
	}
	delete(t.open, id)
	step := call.step
	step.Kind = report.ToolFinished
	step.Message = jsonx.Raw(model.Message{Role: "tool", ToolCallID: id, Content: model.Text(output)})
	step.Text = output
	step.Failed = failed
	step.ExitCode = exitCode
	step.Duration = time.Since(call.since)
	t.report(step)
}
