// Package builtin is Paddock's own delegate: the loop, on one of the user's backends.
package builtin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/builtin/extension"
	"github.com/paddock/paddock/internal/delegate/builtin/loop"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/model/picture"
	"github.com/paddock/paddock/internal/project/fsinfo"
)

// kind keeps nothing between delegations: the log has the whole conversation.
type kind struct{ host *host.Host }

// New returns the kind.
func New(h *host.Host) delegate.Kind { return kind{host: h} }

func (kind) Properties() delegate.Properties { return delegate.Properties{} }

func (kind) Forget(string) error { return nil }

func (k kind) Plan(job delegate.Job, settings *config.Config) (delegate.Delegate, delegate.Plan, error) {
	backend, err := settings.Backend(job.Backend, job.Model)
	if err != nil {
		return nil, delegate.Plan{}, err
	}
	backend.Effort = cmp.Or(job.Effort, backend.Effort)
	if job.ContextTokens > 0 && (backend.ContextTokens == 0 || job.ContextTokens < backend.ContextTokens) {
		backend.ContextTokens = job.ContextTokens
	}
	tools := job.Session.Tools
	if job.Extensions {
		tools = append(tools, extension.Names(settings.MCPServers())...)
	}
	plan := delegate.Plan{
		Backend:        backend.Name,
		Model:          backend.Model,
		Unpriced:       backend.Price == nil,
		MaxConcurrency: backend.MaxConcurrency,
		Tools:          slices.Clone(tools),
	}
	return &worker{host: k.host, settings: settings, job: job, backend: backend, sessionTools: tools}, plan, nil
}

// worker runs the loop for one job.
type worker struct {
	host         *host.Host
	settings     *config.Config
	job          delegate.Job
	backend      model.Backend
	sessionTools []string
}

func (w *worker) Prepare(context.Context, delegate.Reporter) (delegate.Needs, error) {
	return delegate.Needs{Sandbox: !w.job.OneShot}, nil
}

func (w *worker) Work(
	ctx context.Context, sandbox *box.Sandbox, reporter delegate.Reporter, session delegate.Session,
) (report.Result, error) {
	task := loop.Task{
		Prompt:        w.job.Prompt,
		Instructions:  delegate.WithNews(w.job.Instructions, reporter),
		Backend:       w.backend,
		OutputSchema:  w.job.OutputSchema,
		MaxIterations: w.job.MaxIterations,
		MaxCostUSD:    w.job.MaxCostUSD,
		Observe:       observer(reporter),
		Supervisor:    reporter,
		Log:           w.host.Log,
	}
	task.Pictures = w.pictures(reporter)
	if sandbox == nil {
		return loop.Run(ctx, task)
	}
	task.Sandbox = sandbox
	task.Tools = w.job.Policy.Tools
	if session != nil {
		if err := w.joinSession(ctx, &task, session); err != nil {
			return report.Result{}, err
		}
	}
	if w.job.Extensions {
		// Not in the project: a launcher such as npx would obey its files.
		tools, stop, err := extension.Connect(ctx, w.host.Env, w.settings.Dir, w.settings.MCPServers())
		defer stop()
		if err != nil {
			return report.Result{}, err
		}
		task.Extra = tools
	}
	inside, stop, err := extension.ConnectInside(ctx, sandbox, w.job.Servers)
	defer stop()
	if err != nil {
		return report.Result{}, err
	}
	task.Extra = append(task.Extra, inside...)
	return loop.Run(ctx, task)
}

// pictures returns those among the attachments. The caller is told of any that the model cannot be shown.
func (w *worker) pictures(reporter delegate.Reporter) (pictures []model.Picture) {
	for _, file := range w.job.Attached {
		if !picture.HasName(file.Path) {
			continue
		}
		content, err := fsinfo.ReadFile(file.Source, picture.MaxFile)
		var prepared model.Picture
		if err == nil {
			prepared, err = picture.Prepare(file.Path, content)
		}
		if err != nil {
			reporter.Notice("An attached picture is not shown to the model: " + err.Error())
			continue
		}
		pictures = append(pictures, prepared)
	}
	if len(pictures) > client.MaxPictures {
		reporter.Notice(fmt.Sprintf("Only the last %d of the attached pictures go with the task.", client.MaxPictures))
	}
	return pictures
}

// joinSession lets the task hear and ask its caller, and gives a follow-up the conversation so far.
func (w *worker) joinSession(ctx context.Context, task *loop.Task, session delegate.Session) error {
	task.Tools = w.sessionTools
	task.Steer = session.Steers
	task.Ask = func(ctx context.Context, title string, options []string) (string, error) {
		return session.Ask(ctx, delegate.Question{Title: title, Options: options})
	}
	if !w.job.Resume {
		return nil
	}
	history, err := session.History(ctx)
	if err != nil {
		return fmt.Errorf("read the session's history: %w", err)
	}
	task.History = history.Messages
	task.Prompt = history.Unsent + task.Prompt
	return nil
}

// observer reports each step, and before each turn of the model what has been spent.
func observer(reporter delegate.Reporter) func(report.Step, report.Usage) {
	turns := 0
	return func(step report.Step, used report.Usage) {
		if step.Kind == report.Replied {
			turns++
			reporter.Spent(turns, used)
		}
		reporter.Step(step)
	}
}
