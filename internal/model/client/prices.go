package client

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"math"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
)

// modelList is an endpoint's list of models, with prices for one token.
type modelList struct {
	Data []struct {
		ID      string
		Pricing struct {
			Prompt, Completion json.Number
			Cached             json.Number `json:"input_cache_read"`
		}
	}
}

// Prices returns the prices in the endpoint's model list, which has them in OpenRouter's format or not at all.
func (c *Client) Prices(ctx context.Context) (map[string]model.Price, error) {
	var list modelList
	read := func(content io.Reader) *format.Fault {
		if err := json.NewDecoder(io.LimitReader(content, format.MaxReply)).Decode(&list); err != nil {
			return &format.Fault{What: "did not answer with a list of models: " + err.Error()}
		}
		return nil
	}
	if fault := c.send(ctx, nil, listModels, read); fault != nil {
		return nil, c.explain(fault)
	}
	prices := map[string]model.Price{}
	for _, m := range list.Data {
		price := model.Price{
			Input:       perMillion(m.Pricing.Prompt),
			CachedInput: perMillion(cmp.Or(m.Pricing.Cached, m.Pricing.Prompt)),
			Output:      perMillion(m.Pricing.Completion),
		}
		// A router that picks the model has the price -1.
		if min(price.Input, price.CachedInput, price.Output) >= 0 {
			prices[m.ID] = price
		}
	}
	return prices, nil
}

func listModels(ctx context.Context, endpoint format.Endpoint) error {
	_, err := endpoint.Library().ListModels(ctx)
	return err
}

// perMillion returns -1 for what is not a price.
func perMillion(perToken json.Number) float64 {
	value, err := perToken.Float64()
	if err != nil || value > 1 {
		return -1
	}
	return math.Round(value*1e12) / 1e6
}
