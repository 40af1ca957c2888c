package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// PriceFetcher asks a backend for the prices of its models.
type PriceFetcher func(model.Backend) (map[string]price.Price, error)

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
	fetched, err := fetch(b)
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
func mergePrices(
	listed map[string]listedPrice, fetched map[string]price.Price, source string,
) (map[string]listedPrice, int) {
	merged := map[string]listedPrice{}
	spelling := map[string]string{}
	for name, entry := range listed {
		merged[name] = entry
		spelling[priceKey(name)] = name
	}
	updated := 0
	for name, current := range fetched {
		name = cmp.Or(spelling[priceKey(name)], name)
		if old, had := merged[name]; had && old.Source == "" {
			continue
		}
		entry := listedPrice{listedRates: listRates(current.Rates), Source: source, Date: time.Now().Format(time.DateOnly)}
		for _, tier := range current.Tiers {
			entry.Tiers = append(entry.Tiers, listedTier{Above: tier.Above, listedRates: listRates(tier.Rates)})
		}
		merged[name] = entry
		spelling[priceKey(name)] = name
		updated++
	}
	return merged, updated
}

func listRates(r price.Rates) listedRates {
	listed := listedRates{Input: &r.Input, CachedInput: &r.CachedInput, Output: &r.Output}
	if r.CacheWrite != price.Usual(r.Input, r.CachedInput, r.Output).CacheWrite {
		listed.CacheWrite = &r.CacheWrite
	}
	return listed
}
