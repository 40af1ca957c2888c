package loop

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
)

const notesHeading = "\n\n[Your earlier turns were removed to save room. Go on from your notes on them:]\n"

// extend adds a message to a conversation. Replaying a log through it gives the conversation that the model last saw.
func extend(messages []model.Message, message model.Message) []model.Message {
	c := message.Note.Compaction
	if c == nil {
		return append(messages, message)
	}
	head := systemOf(messages)
	firstKept := max(len(messages)-max(c.Keep, 0), head)
	return slices.Concat(messages[:head], []model.Message{message}, messages[firstKept:])
}

// systemOf returns how many messages the system prompt takes.
func systemOf(messages []model.Message) int {
	if len(messages) > 0 && messages[0].Role == "system" {
		return 1
	}
	return 0
}

// compact replaces all but the latest turns by the caller's own messages and a summary. It reports whether it could.
func (l *loop) compact(ctx context.Context) (shorter bool, _ error) {
	summary, err := l.compaction(ctx)
	if summary != nil {
		l.appendSummary(*summary)
	}
	return summary != nil, err
}

func (l *loop) appendSummary(summary model.Message) {
	l.append(summary, report.Step{Kind: report.Compacted, Text: summary.Note.Compaction.Summary})
}

// compaction returns the message that would do so, or nil if there is nothing to replace.
func (l *loop) compaction(ctx context.Context) (*model.Message, error) {
	rest := l.messages[systemOf(l.messages):]
	cut := l.firstToKeep(rest)
	c := &model.Compaction{Keep: len(rest) - cut}
	var record []string
	var pictures []model.Picture
	for _, m := range rest[:cut] {
		pictures = append(pictures, m.Note.Pictures...)
		switch {
		case m.Note.Compaction != nil:
			c.Requests = slices.Clone(m.Note.Compaction.Requests)
			c.Summary = m.Note.Compaction.Summary
		case m.Role == "user" && !m.Note.FromPaddock:
			c.Requests = append(c.Requests, string(m.Content))
		default:
			record = append(record, recordOf(m))
		}
	}
	if len(record) == 0 && len(c.Summary) <= l.window.bytes(8) {
		return nil, nil
	}
	// The requests of a session's earlier tasks give way, if they must. This task's never do.
	for len(c.Requests) > l.requests && len(strings.Join(c.Requests, "")) > l.window.bytes(6) {
		record = slices.Insert(record, 0, "Earlier request: "+c.Requests[0])
		c.Requests = c.Requests[1:]
	}
	summary, err := l.summarize(ctx, c, record)
	if err != nil {
		return nil, err
	}
	c.Summary = summary
	content := strings.Join(c.Requests, "\n\n") + notesHeading + summary
	// Older pictures have given way by now. Words cannot stand for the one that is left.
	pictures = slices.DeleteFunc(pictures, func(p model.Picture) bool { return p.Data == nil })
	return &model.Message{Role: "user", Content: model.Text(content), Note: model.Note{Compaction: c, Pictures: pictures}}, nil
}

// firstToKeep returns where the part that stays starts: at a turn of the model, so that each call keeps its result.
func (l *loop) firstToKeep(messages []model.Message) int {
	first := len(messages)
	size := 0
	for i := len(messages) - 1; i > 0; i-- {
		size += messages[i].Size()
		if size > l.window.bytes(6) {
			break
		}
		if messages[i].Role == "assistant" {
			first = i
		}
	}
	return first
}

func recordOf(m model.Message) string {
	said, _ := m.Words()
	for _, call := range m.ToolCalls {
		said += fmt.Sprintf("\nCalled %s %s", call.Function.Name, call.Function.Arguments)
	}
	said = strings.TrimSpace(said)
	switch m.Role {
	case "tool":
		return "Result: " + said
	case "assistant":
		return "Agent: " + said
	}
	return said
}
