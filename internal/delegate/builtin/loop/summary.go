package loop

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/client"
	"github.com/paddock/paddock/internal/model/textcall"
	"github.com/paddock/paddock/internal/text"
)

const (
	summaryPrompt = `Below is the record of an agent's work on a task. ` +
		`Write the notes from which it can go on without that record: ` +
		`what it has found (exact names, paths and values), what it has changed, what failed, and what is left. ` +
		`Keep what earlier notes say. Use at most %d words.` +
		"\n\n# Task\n%s\n\n# Earlier notes\n%s\n\n# Record\n%s\n\nNow write the notes."
	maxSummary = 12 << 10
	// shortestSummary is the fewest bytes that can hold what a full window has found. Less is a refusal or an "OK".
	shortestSummary = 160
)

// summarize asks the model for notes on the record.
// Unless those are sound, the earlier notes and the record itself go with them, cut to fit, so that no finding is lost.
func (l *loop) summarize(ctx context.Context, c *model.Compaction, record []string) (string, error) {
	room := min(l.window.bytes(10), maxSummary)
	task := text.Ends(strings.Join(c.Requests, "\n\n"), room)
	request := fmt.Sprintf(summaryPrompt, room/8, task, text.Ends(c.Summary, room), share(record, l.window.bytes(2)))
	reply, err := l.complete(ctx, []model.Message{{Role: "user", Content: model.Text(request)}}, nil)
	tooLong := errors.As(err, new(*client.OverflowError)) || errors.As(err, new(client.UnexplainedError))
	if err != nil && !tooLong && !errors.As(err, new(client.UselessError)) {
		return "", err
	}
	notes, thought := reply.Message.Words()
	if len(reply.Message.ToolCalls) > 0 || l.isACall(notes) {
		notes = ""
	}
	if err == nil && len(notes) >= shortestSummary && !reply.Truncated {
		return text.Ends(notes, room), nil
	}
	// A model that only reasons has often written the notes there.
	if notes == "" {
		notes = text.Tail(thought, room/4)
	}
	kept := text.Ends(notes, room/4) + "\n" + text.Ends(c.Summary, room/3)
	return strings.TrimSpace(kept + "\n" + share(record, room-len(kept))), nil
}

// isACall reports whether the model has gone on with the task, in place of writing notes.
func (l *loop) isACall(notes string) bool {
	anyTool := func(string) *model.Tool { return &model.Tool{OnlyReads: true} }
	return len(textcall.Read(notes, anyTool, nil).Calls) > 0 || textcall.Resembles(notes, definitions(l.tools))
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
