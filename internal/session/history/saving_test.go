package history

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/price"
	"github.com/paddock/paddock/internal/store"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestASavingCountsTheKeptTryAndPaysForAll(t *testing.T) {
	rates := price.Price{Rates: price.Usual(10, 1, 100)}
	kept := store.Try{Kept: true, Turns: 2, Usage: &store.Usage{Prompt: 2e6, Cached: 1e6, Completion: 1e5}}
	lost := store.Try{Turns: 9, Usage: &store.Usage{Prompt: 9e6}}
	var s Saving
	s.add(store.Delegation{Status: store.Completed, Tries: []store.Try{lost, kept}, CostUSD: new(3.0), ReadBytes: 4e5}, rates)
	s.add(store.Delegation{Status: store.Completed, Verdict: store.Failing, PromptTokens: new(1_000_000), CostUSD: new(2.0)}, rates)
	Equal(t, fmt.Sprintf("%.2f %.2f %.2f %.2f", s.SameTokensUSD, s.SpentUSD, s.ReadUSD, s.SavedUSD), "21.00 5.00 1.00 15.00")
}
