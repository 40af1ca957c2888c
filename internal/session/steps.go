package session

import (
	"slices"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// observe logs one step of a delegate.
func (r *recorder) observe(step report.Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if step.Kind == report.Replied && step.Reasoning != "" {
		r.append(newEvent(store.Reasoning, store.Data{Text: step.Reasoning}))
	}
	if step.Kind == report.Noticed && !slices.Contains(r.notices, step.Text) {
		r.notices = append(r.notices, step.Text)
	}
	event := newEvent(r.describe(step))
	event.Message = step.Message
	if step.Kind == report.Said {
		event.Message = jsonx.Raw(model.Message{Role: "assistant", Content: model.Text(step.Text)})
	}
	if step.Kind == report.Replied {
		r.appendWithRow(event)
	} else {
		r.append(event)
	}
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
	case report.Prompted:
		if len(r.delivering) > 0 {
			data.Steer = step.Text
		}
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

// spent notes a delegate's totals, which are saved with the row's next change.
func (r *recorder) spent(turns int, used report.Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil {
		r.turns = turns
		r.count(used)
	}
}

// count needs mu held.
func (r *recorder) count(used report.Usage) {
	if !r.oneShot {
		r.row.Iterations = new(r.turns)
	}
	if r.supplied != nil && used.CostUSD != nil {
		r.supplied.Spent(*used.CostUSD)
	}
	r.row.CostUSD = used.CostUSD
	if !used.Reported {
		return
	}
	r.usage = &store.Usage{
		Prompt:     used.PromptTokens,
		Cached:     used.CachedTokens,
		Completion: used.CompletionTokens,
		Total:      used.PromptTokens + used.CompletionTokens,
	}
	r.row.PromptTokens = &r.usage.Prompt
	r.row.CompletionTokens = &r.usage.Completion
	r.row.TotalTokens = &r.usage.Total
	r.row.CachedTokens = used.CachedTokens
}
