package model

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"

	"github.com/sashabaranov/go-openai"
)

// Price is in US dollars for a million tokens.
type Price struct{ Input, CachedInput, Output float64 }

// Prices returns the prices in the endpoint's model list, which has them in OpenRouter's format or not at all.
func (c *Client) Prices(ctx context.Context) (map[string]Price, error) {
	var list struct {
		Data []struct {
			ID      string
			Pricing struct {
				Prompt, Completion json.Number
				Cached             json.Number `json:"input_cache_read"`
			}
		}
	}
	f := c.send(ctx, nil, func(ctx context.Context, library *openai.Client) error {
		_, err := library.ListModels(ctx)
		return err
	}, func(content io.Reader) *fault {
		if err := json.NewDecoder(io.LimitReader(content, maxReply)).Decode(&list); err != nil {
			return &fault{what: "did not answer with a list of models: " + err.Error()}
		}
		return nil
	})
	if f != nil {
		return nil, c.explain(f)
	}
	perMillion := func(perToken json.Number) float64 {
		value, err := perToken.Float64()
		if err != nil || value > 1 {
			return -1
		}
		return math.Round(value*1e12) / 1e6
	}
	prices := map[string]Price{}
	for _, m := range list.Data {
		// A router that picks the model has the price -1.
		if p := (Price{perMillion(m.Pricing.Prompt), perMillion(cmp.Or(m.Pricing.Cached, m.Pricing.Prompt)), perMillion(m.Pricing.Completion)}); min(p.Input, p.CachedInput, p.Output) >= 0 {
			prices[m.ID] = p
		}
	}
	return prices, nil
}
