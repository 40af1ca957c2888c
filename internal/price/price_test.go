package price

import (
	"encoding/json"
	"fmt"
	"regexp"
	"testing"
	"time"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestAllOfTheTableCanBeRead(t *testing.T) {
	var compiles func(rule)
	compiles = func(r rule) {
		Must(regexp.Compile(r.Regex))(t)
		if r.Not != nil {
			compiles(*r.Not)
		}
		for _, part := range append(r.Or, r.And...) {
			compiles(part)
		}
	}
	count := 0
	for _, p := range providers() {
		Must(regexp.Compile(p.URL))(t)
		var all []listing
		Check(t, json.Unmarshal(p.Models, &all))
		for _, l := range all {
			compiles(l.Match)
			count++
		}
	}
	Equal(t, count > 1000, true)
}

func TestNamesAndProviders(t *testing.T) {
	sonnet := Find("anthropic", "claude-sonnet-4-5")
	Equal(t, sonnet.Rates, Rates{Input: 3, CachedInput: 0.3, CacheWrite: 3.75, CacheWriteHour: 6, Output: 15})
	for _, name := range []string{"claude-sonnet-4-5-20250929", "anthropic/claude-sonnet-4.5", " Claude-Sonnet-4-5[1m]"} {
		Equal(t, Find("", name), sonnet)
	}
	Equal(t, Find("", "gpt-5.4-20260305"), Find("openai", "gpt-5.4"))
	Equal(t, Find("azure", "claude-sonnet-4-5"), sonnet)

	groq := Find(ProviderAt("https://api.groq.com/openai/v1"), "openai/gpt-oss-120b")
	cerebras := Find(ProviderAt("https://api.cerebras.ai/v1"), "gpt-oss-120b")
	Equal(t, groq.Input != cerebras.Input, true)
	Equal(t, ProviderAt("https://models.example.com/https://api.groq.com"), "")
	for _, local := range []string{"gpt-oss-120b", "openai/gpt-oss-120b", "deepseek-r1", "gemma-3-27b"} {
		Equal(t, Find("", local), nil)
	}
	Fails(t, CheckProvider("grok"), `the nearest is "groq"`)
}

func TestCost(t *testing.T) {
	p := Price{
		Rates: Usual(4, 1, 10),
		Tiers: []Tier{{Above: 5e6, Rates: Usual(40, 10, 100)}, {Above: 2e6, Rates: Usual(8, 2, 20)}},
		Periods: []Period{
			{Since: "2030-01-01", Price: Price{Rates: Usual(2, 0, 0)}},
			{Daily: &[2]int{23 * 60, 60}, Price: Price{Rates: Usual(1, 0, 0)}},
		},
	}
	for _, c := range []struct {
		tokens Tokens
		at     string
		want   float64
	}{
		{Tokens{Prompt: 2e6, Output: 1e6}, "2029-01-01 12:00:00", 18},
		{Tokens{Prompt: 3e6, Output: 1e6}, "2029-01-01 12:00:00", 44},
		{Tokens{Prompt: 6e6, Read: 6e6}, "2029-01-01 12:00:00", 60},
		{Tokens{Prompt: 2e6, Written: 2e6, WrittenForAnHour: 1e6}, "2029-01-01 12:00:00", 13},
		{Tokens{Prompt: 1e6, Read: 9e6, Written: 9e6}, "2029-01-01 12:00:00", 1},
		{Tokens{Prompt: 1e6}, "2030-01-01 01:00:00", 2},
		{Tokens{Prompt: 1e6}, "2030-01-01 00:59:00", 1},
	} {
		Equal(t, fmt.Sprint(c.tokens, p.Cost(c.tokens, Must(time.Parse(time.DateTime, c.at))(t))), fmt.Sprint(c.tokens, c.want))
	}
}
