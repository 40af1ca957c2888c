package history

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

// steers holds the caller's messages that have been fetched, since each try hears them all.
type steers struct {
	all []store.Message
	// heard counts those that each try has been given, and entered those that have entered its conversation.
	heard, entered map[int]int
}

// deliver has a prompt's entry take the steer that it holds, if it holds one, out of the inbox.
func (s *steers) deliver(try int, prompt string, entry *store.Entry) {
	if next := s.entered[try]; next < s.heard[try] {
		entry.Data.Steer = prompt
		entry.Delivers = s.all[next].ID
		s.entered[try]++
	}
}

// Steers implements tries.Caller. Each message leaves the inbox with the first event that it becomes.
func (r *Recorder) Steers(try int, last bool) (messages []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.steers
	if s.heard == nil {
		s.heard = map[int]int{}
		s.entered = map[int]int{}
	}
	var latest int64
	if len(s.all) > 0 {
		latest = s.all[len(s.all)-1].ID
	}
	seal := last && !r.refused && s.heard[try] == len(s.all)
	fetched, _ := r.Home.Steers(context.Background(), r.Row, latest, seal) // after a failure they wait for the next look
	s.all = append(s.all, fetched...)
	for _, message := range s.all[s.heard[try]:] {
		messages = append(messages, message.Text)
	}
	s.entered[try] = s.heard[try]
	s.heard[try] = len(s.all)
	return messages
}

// History implements tries.Caller.
func (r *Recorder) History(ctx context.Context) (history delegate.History, _ error) {
	rows, err := r.Home.Delegations(ctx, r.Session.Key)
	if err != nil {
		return history, err
	}
	for _, row := range rows {
		if row.ID == r.Row.ID {
			break
		}
		messages, err := r.Home.Transcript(ctx, row.ID)
		if err != nil {
			return history, err
		}
		if row.Kept().NewConversation {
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

// Bookmark implements tries.Caller.
func (r *Recorder) Bookmark(ctx context.Context) (bookmark report.Bookmark, _ error) {
	rows, err := r.Home.Delegations(ctx, r.Session.Key)
	for _, row := range rows {
		events, errEvents := r.Home.Events(ctx, row.ID, 0, -1)
		err = errors.Join(err, errEvents)
		for _, event := range events {
			if thread := event.Data.Thread; thread != nil {
				bookmark = report.Bookmark{Conversation: thread.ContextID, Task: thread.TaskID}
			}
		}
	}
	return bookmark, err
}
