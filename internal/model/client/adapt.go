package client

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model"
)

// adaptations are the changes to a request that an endpoint has asked for. Each is tried once, and then stays.
type adaptations struct {
	maxCompletionTokens, noStreamOptions bool
	// For turns that another model wrote, or that came without:
	needsReasoning, needsSignature bool
	// noReasoning is for an endpoint that refuses the field that it sent itself.
	noReasoning bool
}

// learn reports whether a refusal named something that can be changed, and has not been yet.
func (a *adaptations) learn(refusal string) bool {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(refusal, word) })
	}
	before := *a
	switch {
	case says("max_tokens") && says("unsupported", "max_completion_tokens"):
		a.maxCompletionTokens = true
	case says("stream_options"):
		a.noStreamOptions = true
	case says("thought_signature"):
		a.needsSignature = true
	case says("reasoning_content") && says("passed back", "missing"):
		a.needsReasoning = true
	case says("reasoning_content", ".reasoning", `"reasoning"`) && says("unsupported", "not permitted", "extra_forbidden"):
		a.noReasoning = true
	}
	return *a != before
}

func (a *adaptations) apply(m *model.Message) {
	if a.noReasoning {
		m.ReasoningContent = nil
		m.Reasoning = nil
	}
	if a.needsReasoning && m.Role == "assistant" && (m.ReasoningContent == nil || *m.ReasoningContent == "") {
		m.ReasoningContent = new(".") // Kimi takes "" for missing
	}
	if a.needsSignature && len(m.ToolCalls) > 0 && m.ToolCalls[0].ExtraContent == nil {
		m.ToolCalls[0].ExtraContent = json.RawMessage(`{"google":{"thought_signature":"skip_thought_signature_validator"}}`)
	}
}
