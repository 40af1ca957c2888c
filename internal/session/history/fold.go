package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Digest is what the events of one delegation come to.
type Digest struct {
	// LastText is the answer, or until there is one the last thing that the delegate said.
	LastText   string
	Structured json.RawMessage
	// Notices holds each notice once.
	Notices []string
	Changes *store.Changes
	Verify  *store.Verification
	// LastActivity is the time of the last event.
	LastActivity string
}

// Digest folds the events of the session's last delegation.
func (h *History) Digest(ctx context.Context, v View) (Digest, error) {
	events, err := v.Events(ctx, v.Last(), 0, -1)
	return h.upToDate(v, digestEvents(events)), err
}

func digestEvents(events []store.Event) Digest {
	var d Digest
	for _, event := range events {
		data := event.Data
		if event.Type == store.AgentMessage && data.Text != "" {
			d.LastText = data.Text
		}
		if data.FinalResponse != "" {
			d.LastText = data.FinalResponse
		}
		if data.Notice != "" && !slices.Contains(d.Notices, data.Notice) {
			d.Notices = append(d.Notices, data.Notice)
		}
		if data.Changes != nil {
			d.Changes = data.Changes
		}
		if data.Verify != nil {
			d.Verify = data.Verify
		}
		d.Structured = data.StructuredOutput
		d.LastActivity = event.Time
	}
	return d
}

// CallState is how far a tool call has come.
type CallState string

// The states of a tool call. One that its delegation left unfinished has failed.
const (
	CallRunning CallState = "running"
	CallOK      CallState = "ok"
	CallFailed  CallState = "error"
)

// TracedCall is a tool call with its result. Both are cut to the sizes in the user's settings.
type TracedCall struct {
	ID, Name          string
	Arguments, Result string
	State             CallState
	Millis            int64
}

// Trace returns all of a session's tool calls, oldest first, and the digest of its last delegation.
func (h *History) Trace(ctx context.Context, v View) ([]TracedCall, Digest, error) {
	sizes := config.Sessions{TraceArgs: config.DefaultTraceArgs, TraceResult: config.DefaultTraceResult}
	if settings, err := h.host.Config(); err == nil { // broken settings must not hide a session
		sizes = settings.Sessions
	}
	var calls []TracedCall
	var latest []store.Event
	for _, row := range v.Rows {
		events, err := v.Events(ctx, row, 0, -1)
		if err != nil {
			return nil, Digest{}, err
		}
		calls = append(calls, traceCalls(row, events, sizes)...)
		latest = events
	}
	return calls, h.upToDate(v, digestEvents(latest)), nil
}

// traceCalls pairs the start of each of a delegation's tool calls with its end.
func traceCalls(row store.Delegation, events []store.Event, sizes config.Sessions) []TracedCall {
	unfinished := CallRunning
	if row.Owner == "" {
		unfinished = CallFailed
	}
	var calls []TracedCall
	// open has the indexes of the calls without a result, by try and id. A model may use an id again.
	open := map[string][]int{}
	for _, event := range events {
		data := event.Data
		id := fmt.Sprint(data.Try, " ", data.CallID)
		waiting := open[id]
		switch {
		case StartsCall(event):
			open[id] = append(waiting, len(calls))
			calls = append(calls, TracedCall{
				ID:        data.CallID,
				Name:      data.Name,
				Arguments: text.Clip(data.Arguments, sizes.TraceArgs),
				State:     unfinished,
			})
		case endsCall(event) && len(waiting) > 0:
			open[id] = waiting[1:]
			call := &calls[waiting[0]]
			call.Result = text.Clip(data.Output, sizes.TraceResult)
			call.Millis = data.Millis
			call.State = CallOK
			if data.IsError || data.ExitCode != nil && *data.ExitCode != 0 {
				call.State = CallFailed
			}
		}
	}
	return calls
}

// StartsCall reports whether an event is the start of a tool call or of a command.
func StartsCall(event store.Event) bool {
	return event.Type == store.ToolStarted || event.Type == store.CommandStarted
}

func endsCall(event store.Event) bool {
	return event.Type == store.ToolFinished || event.Type == store.CommandFinished
}

// LastAnswer returns the last thing that the delegate said in a transcript.
func LastAnswer(transcript []json.RawMessage) string {
	for _, raw := range slices.Backward(transcript) {
		message, _ := jsonx.Lenient[model.Message](raw) // what cannot be read is no answer
		answer := strings.TrimSpace(string(message.Content))
		if message.Role == "assistant" && answer != "" {
			return answer
		}
	}
	return ""
}
