package session

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/store"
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
func (p *plan) job(c choice) delegate.Job {
	job := delegate.Job{
		Agent:         c.agent,
		Prompt:        p.Prompt,
		Instructions:  p.Instructions,
		Parts:         p.Parts,
		OutputSchema:  p.OutputSchema,
		OneShot:       p.OneShot,
		Extensions:    p.Extensions,
		CanAnswer:     p.CanAnswer,
		Backend:       c.backend,
		Model:         c.model,
		Effort:        p.Effort,
		ContextTokens: p.ContextTokens,
		Address:       p.Address,
		Dir:           p.sandbox.Dir,
		Policy:        p.sandbox.Policy,
		MaxIterations: p.Limits.MaxIterations,
		MaxCostUSD:    p.Limits.MaxCostUSD,
		Asked:         delegate.Asked{Mode: p.Mode, Verify: p.Verify, Tools: p.Tools, MaxIterations: p.asked.MaxIterations},
	}
	if p.Supplied != nil {
		job.Servers = p.Supplied.Servers
	}
	if s := p.session; s != nil {
		tools := activeTools(p.sandbox.Policy, p.CanAnswer)
		job.Session = delegate.SessionState{ID: s.ID, Resumed: p.Resume, Tools: tools, State: s.State, URL: s.AgentURL}
	}
	return job.Clone()
}

// A worker is a delegate for one try, with what its kind has decided.
type worker struct {
	delegate              delegate.Delegate
	decided               delegate.Plan
	agent, backend, model string
	queues                []limit
	// anew is set if it begins a conversation of its own, in a session that has one.
	anew bool
}

// planWorker plans a try after the first. Its prompt stands between the preface and the account.
func (m *Manager) planWorker(p *plan, c choice, preface, account string) (worker, error) {
	job := p.job(c)
	job.Prompt = preface + job.Prompt + account
	job.Session.State = ""
	job.Session.Resumed = p.Resume && !p.startsAnew(c)
	w, err := m.planJob(p, job)
	w.anew = p.startsAnew(c)
	return w, err
}

func (m *Manager) planJob(p *plan, job delegate.Job) (worker, error) {
	kind, err := m.kinds.Named(job.Agent)
	if err != nil {
		return worker{}, err
	}
	planned, decided, err := kind.Plan(job, p.config)
	if err != nil {
		return worker{}, err
	}
	w := worker{delegate: planned, decided: decided, agent: job.Agent, model: decided.Model}
	w.backend = cmp.Or(decided.Backend, reservedBackend(job.Agent))
	// The backend's own limit comes first, so that waiting for it blocks no other backend.
	w.queues = []limit{{backend: w.backend, size: decided.MaxConcurrency}}
	if p.Supplied == nil { // who supplies sandboxes also bounds them
		w.queues = append(w.queues, limit{size: p.config.MaxConcurrency})
	}
	return w, nil
}

// takeOver makes a session's settings those with which a follow-up continues this worker's conversation.
func (w worker) takeOver(s *store.Settings) {
	s.Agent = w.agent
	s.Backend = w.backend
	s.Model = w.model
	s.ActiveTools = w.decided.Tools
	s.State = w.decided.State
	s.AgentURL = w.decided.URL
	if w.decided.Outside {
		s.Mode = string(policy.ReadOnly)
		s.Layer = ""
	}
}
