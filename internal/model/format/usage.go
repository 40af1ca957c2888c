package format

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/model"
)

// ReportedUsage has every provider's spelling of the usage, in any API.
type ReportedUsage struct {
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

// cachedTokens is the part of a prompt that came from the provider's cache.
type cachedTokens struct {
	Cached int `json:"cached_tokens"`
}

// Usage returns nil if nothing was reported.
func (u *ReportedUsage) Usage() *model.Usage {
	if u == nil {
		return nil
	}
	prompt := max(u.Prompt, u.Input, 0)
	used := &model.Usage{
		Prompt: prompt,
		Cached: max(u.Cached, u.CacheHits, u.OfPrompt.Cached, u.OfInput.Cached, 0),
		// Some providers leave thinking out of completion_tokens, but not out of the total.
		Completion: max(u.Completion, u.Output, u.Total-prompt, 0),
		Cost:       u.cost(),
	}
	if used.Prompt+used.Completion == 0 && used.Cost == nil {
		return nil // a placeholder: no request is free of tokens
	}
	return used
}

func (u *ReportedUsage) cost() *float64 {
	var cost *float64
	if err := json.Unmarshal(u.Cost, &cost); err != nil || cost == nil || *cost < 0 {
		return nil
	}
	if u.OwnKey {
		*cost += max(u.CostDetails.Upstream, 0)
	}
	return cost
}
