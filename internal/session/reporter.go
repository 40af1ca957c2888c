package session

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// reporter is a try as its delegate sees it: a delegate.Reporter.
type reporter struct{ try *try }

func (r reporter) Step(step report.Step)              { r.try.run.observe(r.try, step) }
func (r reporter) Spent(turns int, used report.Usage) { r.try.run.spent(r.try, turns, used) }
func (r reporter) Notice(text string)                 { r.try.run.notice(text) }
func (r reporter) Progress(line string)               { r.try.run.plan.Progress(line) }
func (r reporter) Stop(err error)                     { r.try.stop(err) }
func (r reporter) News() string                       { return r.try.news() }
func (r reporter) Review(ctx context.Context) string  { return r.try.review(ctx) }
func (r reporter) SpentElsewhere() float64            { return r.try.run.costBesides(r.try) }

// conversation is a run's session as a try's delegate sees it: a delegate.Session.
type conversation struct {
	run *Run
	try *try
}

// conversation returns nil for a run without a session.
func (t *try) conversation() delegate.Session {
	if t.run.Session == nil {
		return nil
	}
	return conversation{run: t.run, try: t}
}

// Steers refuses later ones only if no other try could hear them.
func (c conversation) Steers(last bool) []string {
	isLastTry := c.run.plan.makesOneTry() || c.try.grade() == store.Passed
	return c.run.steersFor(c.try, last && isLastTry)
}

func (c conversation) Ask(ctx context.Context, question delegate.Question) (string, error) {
	return c.try.ask(ctx, question)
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
		if row.Kept().Anew {
			history = delegate.History{}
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
