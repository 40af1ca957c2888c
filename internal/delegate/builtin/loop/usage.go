package loop

import (
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
)

// meter sums the usage and the cost of a task's requests.
type meter struct {
	price *price.Price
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
		m.charge(m.price.Cost(used.Tokens(), time.Now()))
	case !used.Estimated:
		m.costIsUnknown()
	case m.total.CostUSD != nil:
		// Only the provider knows its prices, so a reply that broke off costs what the others did by the token.
		m.charge(*m.total.CostUSD * float64(used.Prompt+used.Completion) / float64(max(tokensBefore, 1)))
	}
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
