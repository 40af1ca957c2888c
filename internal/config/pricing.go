package config

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/jsonx"
)

//go:embed pricing.json
var builtinPrices string

// listedPrice is a model's entry in pricing.json.
type listedPrice struct {
	Input       *float64 `json:"input_per_million"`
	CachedInput *float64 `json:"cached_input_per_million,omitempty"`
	Output      *float64 `json:"output_per_million"`
	Source      string   `json:"source,omitempty"`
	Date        string   `json:"date,omitempty"`
}

// price returns the user's price for a model, else the built-in one, else nil.
func (c *Config) price(model string) (*agent.Price, error) {
	user, errUser := parseFile(c.path("pricing.json"), parsePrices)
	builtin, errBuiltin := parsePrices(builtinPrices)
	key := strings.ToLower(model)
	return cmp.Or(user[key], builtin[key]), errors.Join(errUser, errBuiltin)
}

func parsePrices(content string) (map[string]*agent.Price, error) {
	raw, err := jsonx.Strict[map[string]json.RawMessage]([]byte(content))
	if err != nil {
		return nil, err
	}
	prices := map[string]*agent.Price{}
	for _, model := range slices.Sorted(maps.Keys(raw)) {
		key := strings.ToLower(strings.TrimSpace(model))
		listed, err := jsonx.Strict[listedPrice](raw[model])
		switch {
		case err != nil:
		case prices[key] != nil:
			err = errors.New("it is listed twice; keep one")
		case listed.Input == nil || listed.Output == nil:
			err = errors.New(`it needs both "input_per_million" and "output_per_million"`)
		case min(*listed.Input, *listed.Output, *cmp.Or(listed.CachedInput, listed.Input)) < 0:
			err = errors.New("a price must not be negative")
		}
		if err != nil {
			return nil, fmt.Errorf("model %q: %w", model, err)
		}
		prices[key] = &agent.Price{Input: *listed.Input, CachedInput: *cmp.Or(listed.CachedInput, listed.Input), Output: *listed.Output}
	}
	return prices, nil
}
