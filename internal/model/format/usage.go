package format

import (
	"encoding/json"

	"github.com/paddock/paddock/internal/model"
)

// ReportedUsage has every provider's spelling of the usage, in any API.
type ReportedUsage struct {
	Prompt     int         `json:"prompt_tokens"`
	Input      int         `json:"input_tokens"`
	Completion int         `json:"completion_tokens"`
	Output     int         `json:"output_tokens"`
	Total      int         `json:"total_tokens"`
	CacheHits  int         `json:"prompt_cache_hit_tokens"`
	OfPrompt   cacheCounts `json:"prompt_tokens_details"`
	OfInput    cacheCounts `json:"input_tokens_details"`
	cacheCounts
	// Cost is a number at OpenRouter, and an object elsewhere.
	Cost json.RawMessage `json:"cost"`
	// With the user's own provider key, OpenRouter's cost is only its fee.
	OwnKey      bool `json:"is_byok"`
	CostDetails struct {
		Upstream float64 `json:"upstream_inference_cost"`
	} `json:"cost_details"`
}

// cacheCounts has the spellings of what a prompt read from the provider's cache, and of what it wrote there.
type cacheCounts struct {
	Cached       int `json:"cached_tokens"`
	Read         int `json:"cache_read_input_tokens"`
	Written      int `json:"cache_write_tokens"`
	Created      int `json:"cache_creation_tokens"`
	CreatedInput int `json:"cache_creation_input_tokens"`
	Creation     struct {
		Hour int `json:"ephemeral_1h_input_tokens"`
	} `json:"cache_creation"`
}

// Usage returns nil if nothing was reported.
func (u *ReportedUsage) Usage() *model.Usage {
	return u.usage(false)
}

// UsageBesideCache is Usage for an API whose count of the input leaves out what was read or written in the cache.
func (u *ReportedUsage) UsageBesideCache() *model.Usage {
	return u.usage(true)
}

func (u *ReportedUsage) usage(besideCache bool) *model.Usage {
	if u == nil {
		return nil
	}
	used := &model.Usage{Prompt: max(u.Prompt, u.Input, 0), Cached: max(u.CacheHits, 0), Cost: u.cost()}
	for _, counts := range []cacheCounts{u.cacheCounts, u.OfPrompt, u.OfInput} {
		used.Cached = max(used.Cached, counts.Cached, counts.Read)
		used.Written = max(used.Written, counts.Written, counts.Created, counts.CreatedInput)
		used.WrittenForAnHour = max(used.WrittenForAnHour, counts.Creation.Hour)
	}
	// A gateway may pass on such an API's count as it is, or add only the reads.
	switch {
	case besideCache, used.Cached > used.Prompt:
		used.Prompt += used.Cached + used.Written
	case used.Cached+used.Written > used.Prompt:
		used.Prompt += used.Written
	}
	// Some providers leave thinking out of completion_tokens, but not out of the total.
	used.Completion = max(u.Completion, u.Output, u.Total-used.Prompt, 0)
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
