package session

import (
	"context"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/policy"
)

// A Trial is where a delegation works that has no session, because an evaluation has set its project up.
type Trial struct {
	// Sandbox describes each try's. Its Layer is the directory in which the tries leave their changes.
	Sandbox box.Config
	// Open, if set, starts each try's sandbox instead. The caller then closes those, and nothing verifies the work.
	Open func(context.Context, box.Config) (*box.Sandbox, error)
	// Spent is told the delegation's cost so far.
	Spent func(usd float64)
}

// RunTrial is Run in a trial. Only the backends' own limits on concurrency hold, since the caller bounds its trials itself.
func (m *Manager) RunTrial(ctx context.Context, request Request, trial Trial) (history.Outcome, error) {
	p, err := m.plan(ctx, request, &trial)
	if err != nil {
		return history.Outcome{}, err
	}
	runs, err := m.start(p)
	if err != nil {
		return history.Outcome{}, err
	}
	return runs[0].await(ctx), nil
}

// Check returns the error with which a request would be refused in a trial, or else what its first delegate would be.
func (m *Manager) Check(ctx context.Context, request Request) (delegate.Plan, error) {
	var trial Trial
	trial.Sandbox.Policy.Mode = policy.Staged
	p, err := m.plan(ctx, request, &trial)
	if err != nil {
		return delegate.Plan{}, err
	}
	return p.first.Plan, nil
}

func (p *plan) planTrial(trial Trial) {
	p.sandbox = trial.Sandbox
	p.Dir = trial.Sandbox.Dir
	p.open = trial.Open
	p.spent = trial.Spent
	p.maxConcurrency = 0
	p.awaitBaseline = true // the results say whether another backend would have taken over
}
