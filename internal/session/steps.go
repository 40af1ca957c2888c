package session

import (
	"slices"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// observe logs one step of a delegate.
func (r *recorder) observe(t *try, step report.Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if step.Kind == report.Replied && step.Reasoning != "" {
		r.append(newEvent(store.Reasoning, store.Data{Text: step.Reasoning, Try: r.numberOf(t)}))
	}
	if step.Kind == report.Noticed && !slices.Contains(r.notices, step.Text) {
		r.notices = append(r.notices, step.Text)
	}
	if step.Kind == report.Replied {
		t.outage = ""
	}
	if step.Kind == report.RequestFailed && step.Failed {
		t.outage = step.Text
	}
	entry := store.Entry{Event: newEvent(r.describe(step))}
	entry.Data.Try = r.numberOf(t)
	entry.Message = step.Message
	switch {
	case step.Kind == report.Said:
		entry.Message = jsonx.Raw(model.Message{Role: "assistant", Content: model.Text(step.Text)})
	case step.Kind == report.Replied:
		entry.Row = new(r.row)
	case step.Kind == report.Prompted && len(t.delivering) > 0:
		entry.Data.Steer = step.Text
		entry.Delivers = t.delivering[0].ID
		t.delivering = t.delivering[1:]
	}
	r.write(entry)
}

func (r *recorder) outageOf(t *try) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return t.outage
}

// describe returns a step as the log has it. It needs mu held.
func (r *recorder) describe(step report.Step) (store.EventType, store.Data) {
	// What has no type of event of its own is logged with the status.
	data := store.Data{Status: r.row.Status}
	switch step.Kind {
	case report.Replied, report.Said:
		return store.AgentMessage, store.Data{Text: step.Text}
	case report.ToolStarted, report.ToolFinished:
		return describeCall(step)
	case report.Planned:
		return store.TodoUpdated, store.Data{Items: step.Items}
	case report.Produced:
		return store.ArtifactAdded, store.Data{Name: step.Text, Items: step.Items}
	case report.Noticed:
		data.Notice = step.Text
	case report.RequestFailed:
		data.RequestError = step.Text
	case report.Compacted:
		data.Compacted = true
		data.Text = step.Text
	case report.Bookmarked:
		data.Thread = &store.Thread{ContextID: step.Bookmark.Conversation, TaskID: step.Bookmark.Task}
	}
	return store.StatusChanged, data
}

func describeCall(step report.Step) (store.EventType, store.Data) {
	call := store.Data{CallID: step.CallID, Name: step.Tool, Arguments: step.Arguments, Command: step.Command}
	isCommand := step.Command != ""
	if step.Kind == report.ToolStarted {
		if isCommand {
			return store.CommandStarted, call
		}
		return store.ToolStarted, call
	}
	call.Output = step.Text
	call.ExitCode = step.ExitCode
	call.IsError = step.Failed
	call.Millis = step.Duration.Milliseconds()
	if isCommand {
		return store.CommandFinished, call
	}
	return store.ToolFinished, call
}
