package agentcli

import (
	"time"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// A turn is one run of a CLI, whose events it turns into Paddock's.
type turn struct {
	*Job
	begun, ended  bool
	said, failure string
	// open holds the calls that have started, with the time in Duration.
	open map[string]agent.Event
}

var epoch = time.Now()

func (t *turn) say(words, thought string) {
	event := agent.Event{Kind: agent.Replied, Text: words, Reasoning: thought}
	if words != "" {
		t.said, event.Message = words, jsonx.Raw(model.Message{Role: "assistant", Content: model.Text(words)})
	}
	if words+thought != "" {
		t.Observe(event)
	}
}

func (t *turn) start(id, tool, arguments, command string) {
	if _, started := t.open[id]; !started {
		event := agent.Event{Kind: agent.ToolStarted, CallID: id, Tool: tool, Arguments: arguments, Command: command}
		event.Message = jsonx.Raw(model.Message{Role: "assistant", ToolCalls: []model.ToolCall{{ID: id, Type: "function", Function: model.Function{Name: tool, Arguments: model.Arguments(arguments)}}}})
		t.Observe(event)
		event.Duration = time.Since(epoch)
		t.open[id] = event
	}
}

func (t *turn) finish(id, output string, failed bool, exitCode *int) {
	if event, started := t.open[id]; started {
		delete(t.open, id)
		event.Kind, event.Text, event.Failed, event.ExitCode, event.Duration = agent.ToolFinished, output, failed, exitCode, time.Since(epoch)-event.Duration
		event.Message = jsonx.Raw(model.Message{Role: "tool", ToolCallID: id, Content: model.Text(output)})
		t.Observe(event)
	}
}
