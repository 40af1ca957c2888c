package client

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text"
)

// adaptations are the changes to a request that an endpoint has asked for. Each is tried once, and then stays.
type adaptations struct {
	maxCompletionTokens, noStreamOptions bool
	// For turns that another model wrote, or that came without:
	needsReasoning, needsSignature bool
	// noReasoning is for an endpoint that refuses the field that it sent itself.
	noReasoning bool
	// noForcing is for one that cannot make the model call a tool.
	noForcing bool
	// alternate and shortIDs are for Mistral's models, and templates like theirs.
	alternate, shortIDs bool
	noCacheKey          bool
	outputLimit         int
}

var (
	strictModel = text.Pattern(`(?i)(mi|dev|code|magi|mini)stral|mixtral`)
	mostOutput  = text.Pattern(`max_tokens: \d+ (?:>|\\u003e) (\d{3,7})`)
)

func refusesThinking(refusal string) bool {
	namesThinking := strings.Contains(refusal, "`thinking`") || strings.Contains(refusal, "thinking block")
	return namesThinking && strings.Contains(refusal, "signature")
}

// learn reports whether a refusal named something that can be changed, and has not been yet.
func (a *adaptations) learn(refusal string) bool {
	says := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(refusal, word) })
	}
	before := *a
	most := mostOutput().FindStringSubmatch(refusal)
	switch {
	case most != nil && a.outputLimit == 0:
		a.outputLimit, _ = strconv.Atoi(most[1])
	case says("prompt_cache_key", "promptcachekey") && !a.noCacheKey:
		a.noCacheKey = true
	case format.Misordered(refusal):
		a.alternate = true
	case says("tool call id") && says("length of 9", "9 characters"):
		a.shortIDs = true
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
	if a.shortIDs {
		m.ToolCallID = shortID(m.ToolCallID)
		for i := range m.ToolCalls {
			m.ToolCalls[i].ID = shortID(m.ToolCalls[i].ID)
		}
	}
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

// shortID returns nine letters and digits that stand for an id.
func shortID(id string) string {
	if id == "" {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256([]byte(id)))[:9]
}

// alternating joins a user's messages in a row, and lets the model have a word between a tool's result and the user.
func alternating(messages []model.Message) (ordered []model.Message) {
	for _, m := range messages {
		last := len(ordered) - 1
		switch {
		case last < 0 || m.Role != "user":
		case ordered[last].Role == "user":
			ordered[last].Content += "\n\n" + m.Content
			ordered[last].Note.Pictures = slices.Concat(ordered[last].Note.Pictures, m.Note.Pictures)
			continue
		case ordered[last].Role == "tool":
			ordered = append(ordered, model.Message{Role: "assistant", Content: "I have the results."})
		}
		ordered = append(ordered, m)
	}
	return ordered
}
