package model

import (
	"encoding/json"
	"strings"
)

// BytesPerToken is a cautious ratio for code and English, for when no provider has counted.
const BytesPerToken = 3

// reportedUsage has every provider's spelling, of both APIs.
type reportedUsage struct {
	Prompt     int          `json:"prompt_tokens"`
	Input      int          `json:"input_tokens"`
	Completion int          `json:"completion_tokens"`
	Output     int          `json:"output_tokens"`
	Total      int          `json:"total_tokens"`
	Cached     int          `json:"cached_tokens"`
	CacheHits  int          `json:"prompt_cache_hit_tokens"`
	OfPrompt   cachedTokens `json:"prompt_tokens_details"`
	OfInput    cachedTokens `json:"input_tokens_details"`
	// Cost is a number at OpenRouter, and an object elsewhere.
	Cost json.RawMessage `json:"cost"`
	// With the user's own provider key, OpenRouter's cost is only its fee.
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

type cachedTokens struct {
	Cached int `json:"cached_tokens"`
}

func (u *reportedUsage) usage() *Usage {
	if u == nil {
		return nil
	}
	used := &Usage{Prompt: max(u.Prompt, u.Input, 0), Cached: max(u.Cached, u.CacheHits, u.OfPrompt.Cached, u.OfInput.Cached, 0)}
	// Some providers leave thinking out of completion_tokens, but not out of the total.
	used.Completion = max(u.Completion, u.Output, u.Total-used.Prompt, 0)
	if json.Unmarshal(u.Cost, &used.Cost) != nil || used.Cost != nil && *used.Cost < 0 {
		used.Cost = nil
	}
	if used.Cost != nil && u.OwnKey {
		*used.Cost += max(u.CostDetails.Upstream, 0)
	}
	if used.Prompt+used.Completion == 0 && used.Cost == nil {
		return nil // a placeholder: no request is free of tokens
	}
	return used
}

// framingBytes stands for what a chat template puts around a message or a call.
const framingBytes = 24

// Size returns about how many bytes of a prompt the message takes.
func (m Message) Size() int {
	_, thought := m.Words()
	size := framingBytes + len(m.Content) + len(thought)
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

// words is a lower bound on the tokens of messages, which their size is not.
func words(messages []Message) (n int) {
	for _, m := range messages {
		if m.Role != "assistant" {
			for range strings.FieldsSeq(string(m.Content)) {
				n++
			}
		}
	}
	return n
}
