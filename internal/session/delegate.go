package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/policy"
)

func agentName(typed string) string { return strings.ToLower(strings.TrimSpace(typed)) }

// External reports whether an agent's name, as a caller typed it, asks for another than the built-in loop.
func External(typed string) bool {
	name := agentName(typed)
	return name != "" && name != config.Builtin
}

// chooseAgent lets a reserved backend name stand for its agent.
func (r *Request) chooseAgent() error {
	r.Agent = agentName(r.Agent)
	named, reserved := config.AgentBackends[r.Backend]
	if reserved && (r.Agent == "" || r.Agent == named) {
		r.Agent = named
		r.Backend = ""
	}
	switch {
	case !External(r.Agent):
		return nil
	case r.OneShot:
		return fmt.Errorf("a single completion needs a backend in models.json, not the agent %s", r.Agent)
	case r.Backend != "":
		return fmt.Errorf("agent %.40q takes its endpoint from [agents] in config.toml; leave the backend out", r.Agent)
	}
	return nil
}

// reservedBackend returns the name under which the log has an agent that is not built in.
func reservedBackend(agent string) string {
	for backend, named := range config.AgentBackends {
		if named == agent {
			return backend
		}
	}
	return ""
}

// job returns what a delegate may know of the plan. It shares nothing with it.
func (p *plan) job() delegate.Job {
	job := delegate.Job{
		Agent:         p.Agent,
		Prompt:        p.Prompt,
		Instructions:  p.Instructions,
		Parts:         p.Parts,
		OutputSchema:  p.OutputSchema,
		OneShot:       p.OneShot,
		Extensions:    p.Extensions,
		CanAnswer:     p.CanAnswer,
		Backend:       p.Backend,
		Model:         p.Model,
		Effort:        p.Effort,
		ContextTokens: p.ContextTokens,
		Address:       p.Address,
		Dir:           p.sandbox.Dir,
		Policy:        p.sandbox.Policy,
		MaxIterations: p.Limits.MaxIterations,
		MaxCostUSD:    p.Limits.MaxCostUSD,
		Asked:         delegate.Asked{Mode: p.Mode, Verify: p.Verify, Tools: p.Tools, MaxIterations: p.asked.MaxIterations},
	}
	if s := p.session; s != nil {
		job.Session = delegate.SessionState{ID: s.ID, Resumed: p.Resume, Tools: s.ActiveTools, State: s.State, URL: s.AgentURL}
	}
	return job.Clone()
}

// adopt takes what a kind has decided into the plan and its session.
func (p *plan) adopt(decided delegate.Plan) {
	p.backend = cmp.Or(decided.Backend, reservedBackend(p.Agent))
	p.model = decided.Model
	// The backend's own limit comes first, so that waiting for it blocks no other backend.
	p.queues = []limit{{backend: p.backend, size: decided.MaxConcurrency}}
	if p.Supplied == nil { // who supplies sandboxes also bounds them
		p.queues = append(p.queues, limit{size: p.config.MaxConcurrency})
	}
	s := p.session
	if s == nil {
		return
	}
	s.Agent = p.Agent
	s.Backend = p.backend
	s.Model = p.model
	s.ActiveTools = decided.Tools
	s.State = decided.State
	s.AgentURL = decided.URL
	if decided.Outside {
		s.Mode = string(policy.ReadOnly)
		s.Layer = ""
	}
}
