package session

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// reporter is a run as its delegate sees it: a delegate.Reporter.
type reporter struct{ run *Run }

func (r reporter) Step(step report.Step)              { r.run.observe(step) }
func (r reporter) Spent(turns int, used report.Usage) { r.run.spent(turns, used) }
func (r reporter) Notice(text string)                 { r.run.notice(text) }
func (r reporter) Progress(line string)               { r.run.plan.Progress(line) }
func (r reporter) Stop(err error)                     { r.run.cancel(err) }

// conversation is a run's session as its delegate sees it: a delegate.Session.
type conversation struct{ run *Run }

// conversation returns nil for a run without a session.
func (r *Run) conversation() delegate.Session {
	if r.Session == nil {
		return nil
	}
	return conversation{r}
}

func (c conversation) Steers(last bool) []string { return c.run.steers(last) }

func (c conversation) Ask(ctx context.Context, question delegate.Question) (string, error) {
	return c.run.ask(ctx, question)
}

func (c conversation) History(ctx context.Context) (history delegate.History, _ error) {
	rows, err := c.run.log.Delegations(ctx, c.run.Session.Key)
	if err != nil {
		return history, err
	}
	for _, row := range rows {
		if row.ID == c.run.First.ID {
			break
		}
		messages, err := c.run.log.Transcript(ctx, row.ID)
		if err != nil {
			return history, err
		}
		history.Messages = append(history.Messages, messages...)
		if slices.ContainsFunc(messages, isFromUser) {
			history.Unsent = ""
		} else {
			history.Unsent += row.Task + "\n\n"
		}
	}
	return history, nil
}

func isFromUser(raw json.RawMessage) bool {
	message, _ := jsonx.Lenient[struct{ Role string }](raw)
	return message.Role == "user"
}

func (c conversation) Bookmark(ctx context.Context) (bookmark report.Bookmark, _ error) {
	rows, err := c.run.log.Delegations(ctx, c.run.Session.Key)
	for _, row := range rows {
		events, errEvents := c.run.log.Events(ctx, row.ID, 0, -1)
		err = errors.Join(err, errEvents)
		for _, event := range events {
			if thread := event.Data.Thread; thread != nil {
				bookmark = report.Bookmark{Conversation: thread.ContextID, Task: thread.TaskID}
			}
		}
	}
	return bookmark, err
}
