package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/schema"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A delegate works one prompt to its end.
type worker interface {
	// plan refuses what it cannot honour, and fills in the plan's backend.
	plan(p *plan) error
	// equip adds what it needs to a sandbox's configuration, and reports whether it needs a sandbox.
	equip(r *Run, sandbox *box.Config) (needed bool, _ error)
	work(ctx context.Context, r *Run, sandbox *box.Sandbox) (agent.Result, error)
}

func agentName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// External reports whether an agent's name, as a caller typed it, asks for another than the built-in loop.
func External(typed string) bool { return cmp.Or(agentName(typed), config.Builtin) != config.Builtin }

// chooseAgent lets a reserved backend name stand for its agent.
func (r *Request) chooseAgent() error {
	r.Agent = agentName(r.Agent)
	if named, reserved := config.AgentBackends[r.Backend]; reserved && cmp.Or(r.Agent, named) == named {
		r.Agent, r.Backend = named, ""
	}
	switch external := External(r.Agent); {
	case external && r.OneShot:
		return fmt.Errorf("a single completion needs a backend in models.json, not the agent %s", r.Agent)
	case external && r.Backend != "":
		return fmt.Errorf("agent %.40q takes its endpoint from [agents] in config.toml; leave the backend out", r.Agent)
	}
	return nil
}

func newDelegate(name string) (worker, error) {
	switch name {
	case config.Builtin:
		return builtinLoop{}, nil
	case config.Claude, config.Codex:
		return &vendorCLI{}, nil
	case config.A2A:
		return &remoteAgent{}, nil
	}
	return nil, fmt.Errorf("unknown agent %.40q; use builtin, claude, codex or a2a", name)
}

// backendOf returns the name under which the log has an agent that is not built in.
func backendOf(agent string) (name string) {
	for backend, named := range config.AgentBackends {
		if named == agent {
			name = backend
		}
	}
	return name
}

// refuse names each setting that was given.
func refuse(agent string, given map[string]bool) (err error) {
	for _, setting := range slices.Sorted(maps.Keys(given)) {
		if given[setting] {
			err = errors.Join(err, fmt.Errorf("agent %s cannot honour %s; leave it out", agent, setting))
		}
	}
	return err
}

// converse drives a whole agent, which takes a message only between its turns: the prompt, then corrections and steers.
func (r *Run) converse(prompt string, turn func(prompt string) (answer string, _ error)) (result agent.Result, err error) {
	var shape *schema.Schema
	if r.plan.OutputSchema != nil {
		if shape, err = schema.Compile(r.plan.OutputSchema); err != nil {
			return result, err
		}
		prompt += "\n\n" + shape.Instruction()
	}
	for prompts, corrections := []string{prompt}, 0; len(prompts) > 0; {
		for _, said := range prompts {
			r.observe(agent.Event{Kind: agent.Prompted, Text: said, Message: jsonx.Raw(model.Message{Role: "user", Content: model.Text(said)})})
		}
		result.Structured = nil
		if result.Answer, err = turn(strings.Join(prompts, "\n\n")); err != nil {
			return result, err
		}
		if prompts = nil; shape != nil {
			var correction string
			if result.Structured, correction, err = shape.Judge(result.Answer, &corrections); err != nil {
				return result, fmt.Errorf("the answer did not fit %w %w", agent.ErrOutputSchema, err)
			} else if correction != "" {
				prompts = []string{correction}
				continue
			}
			result.Answer = string(result.Structured)
		}
		if r.Session != nil {
			prompts = r.steers(true)
		}
	}
	return result, nil
}
