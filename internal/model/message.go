// Package model holds what a conversation with a model is made of, in no API's terms but those of the stored log.
// Its folder client asks an endpoint, format is what that needs of an API, and each further folder is one API.
package model

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/price"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// Message is one message of a conversation, in the shape of OpenAI's chat API.
type Message struct {
	Role string `json:"role"`
	// Content is always sent: some endpoints refuse a message without it.
	Content    Text       `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	Echo
	// Note is stored with the message, and never sent as it is.
	Note Note `json:"paddock,omitzero"`
}

// Note is what Paddock knows about a message.
type Note struct {
	// Origin identifies the endpoint and model that its Echo goes back to.
	Origin string `json:"origin,omitempty"`
	// FromPaddock marks a user message that the loop wrote, not the caller.
	FromPaddock bool `json:"aside,omitempty"`
	// Compaction is set on a message that replaces earlier ones.
	Compaction *Compaction `json:"compaction,omitempty"`
	// Listing names the project's files, after the content in a request.
	// Unlike the caller's words, it need not outlast a compaction.
	Listing string `json:"listing,omitempty"`
	// Pictures go with the content.
	Pictures []Picture `json:"pictures,omitempty"`
}

// Picture is one that a model is shown. The log has only its path, from which a follow-up reads it again.
type Picture struct {
	Path string `json:"path"`
	// Digest identifies the file's content.
	Digest string `json:"digest"`
	// The rest is the picture as it is sent. Data is nil once it is not to be sent any more.
	Width, Height int    `json:"-"`
	Scaled        bool   `json:"-"`
	MediaType     string `json:"-"`
	Data          []byte `json:"-"`
}

// Base64 returns the data as the APIs take it.
func (p Picture) Base64() string { return base64.StdEncoding.EncodeToString(p.Data) }

// URL returns an address that holds the data.
func (p Picture) URL() string { return "data:" + p.MediaType + ";base64," + p.Base64() }

// Compaction says what a message stands for: all before it but the system prompt and the last Keep messages.
type Compaction struct {
	Keep int `json:"keep"`
	// Requests holds the caller's own messages among those, and Summary the rest.
	Requests []string `json:"requests"`
	Summary  string   `json:"summary"`
}

// Echo holds the fields that a provider wants back just as it sent them.
type Echo struct {
	ReasoningContent *string         `json:"reasoning_content,omitempty"`
	Reasoning        *string         `json:"reasoning,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ExtraContent     json.RawMessage `json:"extra_content,omitempty"`
	// Items is the output of the Responses API, with its encrypted reasoning, or the blocks of the Messages API.
	Items []json.RawMessage `json:"response_items,omitempty"`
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
	var parts []struct{ Text, Refusal string }
	err := json.Unmarshal(data, &parts)
	var joined strings.Builder
	for _, part := range parts {
		joined.WriteString(part.Text + part.Refusal)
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

// Sorted returns the arguments in one order and spacing, so that they can be compared.
func (a Arguments) Sorted() string {
	fields, err := jsonx.Lenient[map[string]json.RawMessage]([]byte(a))
	if err != nil {
		return string(a)
	}
	return string(jsonx.Raw(fields))
}

// Tool describes a tool to a model.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	// Aliases are what other harnesses call it. The model is not told them.
	Aliases []string `json:"-"`
	// OnlyReads is set if it changes nothing, so that it can run beside others of its kind.
	OnlyReads bool `json:"-"`
}

// Usage is what a provider reported for one request.
type Usage struct {
	Prompt, Cached, Completion int
	// Written went into the provider's cache, and WrittenForAnHour is a part of that. Like Cached, they are part of Prompt.
	Written, WrittenForAnHour int
	// Cost is nil unless the provider named one.
	Cost *float64
	// Estimated is set for a reply that broke off before its usage came. Providers charge for those too.
	Estimated bool
}

// Tokens returns the counts that a price applies to.
func (u Usage) Tokens() price.Tokens {
	return price.Tokens{
		Prompt:           u.Prompt,
		Read:             u.Cached,
		Written:          u.Written,
		WrittenForAnHour: u.WrittenForAnHour,
		Output:           u.Completion,
	}
}

// Reply is a model's turn.
type Reply struct {
	Message Message
	// Usage is that of the last attempt, or nil if the provider reported none.
	Usage *Usage
	// Truncated is set if the model ran into its output limit.
	Truncated bool
	// ShowsACall is set if its text has a call that may or may not be meant to run.
	ShowsACall bool
	// Fingerprint is how the server names itself, if it does.
	Fingerprint string
}

// BytesPerToken is a cautious ratio for code and English, for when no provider has counted.
const BytesPerToken = 3

// framingBytes stands for what a chat template puts around a message or a call.
const framingBytes = 24

// pixelsPerToken is what Anthropic charges for a picture. Others charge about as much, or less.
const pixelsPerToken = 750

// Size returns about how many bytes of a prompt the message takes.
func (m Message) Size() int {
	_, thought := m.Words()
	size := framingBytes + len(m.Note.Listing) + len(m.Content) + len(thought)
	for _, p := range m.Note.Pictures {
		if p.Data != nil {
			size += p.Width * p.Height / pixelsPerToken * BytesPerToken
		}
	}
	for _, call := range m.ToolCalls {
		size += framingBytes + len(call.Function.Name) + len(call.Function.Arguments)
	}
	return size
}

// Size returns about how many bytes a prompt has.
func Size(messages []Message, tools []Tool) (size int) {
	for _, m := range messages {
		size += m.Size()
	}
	for _, tool := range tools {
		size += 2*framingBytes + len(tool.Name) + len(tool.Description) + len(tool.Parameters)
	}
	return size
}
