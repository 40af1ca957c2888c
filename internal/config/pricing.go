package config

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/text/jsonx"
)

//go:embed pricing.json
var builtinPrices string

// Price is in US dollars for a million tokens.
type Price struct{ Input, CachedInput, Output float64 }

// listedPrice is a model's entry in pricing.json.
type listedPrice struct {
	Input       *float64 `json:"input_per_million"`
	CachedInput *float64 `json:"cached_input_per_million,omitempty"`
	Output      *float64 `json:"output_per_million"`
	Source      string   `json:"source,omitempty"`
	Date        string   `json:"date,omitempty"`
}

// Prices returns a function that looks a model up, and gives nil for one without a price.
func (c *Config) Prices() (func(model string) *Price, error) {
	user, errUser := parseFile(c.path("pricing.json"), parsePrices)
	builtin, errBuiltin := parsePrices(builtinPrices)
	lookUp := func(model string) *Price {
		key := priceKey(model)
		return cmp.Or(user[key], builtin[key])
	}
	return lookUp, cmp.Or(errUser, errBuiltin)
}

// parsePrices returns the prices of a file by their priceKey.
func parsePrices(content string) (map[string]*Price, error) {
	raw, err := jsonx.Strict[map[string]json.RawMessage]([]byte(content))
	if err != nil {
		return nil, err
	}
	prices := map[string]*Price{}
	for _, model := range slices.Sorted(maps.Keys(raw)) {
		if err := addPrice(prices, priceKey(model), raw[model]); err != nil {
			return nil, fmt.Errorf("model %q: %w", model, err)
		}
	}
	return prices, nil
}

func addPrice(prices map[string]*Price, key string, raw json.RawMessage) error {
	listed, err := jsonx.Strict[listedPrice](raw)
	switch {
	case err != nil:
		return err
	case prices[key] != nil:
		return errors.New("it is listed twice; keep one")
	case listed.Input == nil || listed.Output == nil:
		return errors.New(`it needs both "input_per_million" and "output_per_million"`)
	}
	price := &Price{Input: *listed.Input, CachedInput: *listed.Input, Output: *listed.Output}
	if listed.CachedInput != nil {
		price.CachedInput = *listed.CachedInput
	}
	if min(price.Input, price.CachedInput, price.Output) < 0 {
		return errors.New("a price must not be negative")
	}
	prices[key] = price
	return nil
}

// PriceFetcher asks an endpoint for the prices of its models.
type PriceFetcher func(Endpoint) (map[string]Price, error)

// UpdatePrices writes the prices that fetch gets from a backend to pricing.json.
// An entry without a source is the user's own, and stays.
func (c *Config) UpdatePrices(backend string, fetch PriceFetcher) (updated int, path string, _ error) {
	name, e, err := c.findEntry(backend)
	if err != nil {
		return 0, "", err
	}
	b, err := c.backendOf(name, e)
	if err != nil {
		return 0, "", err
	}
	path = c.path("pricing.json")
	listed, err := parseFile(path, parseListedPrices)
	if err != nil {
		return 0, "", err
	}
	fetched, err := fetch(b.Endpoint)
	if err != nil {
		return 0, "", err
	}
	if len(fetched) == 0 {
		return 0, "", fmt.Errorf("backend %q lists no prices; "+
			"name one that does, such as OpenRouter, or enter them in %s", name, path)
	}
	source, _ := url.Parse(b.BaseURL) // it has been checked
	source.User = nil
	merged, updated := mergePrices(listed, fetched, source.JoinPath("models").String())
	encoded := jsonx.Indented(merged)
	if len(encoded) > maxFile {
		return 0, "", fmt.Errorf("backend %q lists too many prices for a file of 4 MiB; "+
			"enter those that you need in %s", name, path)
	}
	// The file may be a link into the user's dotfiles.
	target, _ := filepath.EvalSymlinks(path)
	errDir := os.MkdirAll(c.Dir, 0o700)
	errWrite := atomicwriter.WriteFile(cmp.Or(target, path), encoded, 0o644)
	return updated, path, errors.Join(errDir, errWrite)
}

// parseListedPrices checks a file of prices, and returns its entries as they are written.
func parseListedPrices(content string) (map[string]listedPrice, error) {
	if _, err := parsePrices(content); err != nil {
		return nil, err
	}
	entries, _ := jsonx.Lenient[map[string]listedPrice]([]byte(content)) // it has just been checked
	return entries, nil
}

// mergePrices lays fetched prices over the listed ones that have a source. A model keeps the spelling that it has.
func mergePrices(listed map[string]listedPrice, fetched map[string]Price, source string) (map[string]listedPrice, int) {
	merged := map[string]listedPrice{}
	spelling := map[string]string{}
	for name, price := range listed {
		merged[name] = price
		spelling[priceKey(name)] = name
	}
	updated := 0
	for name, price := range fetched {
		name = cmp.Or(spelling[priceKey(name)], name)
		if old, had := merged[name]; had && old.Source == "" {
			continue
		}
		merged[name] = listedPrice{
			Input:       &price.Input,
			CachedInput: &price.CachedInput,
			Output:      &price.Output,
			Source:      source,
			Date:        time.Now().Format(time.DateOnly),
		}
		spelling[priceKey(name)] = name
		updated++
	}
	return merged, updated
}

func priceKey(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
