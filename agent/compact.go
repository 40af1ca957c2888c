package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/text"
)

const (
	summaryPrompt = `Below is the record of an agent's work on a task. Write the notes from which it can go on without that record: ` +
		`what it has found (exact names, paths and values), what it has changed, what failed, and what is left. Keep what earlier notes say. Use at most %d words.`
	maxSummary = 12 << 10
)

// extend adds a message to a conversation. Replaying a log through it gives the conversation that the model last saw.
func extend(messages []model.Message, message model.Message) []model.Message {
	c := message.Note.Compaction
	if c == nil {
		return append(messages, message)
	}
	head := systemOf(messages)
	return slices.Concat(messages[:head], []model.Message{message}, messages[max(len(messages)-max(c.Keep, 0), head):])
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
	rest := l.messages[systemOf(l.messages):]
	cut := len(rest)
	// The part that stays starts with a turn of the model, so that each call keeps its result.
	for i, size := len(rest)-1, 0; i > 0; i-- {
		if size += rest[i].Size(); size > l.window.bytes(6) {
			break
		} else if rest[i].Role == "assistant" {
			cut = i
		}
	}
	c := &model.Compaction{Keep: len(rest) - cut}
	var record []string
	for _, m := range rest[:cut] {
		switch {
		case m.Note.Compaction != nil:
			c.Requests, c.Summary = slices.Clone(m.Note.Compaction.Requests), m.Note.Compaction.Summary
		case m.Role == "user" && !m.Note.Aside:
			c.Requests = append(c.Requests, string(m.Content))
		default:
			record = append(record, recordOf(m))
		}
	}
	if len(record) == 0 && len(c.Summary) <= l.window.bytes(8) {
		return false, nil
	}
	// The requests of a session's earlier tasks give way, if they must. This task's never do.
	for len(c.Requests) > l.requests && len(strings.Join(c.Requests, "")) > l.window.bytes(6) {
		record, c.Requests = slices.Insert(record, 0, "Earlier request: "+c.Requests[0]), c.Requests[1:]
	}
	var err error
	if c.Summary, err = l.summarize(ctx, c, record); err != nil {
		return false, err
	}
	content := strings.Join(c.Requests, "\n\n") + "\n\n[Your earlier turns were removed to save room. Go on from your notes on them:]\n" + c.Summary
	l.append(model.Message{Role: "user", Content: model.Text(content), Note: model.Note{Compaction: c}}, Event{Kind: Compacted, Text: c.Summary})
	return true, nil
}

func recordOf(m model.Message) string {
	said, _ := m.Words()
	for _, call := range m.ToolCalls {
		said += fmt.Sprintf("\nCalled %s %s", call.Function.Name, call.Function.Arguments)
	}
	return map[string]string{"tool": "Result: ", "assistant": "Agent: "}[m.Role] + strings.TrimSpace(said)
}

// summarize asks the model for notes on the record. Where it cannot write them, the end of the record stands in.
func (l *loop) summarize(ctx context.Context, c *model.Compaction, record []string) (string, error) {
	room := min(l.window.bytes(10), maxSummary)
	request := fmt.Sprintf(summaryPrompt+"\n\n# Task\n%s\n\n# Earlier notes\n%s\n\n# Record\n%s\n\nNow write the notes.",
		room/8, text.Ends(strings.Join(c.Requests, "\n\n"), room), text.Ends(c.Summary, room), share(record, l.window.bytes(2)))
	reply, err := l.complete(ctx, []model.Message{{Role: "user", Content: model.Text(request)}}, nil)
	notes, _ := reply.Message.Words()
	if errors.As(err, new(*client.OverflowError)) || err == nil && notes == "" {
		return text.Ends(c.Summary, room/2) + "\n" + share(record, room/2), nil
	}
	return text.Ends(notes, room), err
}

// share fits texts into about room bytes. Short ones stay whole, and the long ones are cut to one length.
func share(texts []string, room int) string {
	const shortest = 80
	limit := room
	for ; limit > shortest; limit = limit * 3 / 4 {
		total := 0
		for _, t := range texts {
			total += min(len(t), limit)
		}
		if total <= room {
			break
		}
	}
	var joined strings.Builder
	for _, t := range texts {
		joined.WriteString(text.Ends(t, limit) + "\n")
	}
	return text.Ends(joined.String(), room)
}
