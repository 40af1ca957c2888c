package loop

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/delegate/schema"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const rolePrompt = "You are a coding agent with access to a project's files through your tools. " +
	"Begin with a tool call: never guess or ask for a file, but read it. Paths are relative to the working directory.\n" +
	"End with a brief, self-contained report that names the files and lines it rests on. It is all that the caller sees."

func (l *loop) systemPrompt(ctx context.Context) (string, error) {
	if l.task.Sandbox == nil {
		return l.task.Instructions, nil
	}
	parts := []string{rolePrompt + "\n" + l.task.Sandbox.Describe(), l.client.Redact(l.task.Instructions)}
	if project, ok := l.task.Sandbox.(guide); ok {
		guidance, err := project.Guidance(ctx)
		if err != nil {
			return "", err
		}
		parts = append(parts, l.client.Redact(l.window.clip(guidance, 2)))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"), nil
}

// open sets up the conversation: the system prompt, the history and the new prompt.
func (l *loop) open(ctx context.Context) error {
	if l.task.OutputSchema != nil {
		compiled, err := schema.Compile(l.task.OutputSchema)
		if err != nil {
			return err
		}
		l.schema = compiled
	}
	system, err := l.systemPrompt(ctx)
	if err != nil {
		return err
	}
	for i, raw := range l.task.History {
		var message model.Message
		if err := json.Unmarshal(raw, &message); err != nil {
			return fmt.Errorf("message %d of the history: %w", i, err)
		}
		l.messages = extend(l.messages, message)
	}
	switch {
	case system == "":
	case len(l.messages) == 0:
		l.prompt("system", system)
	case l.messages[0].Role == "system":
		l.messages[0].Content = model.Text(system) // the policy may have changed
	}
	l.closeCalls()
	l.reopenPictures(ctx)
	prompt := l.task.Prompt
	if l.schema != nil {
		prompt += "\n\n" + l.schema.Instruction()
	}
	l.requests++
	note := model.Note{Listing: l.listing(ctx), Pictures: slices.Clone(l.task.Pictures)}
	message := model.Message{Role: "user", Content: model.Text(prompt), Note: note}
	l.append(message, report.Step{Kind: report.Prompted, Text: prompt})
	return nil
}

// closeCalls gives a result to each call that has none, since endpoints refuse that. To run it could repeat what it had done.
func (l *loop) closeCalls() {
	for _, call := range unanswered(l.messages) {
		const note = "Error: the session was interrupted, so this call may have run in part, or not at all."
		result := model.Message{Role: "tool", ToolCallID: call.ID, Content: note}
		l.append(result, report.Step{Kind: report.Prompted, Text: note})
	}
}

// unanswered returns the calls of the last turn that have no result.
func unanswered(messages []model.Message) []model.ToolCall {
	results := 0
	for i := len(messages) - 1; i >= 0; i-- {
		if messages[i].Role != "tool" {
			calls := messages[i].ToolCalls
			return calls[min(results, len(calls)):]
		}
		results++
	}
	return nil
}

// steer adds the caller's new messages, and reports whether there were any.
func (l *loop) steer(last bool) bool {
	if l.task.Steer == nil {
		return false
	}
	messages := l.task.Steer(last)
	for _, message := range messages {
		l.prompt("user", message)
	}
	return len(messages) > 0
}

// sendBack asks for a repair if the work fails its check, and reports whether it did.
func (l *loop) sendBack(ctx context.Context) bool {
	repair := l.task.Supervisor.Review(ctx)
	if repair != "" {
		l.correct(l.window.clip(l.client.Redact(repair), 1))
	}
	return repair != ""
}

// correct adds a message of Paddock's own, which unlike the caller's need not outlast a compaction.
func (l *loop) correct(content string) {
	message := model.Message{Role: "user", Content: model.Text(content), Note: model.Note{FromPaddock: true}}
	l.append(message, report.Step{Kind: report.Prompted, Text: content})
}

func (l *loop) prompt(role, content string) {
	if role == "user" {
		l.requests++
	}
	l.append(model.Message{Role: role, Content: model.Text(content)}, report.Step{Kind: report.Prompted, Text: content})
}

func (l *loop) append(message model.Message, step report.Step) {
	l.messages = extend(l.messages, message)
	step.Message = jsonx.Raw(message)
	l.observe(step)
}
