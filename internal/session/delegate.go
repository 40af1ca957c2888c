package session

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/extension"
	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/sandbox"
)

const (
	maxQuestion = 1500
	maxOptions  = 8
	maxOption   = 150
)

// A delegate works one prompt to its end. The box is nil for a single completion.
type delegate interface {
	work(ctx context.Context, r *Run, box *sandbox.Sandbox) (agent.Result, error)
}

type builtin struct{}

func (builtin) work(ctx context.Context, r *Run, box *sandbox.Sandbox) (_ agent.Result, err error) {
	p := r.plan
	task := agent.Task{
		Prompt: p.Prompt, Instructions: p.Instructions, Backend: p.backend.Backend, OutputSchema: p.OutputSchema,
		MaxIterations: p.Limits.MaxIterations, MaxCostUSD: p.Limits.MaxCostUSD, Observe: r.observe,
	}
	if box == nil {
		return agent.Run(ctx, task)
	}
	if task.Sandbox, task.Tools = box, p.sandbox.Policy.Tools; r.Session != nil {
		task.Tools, task.Steer, task.Ask = r.Session.ActiveTools, r.steers, r.ask
	}
	if p.Resume {
		if err := r.recall(ctx, &task); err != nil {
			return agent.Result{}, fmt.Errorf("read the session's history: %w", err)
		}
	}
	if p.Extensions {
		var stop func()
		// Not in the project: a launcher such as npx would obey its files.
		task.Extra, stop, err = extension.Connect(ctx, p.config.Dir, p.config.MCPServers())
		defer stop()
		if err != nil {
			return agent.Result{}, err
		}
	}
	return agent.Run(ctx, task)
}

// recall gives a follow-up the conversation so far, and the prompts that were cut off before the model saw them.
func (r *Run) recall(ctx context.Context, task *agent.Task) error {
	rows, err := r.log.Delegations(ctx, r.Session.Key)
	unsent := ""
	for _, row := range rows {
		if row.ID == r.First.ID || err != nil {
			break
		}
		var messages []json.RawMessage
		messages, err = r.log.Transcript(ctx, row.ID)
		task.History, unsent = append(task.History, messages...), unsent+row.Task+"\n\n"
		if slices.ContainsFunc(messages, func(raw json.RawMessage) bool {
			message, _ := jsonx.Lenient[struct{ Role string }](raw)
			return message.Role == "user"
		}) {
			unsent = ""
		}
	}
	task.Prompt = unsent + task.Prompt
	return err
}

// ask parks the delegate until the caller answers. Meanwhile it holds no slot, and its time stands still.
func (r *Run) ask(ctx context.Context, title string, options []string) (string, error) {
	r.questions++
	question := &store.Question{ID: fmt.Sprintf("q%d-%d", r.First.ID, r.questions), Kind: "input", Title: text.Clip(title, maxQuestion), Options: []string{}}
	for _, option := range options[:min(len(options), maxOptions)] {
		question.Kind, question.Options = "select", append(question.Options, text.Clip(option, maxOption))
	}
	r.clock.pause()
	defer r.clock.resume()
	r.release()
	r.setQuestion(question)
	limit := r.plan.config.Sessions.QuestionTimeout
	answer, deadline := "", time.After(limit)
	for waiting := true; waiting; {
		select {
		case letter := <-r.answers:
			answer, waiting = letter.Text, letter.Question != question.ID
		case <-deadline:
			answer, waiting = fmt.Sprintf("The caller did not answer in %s. Decide for yourself, and say in your report what you assumed.", limit), false
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
	r.setQuestion(nil)
	return answer, r.takeSlot(ctx)
}
