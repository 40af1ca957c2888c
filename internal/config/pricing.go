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

func parsePrices(content string) (map[string]*Price, error) {
	raw, err := jsonx.Strict[map[string]json.RawMessage]([]byte(content))
	if err != nil {
		return nil, err
	}
	prices := map[string]*Price{}
	for _, model := range slices.Sorted(maps.Keys(raw)) {
		key := priceKey(model)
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
		prices[key] = &Price{Input: *listed.Input, CachedInput: *cmp.Or(listed.CachedInput, listed.Input), Output: *listed.Output}
	}
	return prices, nil
}

// UpdatePrices writes the prices that fetch gets from a backend to pricing.json.
// An entry without a source is the user's own, and stays.
func (c *Config) UpdatePrices(backend string, fetch func(Endpoint) (map[string]Price, error)) (updated int, path string, _ error) {
	b, _, err := c.endpoint(backend)
	if err != nil {
		return 0, "", err
	}
	path = c.path("pricing.json")
	listed, err := parseFile(path, func(content string) (map[string]listedPrice, error) {
		_, err := parsePrices(content)
		entries, _ := jsonx.Lenient[map[string]listedPrice]([]byte(content))
		return entries, err
	})
	if err != nil {
		return 0, "", err
	}
	fetched, err := fetch(b.Endpoint)
	if err != nil {
		return 0, "", err
	} else if len(fetched) == 0 {
		return 0, "", fmt.Errorf("backend %q lists no prices; name one that does, such as OpenRouter, or enter them in %s", b.Name, path)
	}
	entries, spelling := map[string]listedPrice{}, map[string]string{}
	for name, price := range listed {
		entries[name], spelling[priceKey(name)] = price, name
	}
	source, _ := url.Parse(b.BaseURL) // it has been checked
	source.User = nil
	for name, price := range fetched {
		name = cmp.Or(spelling[priceKey(name)], name)
		if old, had := entries[name]; !had || old.Source != "" {
			entries[name] = listedPrice{&price.Input, &price.CachedInput, &price.Output, source.JoinPath("models").String(), time.Now().Format(time.DateOnly)}
			spelling[priceKey(name)], updated = name, updated+1
		}
	}
	encoded := jsonx.Indented(entries)
	if len(encoded) > maxFile {
		return 0, "", fmt.Errorf("backend %q lists too many prices for a file of 4 MiB; enter those that you need in %s", b.Name, path)
	}
	// The file may be a link into the user's dotfiles.
	target, _ := filepath.EvalSymlinks(path)
	return updated, path, errors.Join(os.MkdirAll(c.Dir, 0o700), atomicwriter.WriteFile(cmp.Or(target, path), encoded, 0o644))
}

func priceKey(name string) string { return strings.ToLower(strings.TrimSpace(name)) }
