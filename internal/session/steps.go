package session

import (
	"slices"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// observe logs one step of a delegate.
func (r *recorder) observe(step agent.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	call := store.Data{CallID: step.CallID, Name: step.Tool, Arguments: step.Arguments, Command: step.Command}
	started, finished := store.ToolStarted, store.ToolFinished
	if step.Command != "" {
		started, finished = store.CommandStarted, store.CommandFinished
	}
	var event store.Event
	switch step.Kind {
	case agent.Prompted:
		if event = newEvent(store.StatusChanged, store.Data{Status: r.row.Status}); len(r.delivering) > 0 {
			event.Data.Steer = step.Text
		}
	case agent.Replied:
		if !r.metered {
			r.turns++
			r.count(step.Usage)
		}
		if step.Reasoning != "" {
			r.append(newEvent(store.Reasoning, store.Data{Text: step.Reasoning}), false)
		}
		event = newEvent(store.AgentMessage, store.Data{Text: step.Text})
	case agent.Noticed:
		if !slices.Contains(r.notices, step.Text) {
			r.notices = append(r.notices, step.Text)
		}
		event = newEvent(store.StatusChanged, store.Data{Status: r.row.Status, Notice: step.Text})
	case agent.RequestFailed:
		event = newEvent(store.StatusChanged, store.Data{Status: r.row.Status, RequestError: step.Text})
	case agent.Compacted:
		event = newEvent(store.StatusChanged, store.Data{Status: r.row.Status, Compacted: true, Text: step.Text})
	case agent.ToolStarted:
		event = newEvent(started, call)
	case agent.ToolFinished:
		call.Output, call.ExitCode, call.IsError, call.Millis = step.Text, step.ExitCode, step.Failed, step.Duration.Milliseconds()
		event = newEvent(finished, call)
	}
	event.Message = step.Message
	r.append(event, step.Kind == agent.Replied)
}

func (r *recorder) meter(turns int, used agent.Usage) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil {
		r.turns = turns
		r.count(used)
	}
}

func (r *recorder) emit(kind store.EventType, data store.Data) {
	r.mu.Lock()
	defer r.mu.Unlock()
	event := newEvent(kind, data)
	if kind == store.AgentMessage {
		event.Message = jsonx.Raw(model.Message{Role: "assistant", Content: model.Text(data.Text)})
	}
	r.append(event, false)
}

func (r *recorder) count(used agent.Usage) {
	if !r.oneShot {
		r.row.Iterations = new(r.turns)
	}
	if r.loan != nil && used.CostUSD != nil {
		r.loan.Spent(*used.CostUSD)
	}
	if r.row.CostUSD = used.CostUSD; used.Reported {
		r.usage = &store.Usage{Prompt: used.PromptTokens, Cached: used.CachedTokens, Completion: used.CompletionTokens, Total: used.PromptTokens + used.CompletionTokens}
		r.row.PromptTokens, r.row.CompletionTokens, r.row.TotalTokens = &r.usage.Prompt, &r.usage.Completion, &r.usage.Total
		r.row.CachedTokens = used.CachedTokens
	}
}
