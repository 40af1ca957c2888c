// Package chat is the wire format of OpenAI's chat completions, as its many imitators speak it.
package chat

import (
	"encoding/json"

	"github.com/sashabaranov/go-openai"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Format implements format.Format.
type Format struct{}

// Target implements format.Format.
func (Format) Target(backend model.Backend) format.Target {
	return format.TargetAt(backend, "/chat/completions")
}

// NewAssembler implements format.Format.
func (Format) NewAssembler() format.Assembler { return &assembler{} }

// function is a tool as this API describes it.
type function struct {
	Type     openai.ToolType `json:"type"`
	Function model.Tool      `json:"function"`
}

// Encode implements format.Format.
func (Format) Encode(r format.Request) []byte {
	outputLimit := "max_tokens"
	if r.MaxCompletionTokens {
		outputLimit = "max_completion_tokens"
	}
	body := r.WithCacheKey(r.Body(outputLimit))
	if r.Backend.CachePoints {
		body["messages"] = withCachePoints(r.Messages)
	} else {
		body["messages"] = jsonx.Raw(r.Messages)
	}
	var functions []function
	for _, tool := range r.Tools {
		functions = append(functions, function{Type: openai.ToolTypeFunction, Function: tool})
	}
	if len(functions) > 0 {
		body["tools"] = jsonx.Raw(functions)
	}
	if !r.Backend.NoStream && !r.NoStreamOptions && body["stream_options"] == nil {
		body["stream_options"] = jsonx.Raw(openai.StreamOptions{IncludeUsage: true})
	}
	if r.Backend.Effort != "" {
		body["reasoning_effort"] = jsonx.Raw(r.Backend.Effort)
	}
	return jsonx.Object(body)
}

// part is a piece of a message's content, which can carry a cache mark.
type part struct {
	Type  string          `json:"type"`
	Text  model.Text      `json:"text"`
	Cache json.RawMessage `json:"cache_control,omitempty"`
}

// messageInParts is a message whose content is a list.
type messageInParts struct {
	model.Message
	Content []part `json:"content"`
}

// withCachePoints marks the system prompt and the last message. Only the mark moves from one request to the next.
func withCachePoints(messages []model.Message) json.RawMessage {
	encoded := make([]json.RawMessage, len(messages))
	for i, m := range messages {
		if m.Role == "assistant" {
			encoded[i] = jsonx.Raw(m)
			continue
		}
		content := part{Type: "text", Text: m.Content}
		if m.Role == "system" || i == len(messages)-1 {
			content.Cache = json.RawMessage(`{"type":"ephemeral"}`)
		}
		encoded[i] = jsonx.Raw(messageInParts{Message: m, Content: []part{content}})
	}
	return jsonx.Raw(encoded)
}
