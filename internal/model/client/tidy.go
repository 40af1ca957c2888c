package client

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text"
)

// shortestCall is the fewest tokens in which a model can write a tool call.
const shortestCall = 5

// tidy makes a reply fit to be acted on and sent back, or says why it is of no use.
func (c *Client) tidy(reply *model.Reply, history []model.Message, tools []model.Tool) *format.Fault {
	m := &reply.Message
	m.Role = "assistant"
	m.Content = model.Text(c.Redact(string(m.Content)))
	if hasEcho(*m) {
		m.Note.Origin = c.origin()
	}
	tidyCalls(m.ToolCalls, history, reply.Truncated)
	if len(m.ToolCalls) > 0 {
		return nil
	}
	said, thought := m.Words()
	wroteEnoughForACall := reply.Usage != nil && reply.Usage.Completion >= shortestCall
	switch {
	case said == "" && reply.Truncated:
		return &format.Fault{Kind: format.Final, What: "reached the output limit before the model said anything; " +
			"raise max_tokens in the backend's extra_body, or lower the effort"}
	case said == "" && thought == "" && len(tools) > 0 && wroteEnoughForACall:
		return format.MiswrittenCall("it dropped them") // as Ollama does with a call that it cannot parse
	case said == "":
		return &format.Fault{Kind: format.Empty, What: "sent an empty reply; " +
			"the prompt may be too long for the model, so set the backend's context_tokens"}
	case writesCall(said, tools):
		return format.MiswrittenCall(said)
	}
	return nil
}

// hasEcho reports whether a message has anything that only its own provider may get back.
func hasEcho(m model.Message) bool {
	reasons := m.ReasoningContent != nil || m.Reasoning != nil || m.ReasoningDetails != nil
	signsCalls := slices.ContainsFunc(m.ToolCalls, func(call model.ToolCall) bool { return call.ExtraContent != nil })
	return reasons || signsCalls || m.ExtraContent != nil || m.Items != nil
}

func tidyCalls(calls []model.ToolCall, history []model.Message, truncated bool) {
	taken := map[string]bool{}
	for _, m := range history {
		for _, call := range m.ToolCalls {
			taken[call.ID] = true
		}
	}
	for i := range calls {
		call := &calls[i]
		call.Type = "function"
		call.Function.Name = cmp.Or(call.Function.Name, "unnamed")
		// Nine letters and digits is the one shape that every provider takes.
		call.ID = freeID(cmp.Or(call.ID, "call10000"), taken)
		taken[call.ID] = true

		arguments := tidyArguments(string(call.Function.Arguments))
		isObject := strings.HasPrefix(arguments, "{") && json.Valid([]byte(arguments))
		// The last call of a reply that was cut off may look whole, and lack an argument.
		cut := truncated && i == len(calls)-1
		if !isObject || cut {
			call.Malformed = arguments
			arguments = "{}"
		}
		call.Function.Arguments = model.Arguments(arguments)
	}
}

// tidyArguments drops a stray "{}" in front of the arguments, and stands in for missing ones.
func tidyArguments(arguments string) string {
	arguments = strings.TrimSpace(arguments)
	if rest := strings.TrimSpace(strings.TrimPrefix(arguments, "{}")); strings.HasPrefix(rest, "{") {
		return rest
	}
	if arguments == "" || arguments == "null" {
		return "{}"
	}
	return arguments
}

var numbered = text.Pattern(`^(.*?)(\d{1,9})$`)

// freeID changes only an id's number: some models stop calling tools if an id loses its shape.
func freeID(id string, taken map[string]bool) string {
	prefix := id + "_"
	number := 0
	if parts := numbered().FindStringSubmatch(id); parts != nil {
		prefix = parts[1]
		number, _ = strconv.Atoi(parts[2])
	}
	for taken[id] {
		number++
		id = prefix + strconv.Itoa(number)
	}
	return id
}

var (
	codeSpan   = text.Pattern("(?s)```.*?```|`[^`\n]*`")
	bareCall   = text.Pattern(`^[\[\s]*\{\s*"name":\s*"([^"]+)",\s*"(?:arguments|parameters)":`)
	callMarker = text.Pattern(`<tool_call>\s*[\[{<\w]|[\]}]\s*</tool_call>|<function=\w|<\|tool_call|` +
		`\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call`)
)

// writesCall reports whether the model wrote a tool call as text.
// One that it quotes as code is no call, unless that is all it said.
func writesCall(said string, tools []model.Tool) bool {
	if len(tools) == 0 {
		return false
	}
	if callMarker().MatchString(codeSpan().ReplaceAllString(said, "")) {
		return true
	}
	bare := bareCall().FindStringSubmatch(text.Unfenced(said))
	return bare != nil && slices.ContainsFunc(tools, func(tool model.Tool) bool { return tool.Name == bare[1] })
}

// remind asks again for a call that came as text. The conversation keeps neither the mistake nor the reminder.
func remind(messages []model.Message, mistake model.Message) []model.Message {
	const reminder = "That was not a valid tool call, so nothing ran. " +
		"Make the call again in the exact format for tools, or give your final answer."
	return append(slices.Clone(messages),
		model.Message{Role: "assistant", Content: cmp.Or(mistake.Content, "(a malformed tool call)")},
		model.Message{Role: "user", Content: reminder})
}
