package agent

import "github.com/paddock/paddock/internal/model"

// Usage sums what a task's requests used. Cached tokens are part of the prompt's.
type Usage struct {
	PromptTokens, CachedTokens, CompletionTokens int
	// Reported is false if the provider never counted tokens.
	Reported bool
	// CostUSD is nil if the cost of any request is unknown.
	CostUSD *float64
}

type meter struct {
	price    *Price
	total    Usage
	unpriced bool
}

// add counts one request. Nil is a reply that came without usage.
func (m *meter) add(used *model.Usage) {
	var cost *float64
	if used != nil {
		m.total.Reported = true
		m.total.PromptTokens += used.Prompt
		m.total.CachedTokens += used.Cached
		m.total.CompletionTokens += used.Completion
		if cost = used.Cost; cost == nil && m.price != nil {
			cached := min(used.Cached, used.Prompt)
			cost = new((float64(used.Prompt-cached)*m.price.Input + float64(cached)*m.price.CachedInput + float64(used.Completion)*m.price.Output) / 1e6)
		}
		if cost == nil && used.Estimated {
			// Only the provider knows its prices, so a reply that broke off costs what the others did by the token.
			if m.total.CostUSD == nil {
				return
			}
			tokens := used.Prompt + used.Completion
			cost = new(*m.total.CostUSD * float64(tokens) / float64(max(m.total.PromptTokens+m.total.CompletionTokens-tokens, 1)))
		}
	}
	switch m.unpriced = m.unpriced || cost == nil; {
	case m.unpriced:
		m.total.CostUSD = nil
	case m.total.CostUSD == nil:
		m.total.CostUSD = cost
	default:
		m.total.CostUSD = new(*m.total.CostUSD + *cost)
	}
}
