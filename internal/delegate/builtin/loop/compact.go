package loop

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/text"
)

const (
	summaryPrompt = `Below is the record of an agent's work on a task. ` +
		`Write the notes from which it can go on without that record: ` +
		`what it has found (exact names, paths and values), what it has changed, what failed, and what is left. ` +
		`Keep what earlier notes say. Use at most %d words.` +
		"\n\n# Task\n%s\n\n# Earlier notes\n%s\n\n# Record\n%s\n\nNow write the notes."
	notesHeading = "\n\n[Your earlier turns were removed to save room. Go on from your notes on them:]\n"
	maxSummary   = 12 << 10
)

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
	for _, m := range rest[:cut] {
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
	return &model.Message{Role: "user", Content: model.Text(content), Note: model.Note{Compaction: c}}, nil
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

// summarize asks the model for notes on the record. Where it cannot write them, the end of the record stands in.
func (l *loop) summarize(ctx context.Context, c *model.Compaction, record []string) (string, error) {
	room := min(l.window.bytes(10), maxSummary)
	task := text.Ends(strings.Join(c.Requests, "\n\n"), room)
	request := fmt.Sprintf(summaryPrompt, room/8, task, text.Ends(c.Summary, room), share(record, l.window.bytes(2)))
	reply, err := l.complete(ctx, []model.Message{{Role: "user", Content: model.Text(request)}}, nil)
	notes, _ := reply.Message.Words()
	tooLong := errors.As(err, new(*client.OverflowError)) || errors.As(err, new(client.UnexplainedError))
	if tooLong || err == nil && notes == "" {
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

const (
	// maxReserve is the most tokens to keep free for a reply.
	maxReserve = 32_000
	// sparsest bounds the bytes to a token, so that a count that is too low is not believed.
	sparsest     = 6
	shortestClip = 400
)

// A window estimates how full the model's context is, from sizes in bytes and the provider's last count.
type window struct {
	// tokens is its size, or 0 while that is unknown.
	tokens                      int
	countedBytes, countedTokens int
	// suspected is set once a compaction has cured a refusal that named no cause.
	suspected bool
}

func (w *window) measured(size int, used *model.Usage) {
	if used != nil {
		w.countedBytes = size
		w.countedTokens = max(used.Prompt, size/sparsest)
	}
}

func (w *window) estimate(size int) int {
	if size < w.countedBytes {
		return size * w.countedTokens / w.countedBytes
	}
	return w.countedTokens + (size-w.countedBytes)/model.BytesPerToken
}

func (w *window) full(size int) bool {
	return w.tokens > 0 && w.estimate(size) > w.tokens-min(w.tokens/4, maxReserve)
}

// overflowed learns from a request that did not fit. The endpoint may have named its window.
func (w *window) overflowed(size, named int) {
	most := w.estimate(size) * 9 / 10
	switch {
	case named > 0 && (w.tokens == 0 || named < w.tokens):
		w.tokens = named
	case w.tokens == 0:
		w.tokens = most
	default:
		w.tokens = min(w.tokens*3/4, most)
	}
}

// bytes returns about how much text fills one nth of the window.
func (w *window) bytes(n int) int { return w.tokens * model.BytesPerToken / n }

// clip keeps several texts of one turn within a quarter of the window.
func (w *window) clip(s string, among int) string {
	if w.tokens == 0 {
		return s
	}
	return text.Ends(s, max(w.bytes(4*among), shortestClip))
}
