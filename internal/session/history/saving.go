package history

import (
	"cmp"
	"context"
	"time"

	"github.com/paddock/paddock/internal/price"
	"github.com/paddock/paddock/internal/store"
)

// bytesPerToken is a usual figure for English and for code.
const bytesPerToken = 4

// A Saving estimates what delegating has saved, against doing the same work with another model.
type Saving struct {
	Model string `json:"model"`
	// IsEstimate is always set: nobody knows how many tokens that model would have taken.
	IsEstimate bool `json:"estimate"`
	// SameTokensUSD prices the tokens of each delegation's kept try at that model's rates. Work that failed counts as none.
	SameTokensUSD float64 `json:"same_tokens_usd"`
	// SpentUSD is the known cost of all tries, and ReadUSD that of the answers, verdicts and diffs as that model's input.
	SpentUSD float64 `json:"spent_usd"`
	ReadUSD  float64 `json:"read_usd"`
	SavedUSD float64 `json:"saved_usd"`
}

// Saving estimates it for the delegations that have started since a time, or for the zero time all of them.
func (h *History) Saving(ctx context.Context, since time.Time, model string, rates price.Price) (Saving, error) {
	saving := Saving{Model: model, IsEstimate: true}
	log, err := h.Store(ctx)
	if err != nil {
		return saving, err
	}
	first := ""
	if !since.IsZero() {
		first = store.Timestamp(since)
	}
	err = log.Since(ctx, first, func(row store.Delegation) { saving.add(row, rates) })
	return saving, err
}

func (s *Saving) add(row store.Delegation, rates price.Price) {
	started, _ := time.Parse(time.RFC3339, row.StartedAt) // without a time, the oldest price holds
	known := func(count *int) int { return *cmp.Or(count, new(0)) }
	used := store.Usage{Prompt: known(row.PromptTokens), Cached: row.CachedTokens, Completion: known(row.CompletionTokens)}
	turns := known(row.Iterations)
	if len(row.Tries) > 0 {
		used = *cmp.Or(row.Kept().Usage, &store.Usage{})
		turns = row.Kept().Turns
	}
	if row.Status == store.Completed && row.Verdict != store.Failing {
		s.SameTokensUSD += costOf(used, turns, rates, started)
	}
	if row.CostUSD != nil {
		s.SpentUSD += *row.CostUSD
	} else {
		for _, try := range row.Tries {
			s.SpentUSD += *cmp.Or(try.CostUSD, new(0.0))
		}
	}
	s.ReadUSD += rates.Cost(price.Tokens{Prompt: row.ReadBytes / bytesPerToken}, started)
	s.SavedUSD = s.SameTokensUSD - s.SpentUSD - s.ReadUSD
}

// costOf spreads tokens evenly over their requests, since a provider may take more for a long one.
func costOf(used store.Usage, turns int, rates price.Price, at time.Time) float64 {
	turns = max(turns, 1)
	usual := price.Tokens{Prompt: used.Prompt / turns, Read: used.Cached / turns, Output: used.Completion / turns}
	rest := price.Tokens{Prompt: used.Prompt % turns, Output: used.Completion % turns}
	return float64(turns)*rates.Cost(usual, at) + rates.Cost(rest, at)
}
