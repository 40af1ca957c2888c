package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate/kinds"
	"github.com/paddock/paddock/policy"
)

// The default and the bounds of what a caller can ask for.
const (
	DefaultRepairs = 2
	MaxRepairs     = 20
	MaxAttempts    = 16
	maxLadder      = 8
)

// A choice names who makes a try.
type choice struct{ label, agent, backend, model string }

func (p *plan) firstChoice() choice {
	return choice{agent: p.Agent, backend: p.Backend, model: p.Model}
}

// checkTries refuses what is wrong whatever the settings are.
func (r *Request) checkTries() error {
	switch {
	case r.Repairs != nil && (*r.Repairs < 0 || *r.Repairs > MaxRepairs):
		return fmt.Errorf("repairs must be from 0 to %d, not %d", MaxRepairs, *r.Repairs)
	case r.Attempts < 0 || r.Attempts > MaxAttempts:
		return fmt.Errorf("attempts must be from 1 to %d, not %d", MaxAttempts, r.Attempts)
	case len(r.Escalate) > maxLadder:
		return fmt.Errorf("escalate can name up to %d backends, not %d", maxLadder, len(r.Escalate))
	}
	r.Attempts = max(r.Attempts, 1)
	return nil
}

// planTries checks that the tries can be made, and lists the backends that may take over.
func (m *Manager) planTries(p *plan) error {
	mode := p.sandbox.Policy.Mode
	cannotRetry := p.OneShot || kinds.Remote(p.Agent) || mode == policy.ReadWrite
	switch {
	case kinds.Remote(p.Agent) && (p.Attempts > 1 || len(p.Escalate) > 0):
		return errors.New("a remote agent changes no files here, so nothing can judge its tries; leave attempts and escalate out")
	case p.Attempts > 1 && p.sandbox.Layer == "":
		return errors.New(`attempts are told apart by their staged changes; use mode "staged", or leave attempts out`)
	case cannotRetry && len(p.Escalate) > 0:
		return errors.New(`escalate starts from a clean tree, which mode "read-write" does not keep; ` +
			`use mode "staged", or leave escalate out`)
	case cannotRetry:
		return nil
	}
	labels, source := p.escalation()
	for _, label := range labels {
		next, err := p.parseChoice(label)
		var w worker
		if err == nil {
			w, err = m.planWorker(p, next, "", "")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", source, err)
		}
		p.ladder = append(p.ladder, next)
		// A list that was not made for this call starts after the backend that is at work already.
		if p.Escalate == nil && w.backend == p.first.backend && w.model == p.first.model {
			p.ladder = nil
		}
	}
	return nil
}

// escalation returns the list in force, and how an error should name it.
func (p *plan) escalation() (labels []string, source string) {
	switch {
	case p.Escalate != nil:
		return p.Escalate, "escalate"
	case p.session != nil && p.session.Escalate != nil:
		return p.session.Escalate, "the session's escalate"
	}
	return p.config.Sessions.Escalate, "escalate under [sessions] in config.toml"
}

func (p *plan) parseChoice(label string) (choice, error) {
	label = strings.TrimSpace(label)
	if label == "" {
		return choice{}, errors.New("a backend's name is empty")
	}
	parsed, err := p.config.ParseBackend(label)
	c := choice{label: label, agent: config.Builtin, backend: parsed.Backend, model: parsed.Model}
	if agent, reserved := config.AgentBackends[c.backend]; reserved {
		c.agent = agent
		c.backend = ""
	}
	if kinds.Remote(c.agent) {
		return c, fmt.Errorf("%s changes no files here; name a backend in models.json, claude_code or codex", label)
	}
	return c, err
}

func (p *plan) makesOneTry() bool { return p.Attempts == 1 && len(p.ladder) == 0 }

// checksOnce reports whether the verdict decides nothing, so that verify only follows the work, outside its time.
func (p *plan) checksOnce() bool { return p.repairs() == 0 && p.makesOneTry() }

func (p *plan) repairs() int { return *cmp.Or(p.Repairs, new(DefaultRepairs)) }

// verifyCommand returns "" if nothing checks the work.
func (p *plan) verifyCommand() string {
	if p.sandbox.Policy.Mode == policy.ReadOnly {
		return ""
	}
	return cmp.Or(p.Verify, p.sandbox.Policy.Verify)
}

// mayRunCommands is false if the tools in force leave out run_bash. Verify would then run what the delegate has written.
func (p *plan) mayRunCommands() bool {
	tools := p.sandbox.Policy.Tools
	return tools == nil || slices.Contains(tools, "run_bash")
}

// startsAnew reports whether a further try cannot take up the session's conversation. Only the log's own can be shared.
func (p *plan) startsAnew(c choice) bool {
	return p.Resume && slices.ContainsFunc([]string{p.Agent, c.agent}, External)
}
