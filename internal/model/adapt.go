package model

import (
	"encoding/json"
	"strings"
)

// adaptations are the changes to a request that an endpoint has asked for. Each is tried once, and then stays.
type adaptations struct {
	maxCompletionTokens, noStreamOptions bool
	// For turns that another model wrote, or that came without:
	needsReasoning, needsSignature bool
	// noReasoning is for an endpoint that refuses the field that it sent itself.
	noReasoning bool
}

// adapt reports whether a refusal named something that can be changed.
func (c *Client) adapt(f *fault) bool {
	says := func(words ...string) bool {
		for _, word := range words {
			if strings.Contains(f.body, word) {
				return true
			}
		}
		return false
	}
	var change *bool
	switch a := &c.adapted; {
	case says("max_tokens") && says("unsupported", "max_completion_tokens"):
		change = &a.maxCompletionTokens
	case says("stream_options"):
		change = &a.noStreamOptions
	case says("thought_signature"):
		change = &a.needsSignature
	case says("reasoning_content") && says("passed back", "missing"):
		change = &a.needsReasoning
	case says("reasoning_content", ".reasoning", `"reasoning"`) && says("unsupported", "not permitted", "extra_forbidden"):
		change = &a.noReasoning
	default:
		return false
	}
	tried := *change
	*change = true
	return !tried
}

func (a adaptations) apply(m *Message) {
	if a.noReasoning {
		m.ReasoningContent, m.Reasoning = nil, nil
	}
	if a.needsReasoning && m.Role == "assistant" && (m.ReasoningContent == nil || *m.ReasoningContent == "") {
		m.ReasoningContent = new(".") // Kimi takes "" for missing
	}
	if a.needsSignature && len(m.ToolCalls) > 0 && m.ToolCalls[0].ExtraContent == nil {
		m.ToolCalls[0].ExtraContent = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
	}
}
