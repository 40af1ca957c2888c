package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text"
)

// shortestCall is the fewest tokens in which a model can write a tool call.
const shortestCall = 5

// tidy makes a reply fit to be acted on and sent back, or says why it is of no use.
func (c *Client) tidy(reply *Reply, history []Message, tools []Tool) *fault {
	m := &reply.Message
	m.Role, m.Content = "assistant", Text(c.Redact(string(m.Content)))
	echoes := m.ReasoningContent != nil || m.Reasoning != nil || m.ReasoningDetails != nil || m.ExtraContent != nil || m.Items != nil
	if echoes || slices.ContainsFunc(m.ToolCalls, func(call ToolCall) bool { return call.ExtraContent != nil }) {
		m.Note.Origin = c.origin()
	}
	tidyCalls(m.ToolCalls, history, reply.Truncated)
	switch said, thought := m.Words(); {
	case len(m.ToolCalls) > 0:
	case said == "" && reply.Truncated:
		return &fault{kind: final, what: "reached the output limit before the model said anything; raise max_tokens in the backend's extra_body, or lower the effort"}
	case said == "" && thought == "" && len(tools) > 0 && reply.Usage != nil && reply.Usage.Completion >= shortestCall:
		return miswrittenCall("it dropped them") // as Ollama does with a call that it cannot parse
	case said == "":
		return &fault{kind: empty, what: "sent an empty reply; the prompt may be too long for the model, so set the backend's context_tokens"}
	case writesCall(said, tools):
		return miswrittenCall(said)
	}
	return nil
}

var numbered = text.Pattern(`^(.*?)(\d{1,9})$`)

func tidyCalls(calls []ToolCall, history []Message, truncated bool) {
	taken := map[string]bool{}
	for _, m := range history {
		for _, call := range m.ToolCalls {
			taken[call.ID] = true
		}
	}
	for i := range calls {
		call := &calls[i]
		// Nine letters and digits is the one shape that every provider takes.
		call.Type, call.ID, call.Function.Name = "function", cmp.Or(call.ID, "call10000"), cmp.Or(call.Function.Name, "unnamed")
		// Some models stop calling tools if an id loses its shape, so only its number changes.
		for prefix, n := splitID(call.ID); taken[call.ID]; {
			n++
			call.ID = prefix + strconv.Itoa(n)
		}
		taken[call.ID] = true

		arguments := strings.TrimSpace(string(call.Function.Arguments))
		if rest := strings.TrimSpace(strings.TrimPrefix(arguments, "{}")); strings.HasPrefix(rest, "{") {
			arguments = rest
		}
		if arguments == "" || arguments == "null" {
			arguments = "{}"
		}
		// The last call of a reply that was cut off may look whole, and lack an argument.
		if !strings.HasPrefix(arguments, "{") || !json.Valid([]byte(arguments)) || truncated && i == len(calls)-1 {
			call.Malformed, arguments = arguments, "{}"
		}
		call.Function.Arguments = Arguments(arguments)
	}
}

func splitID(id string) (prefix string, n int) {
	parts := numbered().FindStringSubmatch(id)
	if parts == nil {
		return id + "_", 0
	}
	n, _ = strconv.Atoi(parts[2])
	return parts[1], n
}

var (
	codeSpan   = text.Pattern("(?s)```.*?```|`[^`\n]*`")
	bareCall   = text.Pattern(`^[\[\s]*\{\s*"name":\s*"([^"]+)",\s*"(?:arguments|parameters)":`)
	callMarker = text.Pattern(`<tool_call>\s*[\[{<\w]|[\]}]\s*</tool_call>|<function=\w|<\|tool_call|\[TOOL_CALLS\]|<\|python_tag\|>|<｜tool▁call`)
)

// writesCall reports whether the model wrote a tool call as text. One that it quotes as code is no call, unless that is all it said.
func writesCall(said string, tools []Tool) bool {
	if len(tools) == 0 {
		return false
	}
	bare := bareCall().FindStringSubmatch(text.Unfenced(said))
	return callMarker().MatchString(codeSpan().ReplaceAllString(said, "")) || bare != nil && slices.ContainsFunc(tools, func(tool Tool) bool { return tool.Name == bare[1] })
}

func miswrittenCall(evidence string) *fault {
	return &fault{kind: miswritten, what: fmt.Sprintf("did not turn the model's words into a tool call (%s); use a model that was trained to call tools, and turn on the server's parser for them "+
		"(llama.cpp: --jinja; vLLM: --enable-auto-tool-choice --tool-call-parser)", text.Line(evidence, 200))}
}

// remind asks again for a call that came as text. The conversation keeps neither the mistake nor the reminder.
func remind(messages []Message, mistake Message) []Message {
	return append(slices.Clone(messages), Message{Role: "assistant", Content: cmp.Or(mistake.Content, "(a malformed tool call)")},
		Message{Role: "user", Content: "That was not a valid tool call, so nothing ran. Make the call again in the exact format for tools, or give your final answer."})
}
