package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

var states = []string{"starting", "running", "done", "aborted", "error"}

func stateOf(row store.Delegation) string {
	return cmp.Or(map[store.Status]string{store.Queued: "starting", store.Completed: "done", store.Cancelled: "aborted", store.Failed: "error", store.Rejected: "error"}[row.Status], "running")
}

func questionsOf(row store.Delegation) []store.Question {
	if row.Question == nil {
		return []store.Question{}
	}
	return []store.Question{*row.Question}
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

func listingOf(v session.View, verbose bool) listing {
	last := v.Last()
	l := listing{SessionID: v.ID, Label: v.Label, State: stateOf(last), Model: last.Model, Turns: v.Turns(), StartedAt: v.CreatedAt, FinishedAt: last.EndedAt, PendingQuestions: len(questionsOf(last))}
	if verbose {
		l.Dir, l.Mode, l.ActiveTools, l.Preview = v.Dir, v.Mode, v.ActiveTools, *cmp.Or(last.ResultPreview, &last.Error)
	}
	return l
}

// A brief is what a caller needs of a session to act on it.
type brief struct {
	SessionID  string              `json:"sessionId"`
	Label      string              `json:"label,omitempty"`
	State      string              `json:"state"`
	LastText   string              `json:"lastText,omitempty"`
	Structured json.RawMessage     `json:"structuredOutput,omitempty"`
	Next       *int                `json:"next_offset,omitempty"`
	Questions  []store.Question    `json:"questions,omitempty"`
	Notices    []string            `json:"notices,omitempty"`
	Error      string              `json:"error,omitempty"`
	Changes    *store.Changes      `json:"changes,omitempty"`
	Verify     *store.Verification `json:"verify,omitempty"`
}

// briefOf reads the events of the session's last delegation.
func briefOf(v session.View, events []store.Event) brief {
	b := brief{SessionID: v.ID, Label: v.Label, State: stateOf(v.Last()), Questions: questionsOf(v.Last()), Error: v.Last().Error}
	for _, event := range events {
		data := event.Data
		if event.Type == store.AgentMessage && data.Text != "" {
			b.LastText = data.Text
		}
		b.LastText, b.Structured = cmp.Or(data.FinalResponse, b.LastText), data.StructuredOutput
		if data.Notice != "" && !slices.Contains(b.Notices, data.Notice) {
			b.Notices = append(b.Notices, data.Notice)
		}
		b.Changes, b.Verify = cmp.Or(data.Changes, b.Changes), cmp.Or(data.Verify, b.Verify)
	}
	return b
}

// shrink cuts all that can be long, apart from the last text, to about room bytes each.
func (b *brief) shrink(room int) {
	if len(b.Structured) > 4*room {
		b.Structured, b.Notices = nil, append([]string{"structuredOutput is too long to show; lastText is the same JSON"}, b.Notices...)
	}
	b.Error, b.Notices = clip(b.Error, room), clipAll(b.Notices, room)
	if b.Changes != nil {
		b.Changes.Summary = clip(b.Changes.Summary, room)
	}
	if b.Verify != nil {
		b.Verify.Command, b.Verify.Output = clip(b.Verify.Command, room/4), text.Tail(b.Verify.Output, len(fit(b.Verify.Output, room)))
	}
}

// page keeps the part of the last text, from offset, that fits. The caller gets the rest from status.
func (b *brief) page(offset, room int) {
	p := &pager{start: offset, room: room}
	b.LastText = p.text(b.LastText)
	b.Next = p.next()
}

// briefsOf shares one result among sessions. Those that do not fit, running ones first, are only counted.
func briefsOf(ctx context.Context, views []session.View) (briefs []brief, omitted int, _ error) {
	const fixedBytes = 40 // for the keys of a text and its offset
	texts := make([]string, len(views))
	for i, v := range views {
		var events []store.Event
		if v.Last().Owner == "" {
			var err error
			if events, err = v.Events(ctx, v.Last(), 0, -1); err != nil {
				return nil, 0, err
			}
		}
		b := briefOf(v, events)
		b.shrink(max(maxResult/8/len(views), 80))
		if texts[i], b.LastText = b.LastText, ""; texts[i] != "" {
			b.Next = new(0)
		}
		briefs = append(briefs, b)
	}
	room := func() int { return maxResult - frameBytes/4 - len(jsonx.Raw(briefs)) }
	for ; room() < 0 && len(briefs) > 1; omitted++ {
		i := slices.IndexFunc(briefs, func(b brief) bool { return len(b.Questions) == 0 && slices.Index(states, b.State) < 2 })
		if i < 0 {
			i = len(briefs) - 1
		}
		briefs, texts = slices.Delete(briefs, i, i+1), slices.Delete(texts, i, i+1)
	}
	// Short answers come whole, and leave their share to the longer ones.
	order := make([]int, len(briefs))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return len(texts[a]) - len(texts[b]) })
	for n, i := range order {
		if share := room()/(len(order)-n) - fixedBytes; texts[i] != "" && share > 0 {
			briefs[i].LastText = texts[i]
			briefs[i].page(0, share)
		}
	}
	return briefs, omitted, nil
}

type toolCall struct {
	Seq    int    `json:"seq"`
	Name   string `json:"name"`
	State  string `json:"state"`
	Millis int64  `json:"ms"`
	Args   string `json:"args"`
	ID     string `json:"id,omitempty"`
	Result string `json:"result,omitempty"`
}

// A snapshot is all of a session that fits. Its own fields stand in for those of brief that are left out when empty.
type snapshot struct {
	brief
	Label            string           `json:"label"`
	LastText         string           `json:"lastText"`
	Questions        []store.Question `json:"questions"`
	Notices          []string         `json:"notices"`
	Model            string           `json:"model"`
	Dir              string           `json:"cwd"`
	Mode             string           `json:"mode"`
	ActiveTools      []string         `json:"activeTools"`
	Turns            int              `json:"turns"`
	ToolCalls        []toolCall       `json:"toolCalls"`
	OmittedToolCalls int              `json:"omittedToolCalls,omitempty"`
	Usage            *store.Usage     `json:"usage"`
	CostUSD          *float64         `json:"costUsd"`
	StartedAt        string           `json:"startedAt"`
	LastActivityAt   string           `json:"lastActivityAt"`
	FinishedAt       *string          `json:"finishedAt"`
}

func snapshotOf(ctx context.Context, h *host.Host, v session.View, verbose bool, offset int) (s snapshot, err error) {
	trace := config.Sessions{TraceArgs: 400, TraceResult: 600}
	if settings, err := h.Config(); err == nil { // broken settings must not hide a session
		trace = settings.Sessions
	}
	var calls []toolCall
	var events []store.Event
	for _, row := range v.Rows {
		if events, err = v.Events(ctx, row, 0, -1); err != nil {
			return s, err
		}
		calls = traceCalls(calls, row, events, trace, verbose)
	}
	s = snapshot{
		brief: briefOf(v, events), Label: v.Label, Model: v.Last().Model, Dir: v.Dir, Mode: v.Mode, ActiveTools: v.ActiveTools, Turns: v.Turns(),
		ToolCalls: []toolCall{}, StartedAt: v.CreatedAt, FinishedAt: v.Last().EndedAt,
	}
	if s.Usage, s.CostUSD = v.Spent(); len(events) > 0 {
		s.LastActivityAt = events[len(events)-1].Time
	}
	s.shrink(maxResult / 8)
	s.Questions, s.Notices = s.brief.Questions, append([]string{}, s.brief.Notices...)
	room := func() int { return maxResult - frameBytes/4 - len(jsonx.Raw(s)) }
	s.page(offset, room())
	s.LastText = s.brief.LastText
	slices.Reverse(calls)
	p := &pager{start: -1, room: room()}
	s.ToolCalls = take(p, calls)
	slices.Reverse(s.ToolCalls)
	s.OmittedToolCalls = len(calls) - len(s.ToolCalls)
	return s, nil
}

// traceCalls appends the tool calls of one delegation.
func traceCalls(calls []toolCall, row store.Delegation, events []store.Event, trace config.Sessions, verbose bool) []toolCall {
	open := map[string][]int{} // an id may come again
	for _, event := range events {
		switch data := event.Data; {
		case event.Type == store.ToolStarted || event.Type == store.CommandStarted:
			calls = append(calls, toolCall{Seq: len(calls) + 1, Name: text.Clip(data.Name, 100), State: "running", Args: text.Clip(data.Arguments, trace.TraceArgs)})
			if open[data.CallID] = append(open[data.CallID], len(calls)-1); row.Owner == "" {
				calls[len(calls)-1].State = "error"
			}
			if verbose {
				calls[len(calls)-1].ID = text.Clip(data.CallID, 100)
			}
		case (event.Type == store.ToolFinished || event.Type == store.CommandFinished) && len(open[data.CallID]) > 0:
			call := &calls[open[data.CallID][0]]
			if call.State, call.Millis, open[data.CallID] = "ok", data.Millis, open[data.CallID][1:]; data.IsError || data.ExitCode != nil && *data.ExitCode != 0 {
				call.State = "error"
			}
			if verbose {
				call.Result = text.Clip(data.Output, trace.TraceResult)
			}
		}
	}
	return calls
}
