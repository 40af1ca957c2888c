package config

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/price"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestWhosePriceHolds(t *testing.T) {
	const prices = `{
		"gpt-5.4": {"input_per_million": 7, "output_per_million": 1, "cache_write_per_million": 10,
			"tiers": [{"above_tokens": 100, "input_per_million": 9, "output_per_million": 1}]},
		"openai/gpt-oss-120b": {"input_per_million": 99, "output_per_million": 1, "source": "https://router.example.com/v1/models"}}`
	priceAt := func(address, more, model string) *price.Price {
		models := fmt.Sprintf(`{"a": {"base_url": %q %s}}`, address, more)
		return Must(backend(t, Files{"models.json": models, "pricing.json": prices}, "", model))(t).Price
	}
	Equal(t, priceAt("https://api.openai.com/v1", "", "gpt-5.4"), &price.Price{
		Rates: price.Rates{Input: 7, CachedInput: 7, CacheWrite: 10, CacheWriteHour: 16, Output: 1},
		Tiers: []price.Tier{{Above: 100, Rates: price.Usual(9, 9, 1)}},
	})
	const open = "openai/gpt-oss-120b"
	Equal(t, priceAt("https://router.example.com/v1", "", open).Input, 99)
	Equal(t, priceAt("https://gateway.example.com/v1", "", open).Input, 99)
	Equal(t, priceAt("https://api.groq.com/openai/v1", "", open), price.Find("groq", open))
	Equal(t, priceAt("http://localhost:4000/v1", `, "provider": "Groq"`, open), price.Find("groq", open))
	Equal(t, priceAt("http://localhost:1234/v1", "", "openai/gpt-oss-20b"), nil)
	Equal(t, priceAt("https://api.openai.com/v1", `, "extra_body": {"service_tier": "priority"}`, "gpt-5"), nil)
}

func TestWhichModelsGetCacheMarks(t *testing.T) {
	files := Files{"models.json": `{"chat": {"base_url": "http://example.com"}, "own": {"base_url": "http://example.com", "api": "Messages"}}`}
	for model, want := range map[string]bool{"anthropic/claude": true, "~anthropic/claude-latest": true, "openrouter/anthropic/x": true, "x": false} {
		Equal(t, Must(backend(t, files, "chat", model))(t).CachePoints, want)
	}
	Equal(t, Must(backend(t, files, "own", "x"))(t).CachePoints, true)
}
