// Package agentcli runs a vendor's agent, Claude Code or Codex, inside a sandbox. It reaches its model through a broker,
// and all that it prints is untrusted.
package agentcli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/agentcli/broker"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/policy"
)

const (
	installDir = "/.paddock/agent"
	// placeholder is what a CLI gets for a credential.
	placeholder = "paddock-placeholder"
	// maxRefusals bounds the notices about requests that the broker refused.
	maxRefusals = 5
)

// vendor is what differs between the CLIs.
type vendor struct {
	// backend is the name that stands for it where a backend is named.
	backend string
	// These are the defaults of its table in config.toml.
	version, baseURL, models string
	// routes are the paths of its provider that it may call, and auth says how that provider takes a key.
	routes []broker.Route
	auth   func(key string) broker.Auth
	// npmSpec names the package for a version and an architecture, "x64" or "arm64".
	npmSpec func(version, arch string) string
	// conversation is the directory from which it resumes.
	conversation string
	// check refuses, by name, what it cannot honour.
	check func(delegate.Job) error
	// command returns how to start it, by a path that may be a glob, and the files that it needs.
	command func(w *worker, instructions string) (box.Command, map[string]string)
	parse   func(t *turn, line []byte)
}

// kind is one vendor's CLI.
type kind struct {
	host   *host.Host
	vendor vendor
}

// Forget removes a saved conversation, if there is one.
func (k kind) Forget(state string) error {
	path, err := statePath(k.host.Env, state)
	if err != nil {
		return err
	}
	return errors.Join(os.RemoveAll(path), os.RemoveAll(path+".partial"))
}

func (k kind) Plan(job delegate.Job, settings *config.Config) (delegate.Delegate, delegate.Plan, error) {
	if err := errors.Join(k.check(job), job.Refuse(map[string]bool{"extensions": job.Extensions})); err != nil {
		return nil, delegate.Plan{}, err
	}
	table := settings.Agent(job.Agent)
	plan := delegate.Plan{Model: cmp.Or(job.Model, table.Model)}
	if job.Session.ID != "" {
		plan.State = cmp.Or(job.Session.State, uuid.NewString())
		plan.Tools = slices.DeleteFunc(slices.Clone(job.Session.Tools), func(tool string) bool {
			return tool == "ask_caller" || tool == "fetch_content"
		})
	}
	w := &worker{kind: k, job: job, settings: settings, table: table, model: plan.Model, stateName: plan.State}
	priceOf, err := settings.Prices(config.Seller{BaseURL: w.baseURL()})
	isAlias := !strings.ContainsAny(plan.Model, "-/") // as "opus" is, or no name at all
	plan.Unpriced = err == nil && !isAlias && priceOf(plan.Model) == nil
	return w, plan, nil
}

func (k kind) check(job delegate.Job) error {
	if job.Policy.Mode == policy.ReadWrite {
		return fmt.Errorf(`agent %s cannot have mode "read-write": every process there ends with its call, `+
			`and it must keep running; use "staged"`, job.Agent)
	}
	return k.vendor.check(job)
}

// worker is one delegation to a CLI.
type worker struct {
	kind
	job      delegate.Job
	settings *config.Config
	table    config.Agent
	model    string
	// stateName names the file that keeps the conversation between sandboxes. Empty keeps none.
	stateName string

	broker *broker.Broker
	// hangUp ends the broker's requests.
	hangUp context.CancelFunc
	state  state
	// sandbox is nil until the first turn, and resumes is set while its container has a conversation.
	sandbox *box.Sandbox
	resumes bool
}

func (w *worker) unavailable(err error) error {
	return fmt.Errorf("%s_%w: %w", w.job.Agent, report.ErrUnavailable, err)
}

// Prepare asks for a sandbox that has the CLI and the broker.
func (w *worker) Prepare(ctx context.Context, reporter delegate.Reporter) (delegate.Needs, error) {
	ctx, w.hangUp = context.WithCancel(ctx)
	upstream, err := w.upstream()
	if err != nil {
		return delegate.Needs{}, err
	}
	image, err := w.install(ctx, reporter.Progress)
	if err != nil {
		return delegate.Needs{}, err
	}
	w.broker = w.newBroker(ctx, upstream, reporter)
	return delegate.Needs{Sandbox: true, Image: &image, Local: w.broker}, nil
}

func (w *worker) baseURL() string {
	return strings.TrimRight(cmp.Or(w.table.BaseURL, w.vendor.baseURL), "/")
}

func (w *worker) upstream() (broker.Upstream, error) {
	key, err := w.settings.AgentKey(w.job.Agent)
	if err != nil {
		return broker.Upstream{}, w.unavailable(err)
	}
	baseURL := w.baseURL()
	prices, err := w.settings.Prices(config.Seller{BaseURL: baseURL})
	if err != nil {
		return broker.Upstream{}, err
	}
	return broker.Upstream{
		BaseURL: strings.TrimSuffix(baseURL, "/v1"),
		Key:     key,
		Routes:  w.vendor.routes,
		Auth:    w.vendor.auth(key),
		Allows:  func(name string) bool { return w.table.AllowsModel(name, w.vendor.models) },
		Price:   prices,
	}, nil
}

func (w *worker) newBroker(ctx context.Context, upstream broker.Upstream, reporter delegate.Reporter) *broker.Broker {
	told := map[string]bool{}
	return &broker.Broker{
		Upstream:       upstream,
		Context:        ctx,
		MaxTurns:       w.job.MaxIterations,
		MaxCostUSD:     w.job.MaxCostUSD,
		Metered:        reporter.Spent,
		SpentElsewhere: reporter.SpentElsewhere,
		Before: func() {
			// Only the save at the end of a turn is worth a notice.
			if err := w.state.checkpoint(ctx); err != nil {
				w.host.Log.Debug("a conversation could not be saved in mid-turn", "error", err)
			}
		},
		Stop: func(err error) {
			if errors.Is(err, broker.ErrCredential) {
				err = w.unavailable(fmt.Errorf("%w; check %s", err, w.table.APIKeyEnv))
			}
			reporter.Stop(err)
		},
		Failed: func(err error) {
			reporter.Step(report.Step{Kind: report.RequestFailed, Text: err.Error(), Failed: true})
		},
		Refused: func(reason string) {
			if !told[reason] && len(told) < maxRefusals {
				told[reason] = true
				reporter.Notice("A request to the model provider was refused: " + reason)
			}
		},
	}
}

func (w *worker) Work(
	ctx context.Context, sandbox *box.Sandbox, reporter delegate.Reporter, session delegate.Session,
) (report.Result, error) {
	defer context.AfterFunc(ctx, w.hangUp)()
	w.job.Instructions = delegate.WithNews(w.job.Instructions, reporter)
	prompt := w.job.Prompt
	if session != nil && w.job.Resume {
		// The CLI has its own record of the messages.
		history, err := session.History(ctx)
		if err != nil {
			return report.Result{}, err
		}
		prompt = history.Unsent + prompt
	}
	conversation := delegate.Conversation{
		OutputSchema: w.job.OutputSchema,
		Session:      session,
		Reporter:     reporter,
		Turn:         func(prompt string) (string, error) { return w.takeTurn(ctx, sandbox, reporter, prompt) },
	}
	result, err := conversation.Run(ctx, prompt)
	w.hangUp()
	var failure error
	result.Iterations, result.Usage, failure = w.broker.Totals()
	if failure != nil && ctx.Err() != nil {
		reporter.Step(report.Step{Kind: report.RequestFailed, Text: failure.Error(), Failed: true})
	}
	return result, err
}

func (k kind) Properties() delegate.Properties {
	return delegate.Properties{Backend: k.vendor.backend, KeepsConversation: true}
}
