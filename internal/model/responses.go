package model

import (
	"cmp"
	"encoding/json"
	"strings"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// An item is an element of the Responses API's input or output.
type item struct {
	Type      string    `json:"type"`
	Role      string    `json:"role,omitempty"`
	Content   Text      `json:"content,omitempty"`
	Summary   Text      `json:"summary,omitempty"`
	CallID    string    `json:"call_id,omitempty"`
	Name      string    `json:"name,omitempty"`
	Arguments Arguments `json:"arguments,omitempty"`
	Output    Text      `json:"output,omitempty"`
}

// responsesRequest stores nothing with the provider: the reasoning comes encrypted, and goes back with each request.
func (c *Client) responsesRequest(messages []Message, tools []Tool) []byte {
	body := c.request("max_output_tokens")
	var input []json.RawMessage
	for _, m := range messages {
		input = append(input, itemsOf(m)...)
	}
	body["input"], body["store"] = jsonx.Raw(input), jsonx.Raw(false)
	if body["include"] == nil {
		body["include"] = jsonx.Raw([]string{"reasoning.encrypted_content"})
	}
	type function struct {
		Type string `json:"type"`
		Tool
		// Strict is the default here, and would make every argument required.
		Strict bool `json:"strict"`
	}
	var functions []function
	for _, tool := range tools {
		functions = append(functions, function{Type: "function", Tool: tool})
	}
	if len(functions) > 0 {
		body["tools"] = jsonx.Raw(functions)
	}
	if c.Effort != "" {
		reasoning, _ := jsonx.Lenient[object](body["reasoning"])
		if reasoning == nil {
			reasoning = object{}
		}
		reasoning["effort"] = jsonx.Raw(c.Effort)
		body["reasoning"] = jsonx.Raw(reasoning)
	}
	return jsonx.Object(body)
}

func itemsOf(m Message) (items []json.RawMessage) {
	switch {
	case m.Role == "tool":
		return append(items, jsonx.Raw(item{Type: "function_call_output", CallID: m.ToolCallID, Output: m.Content}))
	case m.Items == nil && m.Content != "":
		items = append(items, jsonx.Raw(item{Type: "message", Role: m.Role, Content: m.Content}))
	}
	calls := m.ToolCalls
	for _, raw := range m.Items {
		// A call goes back as it was tidied, and all else as it came.
		if fields, _ := jsonx.Lenient[object](raw); string(fields["type"]) == `"function_call"` && len(calls) > 0 {
			fields["call_id"], fields["arguments"] = jsonx.Raw(calls[0].ID), jsonx.Raw(calls[0].Function.Arguments)
			raw, calls = jsonx.Raw(fields), calls[1:]
		}
		items = append(items, raw)
	}
	for _, call := range calls {
		items = append(items, jsonx.Raw(item{Type: "function_call", CallID: call.ID, Name: call.Function.Name, Arguments: call.Function.Arguments}))
	}
	return items
}

func itemsThought(items []json.RawMessage) string {
	var thought strings.Builder
	for _, raw := range items {
		if it, _ := jsonx.Lenient[item](raw); it.Type == "reasoning" {
			thought.WriteString(string(it.Summary + it.Content))
		}
	}
	return thought.String()
}

type response struct {
	Status     string
	Output     []json.RawMessage
	Usage      *reportedUsage
	Error      json.RawMessage
	Incomplete struct{ Reason string } `json:"incomplete_details"`
}

// A responseAssembler needs no deltas: each item comes again whole.
type responseAssembler struct {
	response
	kept          int
	started, done bool
}

func (a *responseAssembler) add(data []byte, whole bool) *fault {
	var event struct {
		Type     string
		Item     json.RawMessage
		Response response
		Error    json.RawMessage
	}
	var err error
	if whole {
		err = json.Unmarshal(data, &event.Response)
	} else {
		err = json.Unmarshal(data, &event)
	}
	a.started = a.started || strings.HasSuffix(event.Type, ".delta")
	switch {
	case event.Type == "error", present(event.Error), err != nil && reportsError(data):
		return classify(0, nil, data)
	case err != nil, whole && event.Response.Output == nil && !present(event.Response.Error):
		return notAReply(data)
	case event.Type == "response.output_item.done" && present(event.Item):
		a.Output, a.kept = append(a.Output, event.Item), a.kept+len(event.Item)
	case whole, event.Type == "response.completed", event.Type == "response.incomplete", event.Type == "response.failed":
		if len(event.Response.Output) == 0 {
			event.Response.Output = a.Output
		}
		a.response, a.done = event.Response, true
	}
	switch {
	case a.kept > maxReply, len(a.Output) > 2*maxCalls:
		return tooLarge()
	case present(a.Error):
		return classify(0, nil, a.Error)
	case a.Status == "failed":
		return finishFault("error")
	}
	return finishFault(a.Incomplete.Reason)
}

func (a *responseAssembler) begun() bool { return a.started }
func (a *responseAssembler) ended() bool { return a.done }

func (a *responseAssembler) reply() Reply {
	m := Message{Echo: Echo{Items: a.Output}}
	for _, raw := range a.Output {
		switch it, _ := jsonx.Lenient[item](raw); it.Type {
		case "message":
			// Of several, the last is the answer, and the others comment on the work.
			m.Content = cmp.Or(it.Content, m.Content)
		case "function_call":
			m.ToolCalls = append(m.ToolCalls, ToolCall{ID: it.CallID, Function: Function{it.Name, it.Arguments}})
		}
	}
	return Reply{Message: m, Usage: a.Usage.usage(), Truncated: a.Status == "incomplete"}
}
