package model

import (
	"bytes"
	"encoding/json"
	"strings"
)

// Message is one message of a conversation, in the shape of OpenAI's chat API.
type Message struct {
	Role string `json:"role"`
	// Content is always sent: some endpoints refuse a message without it.
	Content    Text       `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	Echo
}

// Echo holds the fields that a provider wants back just as it sent them.
type Echo struct {
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        *string         `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`
}

// Thought returns the model's reasoning, under whichever name it came.
func (e Echo) Thought() string {
	for _, field := range []*string{e.ReasoningContent, e.Reasoning} {
		if field != nil && *field != "" {
			return *field
		}
	}
	return ""
}

// ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID           string          `json:"id"`
	Type         string          `json:"type"`
	Function     Function        `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
	// Malformed holds arguments that were not a JSON object. Such a call must not run,
	// and goes back as "{}", since endpoints refuse a history that holds it.
	Malformed string `json:"-"`
}

// Function names a tool and its arguments.
type Function struct {
	Name      string    `json:"name"`
	Arguments Arguments `json:"arguments"`
}

// Text is a message's content. It also decodes from null and from a list of parts.
type Text string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Text) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(part.Text)
	}
	*t = Text(joined.String())
	return err
}

// Arguments is JSON in a string. It also decodes from the JSON itself.
type Arguments string

// UnmarshalJSON implements json.Unmarshaler.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) || string(data) == "null" {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Arguments(data)
	return nil
}

// Tool describes a tool to a model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// Usage is what a provider reported for one request.
type Usage struct {
	Prompt, Cached, Completion int
	// Cost is nil unless the provider named one.
	Cost *float64
}

// Reply is a model's turn.
type Reply struct {
	Message Message
	// Usage is nil if the provider reported none.
	Usage *Usage
	// Truncated is set if the model ran into its output limit.
	Truncated bool
}
