package eval

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/spec"
)

// probeTimeout bounds the request that shows whether a provider reports costs.
const probeTimeout = time.Minute

// A contender is a backend under test, and so a column of the results.
type contender struct {
	Label string `json:"backend"`
	Model string `json:"model,omitempty"`

	request session.Request
	// choice is how config.toml would name it, or "" if that cannot.
	choice string
}

// findContenders checks each backend before any trial runs.
func (run *Run) findContenders(ctx context.Context) ([]contender, error) {
	o := run.options
	if !o.usesModel() {
		if len(o.Backends) > 0 {
			return nil, fmt.Errorf("the agent %s uses no model; leave --backend out", o.Agent)
		}
		return []contender{{Label: o.Agent}}, nil
	}
	labels := o.Backends
	if len(labels) == 0 {
		labels = []string{""} // the default backend
	}
	var all []contender
	for i, label := range labels {
		if slices.Contains(labels[:i], label) {
			return nil, fmt.Errorf("--backend %s is given twice; use --repeat for more trials", label)
		}
		request, plan, err := run.plannedRequest(ctx, o.Agent, label)
		if err != nil {
			return nil, err
		}
		c := contender{Label: cmp.Or(label, plan.Backend), Model: plan.Model, request: request}
		if o.Agent == config.Builtin {
			c.choice = plan.Backend + "/" + plan.Model
		}
		all = append(all, c)
	}
	for _, label := range o.Escalate {
		if _, _, err := run.plannedRequest(ctx, "", label); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// plannedRequest returns what each trial of a backend starts from. With no agent, the label may name one.
func (run *Run) plannedRequest(ctx context.Context, agent, label string) (session.Request, delegate.Plan, error) {
	o := run.options
	choice, err := run.suite.setup.Settings.ParseBackend(label)
	if err != nil {
		return session.Request{}, delegate.Plan{}, err
	}
	request := session.Request{Spec: spec.Spec{Tool: "eval", Prompt: "check", Attempts: o.Attempts}}
	request.Settings = spec.Settings{Agent: agent, Backend: choice.Backend, Model: choice.Model, Repairs: &o.Repairs}
	request.Escalate = append([]string{}, o.Escalate...) // never the user's default, which would blur what is measured
	plan, err := run.manager.Check(ctx, request)
	if err == nil && o.MaxCostUSD > 0 && plan.Unpriced && !run.reportsCosts(ctx, plan) {
		err = fmt.Errorf("--max-budget-usd cannot be kept, since model %q has no price; "+
			"give it one in pricing.json, or run `paddock prices update`", plan.Model)
	}
	return request, plan, err
}

// reportsCosts asks a model for one word, to see whether its provider says what that cost.
func (run *Run) reportsCosts(ctx context.Context, plan delegate.Plan) bool {
	if run.manager.Kinds.ForBackend(plan.Backend) != "" {
		return false
	}
	outcome, err := run.manager.Run(ctx, session.Request{Spec: spec.Spec{
		Settings: spec.Settings{Backend: plan.Backend, Model: plan.Model},
		Tool:     "eval",
		Prompt:   "Answer with the one word OK.",
		OneShot:  true,
		Defaults: spec.Limits{Timeout: probeTimeout},
	}})
	return err == nil && outcome.Usage != nil && outcome.CostUSD != nil
}
