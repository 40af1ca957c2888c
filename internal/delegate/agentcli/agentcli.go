// Package agentcli runs a vendor's agent, Claude Code or Codex, inside a sandbox. It reaches its model through a broker,
// and all that it prints is untrusted.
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

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/agentcli/broker"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

const (
	installDir     = "/.paddock/agent"
	pidFile        = wire.HomeDir + "/.agent.pid"
	interruptGrace = 2 * time.Second
	placeholder    = "paddock-placeholder"
	maxLine        = 16 << 20
	maxPrinted     = 256 << 20
	maxRefusals    = 5
)

// ErrUnavailable is matched when the CLI or its credential is missing.
var ErrUnavailable = errors.New("unavailable")

// A vendor is what differs between the CLIs.
type vendor struct {
	version, baseURL, models string
	// npmSpec names the package for a version and an architecture, "x64" or "arm64".
	npmSpec func(version, arch string) string
	// conversation is the directory from which it resumes.
	conversation string
	check        func(*Job) error
	// command returns how to start it, by a path that may be a glob, and the files that it needs.
	command func(j *Job, instructions string) (box.Command, map[string]string)
	parse   func(t *turn, line []byte)
}

var vendors = map[string]*vendor{config.Claude: &claude, config.Codex: &codex}

// Job is one delegation to a CLI.
type Job struct {
	Host     *host.Host
	Name     string
	Settings *config.Config
	Policy   policy.Policy
	// State names the file that keeps the conversation between sandboxes. Empty keeps none.
	State                       string
	Model, Effort, Instructions string
	ContextTokens, MaxTurns     int
	MaxCostUSD                  float64

	// Observe is told each step, and Emit what is not one.
	Observe func(agent.Event)
	Emit    func(store.EventType, store.Data)
	Metered func(turns int, used agent.Usage)
	Notice  func(string)

	*vendor
	broker  *broker.Broker
	sandbox *box.Sandbox
	state   state
	// resumes is set once the sandbox has a conversation.
	resumes bool
	refused map[string]bool
}

func (j *Job) unavailable(err error) error {
	return fmt.Errorf("%s_%w: %w", j.Name, ErrUnavailable, err)
}

// Check refuses, by name, what the CLI cannot honour.
func (j *Job) Check() error {
	j.vendor = vendors[j.Name]
	if j.Policy.Mode == policy.ReadWrite {
		return fmt.Errorf(`agent %s cannot have mode "read-write": protected paths are checked between commands, and it runs its own; use "staged"`, j.Name)
	}
	return j.check(j)
}

// Equip adds the CLI and the broker to a sandbox's configuration. The context is the delegation's, and stop ends it.
func (j *Job) Equip(ctx context.Context, stop func(error), sandbox *box.Config) error {
	table := j.Settings.Agent(j.Name)
	key, err := j.Settings.AgentKey(j.Name)
	if err != nil {
		return j.unavailable(err)
	}
	prices, err := j.Settings.Prices()
	if err != nil {
		return err
	}
	tarball, err := j.fetch(ctx, table, sandbox.Progress)
	if err != nil {
		return err
	}
	if sandbox.Policy.Image, err = withPackage(ctx, j.Host, sandbox.Policy, tarball, sandbox.Progress); err != nil {
		return fmt.Errorf("%w: add %s to the image: %w", box.ErrUnavailable, j.Name, err)
	}
	j.refused = map[string]bool{}
	j.broker = &broker.Broker{
		Upstream: broker.Upstream{
			BaseURL: strings.TrimSuffix(strings.TrimRight(cmp.Or(table.BaseURL, j.baseURL), "/"), "/v1"), Key: key, Anthropic: j.Name == config.Claude,
			Allows: func(model string) bool { return table.AllowsModel(model, j.models) }, Price: func(model string) *agent.Price { return (*agent.Price)(prices(model)) },
		},
		Context: ctx, MaxTurns: j.MaxTurns, MaxCostUSD: j.MaxCostUSD, Metered: j.Metered,
		Before: func() { j.state.checkpoint(ctx) },
		Stop: func(err error) {
			if errors.Is(err, broker.ErrCredential) {
				err = j.unavailable(fmt.Errorf("%w; check %s", err, table.APIKeyEnv))
			}
			stop(err)
		},
		Refused: func(reason string) {
			if !j.refused[reason] && len(j.refused) < maxRefusals {
				j.refused[reason] = true
				j.Notice("A request to the model provider was refused: " + reason)
			}
		},
	}
	sandbox.Local = j.broker
	return nil
}

// Totals returns the model's turns and what they used. It waits for a request that still runs.
func (j *Job) Totals() (turns int, used agent.Usage) {
	turns, used, _ = j.broker.Totals()
	return turns, used
}

// Turn gives the CLI a prompt, and returns its answer, or beside an error the last thing that it said.
func (j *Job) Turn(ctx context.Context, sandbox *box.Sandbox, prompt string) (answer string, err error) {
	if j.sandbox == nil {
		j.sandbox = sandbox
		if j.resumes, err = j.state.restore(ctx, j.Host.Env, sandbox, j.State, j.conversation); err != nil {
			return "", fmt.Errorf("restore the conversation: %w", err)
		}
	}
	guidance, err := sandbox.Guidance(ctx)
	if err != nil {
		return "", err
	}
	command, files := j.command(j, strings.TrimSpace(sandbox.Describe()+"\n\n"+j.Instructions+"\n\n"+guidance))
	for name, content := range files {
		if _, err := sandbox.WriteFile(ctx, name, content); err != nil {
			return "", err
		}
	}
	t := &turn{Job: j, open: map[string]agent.Event{}}
	exit, complaint, err := t.run(ctx, command, prompt)
	j.resumes = true
	if errSave := j.state.save(ctx); errSave != nil {
		j.Notice("The conversation could not be saved, so a follow-up may lack its end: " + errSave.Error())
	}
	switch {
	case err != nil && !t.begun && ctx.Err() == nil && !errors.Is(err, box.ErrUnavailable):
		return "", j.unavailable(fmt.Errorf("%w; its image needs a shell", err))
	case err != nil, t.ended && t.failure == "":
		return t.said, err
	case !t.begun:
		return "", j.unavailable(fmt.Errorf("it exited with code %d before it began: %s; check its version, and that the image has glibc", exit.Code, complaint))
	}
	err = fmt.Errorf("%s failed: %s", j.Name, text.Line(cmp.Or(t.failure, complaint, fmt.Sprint("exit code ", exit.Code)), 1000))
	if exit.OutOfMemory {
		err = fmt.Errorf("%w; it ran out of memory, so raise limits.memory", err)
	} else if _, _, failure := j.broker.Totals(); failure != nil {
		err = fmt.Errorf("%w (%w: %w)", err, agent.ErrEndpoint, failure)
	}
	return t.said, err
}

func (t *turn) run(ctx context.Context, command box.Command, prompt string) (box.Exit, string, error) {
	output, feed := io.Pipe()
	var complaint text.TailWriter
	var reading sync.WaitGroup
	reading.Go(func() {
		lines := bufio.NewScanner(io.LimitReader(output, maxPrinted))
		lines.Buffer(nil, maxLine)
		for lines.Scan() {
			t.parse(t, lines.Bytes())
		}
		output.CloseWithError(errors.New("it printed a line of over 16 MiB, or over 256 MiB in all"))
	})
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(prompt), feed, &complaint
	// An interrupt lets the CLI write the end of its conversation, before all is killed.
	command.Args = append([]string{"sh", "-c", `echo $$ >` + pidFile + `; exec $0 "$@"`}, command.Args...)
	running, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(interruptGrace, kill)
		_, _ = t.sandbox.Exec(running, box.Command{Args: []string{"sh", "-c", `read pid <` + pidFile + `; kill -INT "$pid"`}})
	})()
	exit, err := t.sandbox.Exec(running, command)
	err = cmp.Or(context.Cause(ctx), err)
	_ = feed.Close()
	reading.Wait()
	return exit, text.Line(text.Tail(complaint.String(), 500), 500), err
}
