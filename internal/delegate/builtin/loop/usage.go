package loop

import (
	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
)

// meter sums the usage and the cost of a task's requests.
type meter struct {
	price *model.Price
	total report.Usage
	// unpriced is set once the cost of a request is unknown.
	unpriced bool
}

// add counts one request. Nil is a reply that came without usage.
func (m *meter) add(used *model.Usage) {
	if used == nil {
		m.costIsUnknown()
		return
	}
	tokensBefore := m.total.PromptTokens + m.total.CompletionTokens
	m.total.Reported = true
	m.total.PromptTokens += used.Prompt
	m.total.CachedTokens += used.Cached
	m.total.CompletionTokens += used.Completion
	switch {
	case used.Cost != nil:
		m.charge(*used.Cost)
	case m.price != nil:
		m.charge(listedCost(*used, *m.price))
	case !used.Estimated:
		m.costIsUnknown()
	case m.total.CostUSD != nil:
		// Only the provider knows its prices, so a reply that broke off costs what the others did by the token.
		m.charge(*m.total.CostUSD * float64(used.Prompt+used.Completion) / float64(max(tokensBefore, 1)))
	}
}

func listedCost(used model.Usage, price model.Price) float64 {
	cached := min(used.Cached, used.Prompt)
	input := float64(used.Prompt-cached)*price.Input + float64(cached)*price.CachedInput
	return (input + float64(used.Completion)*price.Output) / 1e6
}

// charge makes a new value, since observers keep the earlier totals.
func (m *meter) charge(cost float64) {
	if m.unpriced {
		return
	}
	if m.total.CostUSD != nil {
		cost += *m.total.CostUSD
	}
	m.total.CostUSD = &cost
}

func (m *meter) costIsUnknown() {
	m.unpriced = true
	m.total.CostUSD = nil
}
