package config

import (
	"cmp"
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

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/price"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// listedRates is what pricing.json says of a model, or of one of its tiers.
type listedRates struct {
	Input       *float64 `json:"input_per_million"`
	CachedInput *float64 `json:"cached_input_per_million,omitempty"`
	CacheWrite  *float64 `json:"cache_write_per_million,omitempty"`
	Output      *float64 `json:"output_per_million"`
}

// listedTier holds for a request whose prompt has more tokens than Above.
type listedTier struct {
	Above int `json:"above_tokens"`
	listedRates
}

// listedPrice is a model's entry in pricing.json.
type listedPrice struct {
	listedRates
	Tiers  []listedTier `json:"tiers,omitempty"`
	Source string       `json:"source,omitempty"`
	Date   string       `json:"date,omitempty"`
}

// A userPrice is an entry that has been checked.
type userPrice struct {
	price.Price
	// fetchedFrom is the host whose list of models it is from, or "" if the user wrote it.
	fetchedFrom string
}

// Seller says who serves a model.
type Seller struct {
	BaseURL string
	// Provider names one in the built-in table, for an address that the table does not know.
	Provider string
	// Surcharged is set if requests ask for a service that the table has no price for.
	Surcharged bool
}

// Prices returns a function that looks one of a seller's models up, and gives nil for one without a price.
func (c *Config) Prices(seller Seller) (func(model string) *price.Price, error) {
	user, err := parseFile(c.path("pricing.json"), parsePrices)
	address, errAddress := url.Parse(seller.BaseURL)
	lookUp := func(model string) *price.Price {
		own, listed := user[priceKey(model)]
		if listed && (own.fetchedFrom == "" || own.fetchedFrom == address.Host) {
			return &own.Price
		}
		if seller.Surcharged {
			return nil
		}
		if found := price.Find(cmp.Or(seller.Provider, price.ProviderAt(seller.BaseURL)), model); found != nil {
			return found
		}
		// Another endpoint's price is better than none.
		if listed {
			return &own.Price
		}
		return nil
	}
	return lookUp, cmp.Or(err, errAddress)
}

// parsePrices returns the prices of a file by their priceKey.
func parsePrices(content string) (map[string]userPrice, error) {
	raw, err := jsonx.Strict[map[string]json.RawMessage]([]byte(content))
	if err != nil {
		return nil, err
	}
	prices := map[string]userPrice{}
	for _, model := range slices.Sorted(maps.Keys(raw)) {
		if _, twice := prices[priceKey(model)]; twice {
			return nil, fmt.Errorf("model %q: it is listed twice; keep one", model)
		}
		prices[priceKey(model)], err = parsePrice(raw[model])
		if err != nil {
			return nil, fmt.Errorf("model %q: %w", model, err)
		}
	}
	return prices, nil
}

func parsePrice(raw json.RawMessage) (parsed userPrice, _ error) {
	listed, err := jsonx.Strict[listedPrice](raw)
	if err != nil {
		return parsed, err
	}
	if source, err := url.Parse(listed.Source); err == nil && strings.HasSuffix(source.Path, "/models") {
		parsed.fetchedFrom = source.Host
	}
	for _, tier := range listed.Tiers {
		rates, err := tier.rates()
		if tier.Above <= 0 {
			err = errors.New(`it needs "above_tokens", the size of prompt above which it holds`)
		}
		if err != nil {
			return parsed, fmt.Errorf("a tier: %w", err)
		}
		parsed.Tiers = append(parsed.Tiers, price.Tier{Above: tier.Above, Rates: rates})
	}
	parsed.Rates, err = listed.rates()
	return parsed, err
}

func (l listedRates) rates() (price.Rates, error) {
	if l.Input == nil || l.Output == nil {
		return price.Rates{}, errors.New(`it needs both "input_per_million" and "output_per_million"`)
	}
	r := price.Usual(*l.Input, *cmp.Or(l.CachedInput, l.Input), *l.Output)
	if l.CacheWrite != nil {
		r = r.WithCacheWrite(*l.CacheWrite)
	}
	if min(r.Input, r.CachedInput, r.CacheWrite, r.Output) < 0 {
		return r, errors.New("a price must not be negative")
	}
	return r, nil
}

func priceKey(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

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
	source.RawQuery = ""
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
