package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text/jsonx"
)

type object = map[string]json.RawMessage

// request starts a body with what both APIs share. The output limit gets the name that this endpoint takes.
func (c *Client) request(outputLimit string) object {
	body := object{}
	maps.Copy(body, c.ExtraBody)
	if limit, set := body["max_tokens"]; set {
		delete(body, "max_tokens")
		body[outputLimit] = limit
	}
	if body["model"] = jsonx.Raw(c.Model); !c.NoStream {
		body["stream"] = jsonx.Raw(true)
	}
	return body
}

func (c *Client) chatRequest(messages []Message, tools []Tool) []byte {
	body := c.request(map[bool]string{false: "max_tokens", true: "max_completion_tokens"}[c.adapted.maxCompletionTokens])
	if body["messages"] = jsonx.Raw(messages); c.CachePoints {
		body["messages"] = withCachePoints(messages)
	}
	type function struct {
		Type     string `json:"type"`
		Function Tool   `json:"function"`
	}
	var functions []function
	for _, tool := range tools {
		functions = append(functions, function{"function", tool})
	}
	if len(functions) > 0 {
		body["tools"] = jsonx.Raw(functions)
	}
	if !c.NoStream && !c.adapted.noStreamOptions && body["stream_options"] == nil {
		body["stream_options"] = json.RawMessage(`{"include_usage":true}`)
	}
	if c.Effort != "" {
		body["reasoning_effort"] = jsonx.Raw(c.Effort)
	}
	return jsonx.Object(body)
}

// withCachePoints marks the system prompt and the last message. Only the mark moves from one request to the next.
func withCachePoints(messages []Message) json.RawMessage {
	type part struct {
		Type  string          `json:"type"`
		Text  Text            `json:"text"`
		Cache json.RawMessage `json:"cache_control,omitempty"`
	}
	type marked struct {
		Message
		Content []part `json:"content"`
	}
	encoded := make([]json.RawMessage, len(messages))
	for i, m := range messages {
		p := part{Type: "text", Text: m.Content}
		if m.Role == "system" || i == len(messages)-1 {
			p.Cache = json.RawMessage(`{"type":"ephemeral"}`)
		}
		if encoded[i] = jsonx.Raw(marked{m, []part{p}}); m.Role == "assistant" {
			encoded[i] = jsonx.Raw(m)
		}
	}
	return jsonx.Raw(encoded)
}

type chatPayload struct {
	Choices []struct {
		Message, Delta *delta
		FinishReason   string          `json:"finish_reason"`
		Usage          *reportedUsage  `json:"usage"`
		Error          json.RawMessage `json:"error"`
	}
	Usage       *reportedUsage
	Error       json.RawMessage
	Fingerprint string `json:"system_fingerprint"`
}

type delta struct {
	Content, Refusal Text
	ToolCalls        []struct {
		Index *int `json:"index"`
		ToolCall
	} `json:"tool_calls"`
	Echo
}

// A chatAssembler joins the deltas of a chat completion.
type chatAssembler struct {
	content, reasoningContent, reasoning *strings.Builder
	details                              details
	echo                                 Echo
	calls                                []*partialCall
	kept                                 int
	finish, fingerprint                  string
	usage                                *Usage
}

type partialCall struct {
	ToolCall
	index     *int
	arguments []byte
}

func present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

func (a *chatAssembler) add(data []byte, whole bool) *fault {
	var payload chatPayload
	err := json.Unmarshal(data, &payload)
	a.usage, a.fingerprint = cmp.Or(payload.Usage.usage(), a.usage), cmp.Or(payload.Fingerprint, a.fingerprint)
	switch {
	case present(payload.Error), err != nil && reportsError(data):
		return classify(0, nil, data)
	case err != nil, whole && payload.Choices == nil:
		return notAReply(data)
	case len(payload.Choices) == 0:
		return nil
	}
	choice := payload.Choices[0]
	a.usage, a.finish = cmp.Or(payload.Usage.usage(), choice.Usage.usage(), a.usage), cmp.Or(choice.FinishReason, a.finish)
	if present(choice.Error) {
		return classify(0, nil, choice.Error)
	}
	if d := cmp.Or(choice.Delta, choice.Message); d != nil {
		a.join(d, whole)
	}
	if a.kept > maxReply || len(a.calls) > maxCalls {
		return tooLarge()
	}
	return finishFault(choice.FinishReason)
}

func (a *chatAssembler) join(d *delta, whole bool) {
	write := func(to **strings.Builder, fragment *string) {
		if fragment != nil {
			*to = cmp.Or(*to, &strings.Builder{})
			(*to).WriteString(*fragment)
			a.kept += len(*fragment)
		}
	}
	write(&a.content, new(string(d.Content+d.Refusal)))
	write(&a.reasoningContent, d.ReasoningContent)
	write(&a.reasoning, d.Reasoning)
	if present(d.ExtraContent) {
		a.echo.ExtraContent = d.ExtraContent
	}
	if whole && present(d.ReasoningDetails) {
		a.echo.ReasoningDetails = d.ReasoningDetails
	} else {
		a.kept += a.details.add(d.ReasoningDetails)
	}
	for _, fragment := range d.ToolCalls[:min(len(d.ToolCalls), maxCalls+1)] {
		call := a.current(fragment.Index, fragment.ToolCall)
		if call == nil || whole {
			call = &partialCall{index: fragment.Index}
			a.calls = append(a.calls, call)
		}
		call.ID, call.Function.Name = cmp.Or(call.ID, fragment.ID), cmp.Or(call.Function.Name, fragment.Function.Name)
		call.arguments = append(call.arguments, fragment.Function.Arguments...)
		if present(fragment.ExtraContent) {
			call.ExtraContent = fragment.ExtraContent
		}
		a.kept += len(fragment.Function.Arguments) + len(fragment.ExtraContent)
		if call.arguments == nil || len(call.arguments) == len(fragment.Function.Arguments) {
			a.kept += len(fragment.ID) + len(fragment.Function.Name)
		}
	}
}

// current returns the call that a fragment continues, or nil if it starts one. Indexes may be missing, or all 0.
func (a *chatAssembler) current(index *int, fragment ToolCall) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		switch {
		case index != nil && call.index != nil && *index != *call.index:
			continue
		case fragment.ID != "" && call.ID != "" && fragment.ID != call.ID:
			return nil
		case fragment.ID == "" && fragment.Function.Name != "" && call.Function.Name != "" && bytes.HasSuffix(bytes.TrimSpace(call.arguments), []byte("}")) && json.Valid(call.arguments):
			return nil
		}
		return call
	}
	return nil
}

func (a *chatAssembler) begun() bool { return a.kept > 0 }
func (a *chatAssembler) ended() bool { return a.finish != "" }

func (a *chatAssembler) reply() Reply {
	m := Message{Echo: a.echo}
	if a.content != nil {
		m.Content = Text(a.content.String())
	}
	// An empty field differs from a missing one: some providers refuse a history without it.
	if a.reasoningContent != nil {
		m.ReasoningContent = new(a.reasoningContent.String())
	}
	if a.reasoning != nil {
		m.Reasoning = new(a.reasoning.String())
	}
	if len(a.details) > 0 {
		m.ReasoningDetails = a.details.merged()
	}
	for _, call := range a.calls {
		call.Function.Arguments = Arguments(call.arguments)
		m.ToolCalls = append(m.ToolCalls, call.ToolCall)
	}
	return Reply{Message: m, Usage: a.usage, Truncated: a.finish == "length", fingerprint: a.fingerprint}
}
