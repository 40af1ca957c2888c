package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const rolePrompt = `You are a coding agent with access to a project's files through your tools. Begin with a tool call: never guess or ask for a file, but read it. Paths are relative to the working directory.
End with a brief, self-contained report that names the files and lines it rests on. It is all that the caller sees.`

func (l *loop) systemPrompt(ctx context.Context) (string, error) {
	if l.task.Sandbox == nil {
		return l.task.Instructions, nil
	}
	parts := []string{rolePrompt + "\n" + l.task.Sandbox.Describe(), l.task.Instructions}
	if guide, ok := l.task.Sandbox.(Guide); ok {
		guidance, err := guide.Guidance(ctx)
		if err != nil {
			return "", err
		}
		parts = append(parts, l.client.Redact(l.window.clip(guidance, 2)))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n"), nil
}

// open sets up the conversation: the system prompt, the history and the new prompt.
func (l *loop) open(ctx context.Context) error {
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
	// Endpoints refuse a call that has no result. Running it again could repeat what it had done.
	for _, call := range unanswered(l.messages) {
		const note = "Error: the session was interrupted, so this call may have run in part, or not at all."
		l.append(model.Message{Role: "tool", ToolCallID: call.ID, Content: note}, Event{Kind: Prompted, Text: note})
	}
	prompt := l.task.Prompt
	if l.schema != nil {
		prompt += "\n\n" + l.schema.Instruction()
	}
	l.prompt("user", prompt)
	return nil
}

func unanswered(messages []model.Message) []model.ToolCall {
	results := 0
	for i := len(messages) - 1; i >= 0; i-- {
		if calls := messages[i].ToolCalls; messages[i].Role != "tool" {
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

func (l *loop) prompt(role, content string) {
	if role == "user" {
		l.requests++
	}
	l.append(model.Message{Role: role, Content: model.Text(content)}, Event{Kind: Prompted, Text: content})
}

func (l *loop) append(message model.Message, event Event) {
	l.messages = extend(l.messages, message)
	event.Message = jsonx.Raw(message)
	l.observe(event)
}

type askArgs struct {
	Question string   `json:"question"`
	Options  []string `json:"options"`
}

func askTool(ask func(context.Context, string, []string) (string, error)) tool {
	options := optional("options", "array", "Possible answers")
	options.Items = &parameter{Type: "string"}
	return newTool("ask_caller", "Ask the agent that gave you the task, and wait. Only for what you cannot find out or decide yourself.",
		func(ctx context.Context, a askArgs) (output, error) { return plain(ask(ctx, a.Question, a.Options)) },
		required("question", ""), options)
}
