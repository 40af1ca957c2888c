package mcpserver

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// The states of a session, which are those of its last delegation.
const (
	stateStarting = "starting"
	stateRunning  = "running"
	stateDone     = "done"
	stateAborted  = "aborted"
	stateError    = "error"
)

var states = []string{stateStarting, stateRunning, stateDone, stateAborted, stateError}

func stateOf(row store.Delegation) string {
	switch row.Status {
	case store.Queued:
		return stateStarting
	case store.Completed:
		return stateDone
	case store.Cancelled:
		return stateAborted
	case store.Failed, store.Rejected:
		return stateError
	default:
		return stateRunning
	}
}

// hasEnded reports whether no process runs a delegation any more.
func hasEnded(row store.Delegation) bool { return row.Owner == "" }

// questionsOf returns a delegation's open question as a list, which is how the tools show it.
func questionsOf(row store.Delegation) []store.Question {
	if row.Question == nil {
		return []store.Question{}
	}
	return []store.Question{*row.Question}
}

// listArgs are the arguments of sessions.
type listArgs struct {
	State   string     `json:"state"`
	Verbose bool       `json:"verbose"`
	Offset  *jsonx.Int `json:"offset"`
}

// listResult is one page of the sessions.
type listResult struct {
	Count    int       `json:"count"`
	Sessions []listing `json:"sessions"`
	Next     *int      `json:"next_offset,omitempty"`
}

// A listing is a session in a list.
type listing struct {
	SessionID        string   `json:"sessionId"`
	Label            string   `json:"label"`
	State            string   `json:"state"`
	Model            string   `json:"model"`
	Turns            int      `json:"turns"`
	StartedAt        string   `json:"startedAt"`
	FinishedAt       *string  `json:"finishedAt"`
	PendingQuestions int      `json:"pendingQuestions"`
	Dir              string   `json:"cwd,omitempty"`
	Mode             string   `json:"mode,omitempty"`
	ActiveTools      []string `json:"activeTools,omitempty"`
	Preview          string   `json:"preview,omitempty"`
}

func (s *Server) listSessions(ctx context.Context, a listArgs, _ *call) (string, error) {
	offset, errOffset := position("offset", a.Offset)
	views, errViews := s.manager.History.Views(ctx)
	errState := emptyOrOneOf("state", a.State, states)
	if err := errors.Join(errOffset, errViews, errState); err != nil {
		return "", err
	}
	var all []listing
	for _, view := range views {
		if a.State == "" || a.State == stateOf(view.Last()) {
			all = append(all, listingOf(view, a.Verbose))
		}
	}
	p := newPager(offset)
	page := take(p, all)
	return encode(listResult{Count: len(all), Sessions: page, Next: p.next()})
}

func listingOf(view history.View, verbose bool) listing {
	last := view.Last()
	listed := listing{
		SessionID:        view.ID,
		Label:            view.Label,
		State:            stateOf(last),
		Model:            last.Model,
		Turns:            view.Turns(),
		StartedAt:        view.CreatedAt,
		FinishedAt:       last.EndedAt,
		PendingQuestions: len(questionsOf(last)),
	}
	if !verbose {
		return listed
	}
	listed.Dir = view.Dir
	listed.Mode = view.Mode
	listed.ActiveTools = view.ActiveTools
	listed.Preview = last.Error
	if last.ResultPreview != nil {
		listed.Preview = *last.ResultPreview
	}
	return listed
}
