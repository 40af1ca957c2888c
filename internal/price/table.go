package price

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/text"
)

// tableJSON is written by scripts/update-prices, from genai-prices. Its licence is beside it.
//
//go:embed table.json
var tableJSON []byte

// A provider is a service with prices of its own.
type provider struct {
	ID string
	// URL is a regular expression for the start of its addresses.
	URL string
	// Resells names the providers whose prices hold for the models that it does not list.
	Resells []string
	// Models is read only when one of them is looked up.
	Models json.RawMessage
}

// A listing is one model of a provider.
type listing struct {
	Match rule
	Price Price
}

// A rule says which names a model has. One of its fields is set.
type rule struct {
	Equals, Contains, Regex string
	StartsWith              string `json:"starts_with"`
	EndsWith                string `json:"ends_with"`
	Or, And                 []rule
	Not                     *rule
}

func (r rule) matches(name string) bool {
	switch {
	case r.Or != nil:
		return slices.ContainsFunc(r.Or, func(part rule) bool { return part.matches(name) })
	case r.And != nil:
		return !slices.ContainsFunc(r.And, func(part rule) bool { return !part.matches(name) })
	case r.Not != nil:
		return !r.Not.matches(name)
	case r.Regex != "":
		return matchesRegex(r.Regex, name)
	case r.Contains != "":
		return strings.Contains(name, r.Contains)
	case r.StartsWith != "":
		return strings.HasPrefix(name, r.StartsWith)
	case r.EndsWith != "":
		return strings.HasSuffix(name, r.EndsWith)
	}
	return name == r.Equals
}

// matchesRegex takes an expression that does not compile for no match. A test finds those.
func matchesRegex(expression, s string) bool {
	matches, _ := regexp.MatchString(expression, s)
	return matches
}

var providers = sync.OnceValue(func() []provider {
	var table struct{ Providers []provider }
	_ = json.Unmarshal(tableJSON, &table) // a test reads all of it
	return table.Providers
})

// listings holds the models of each provider that has been read.
var listings sync.Map

func (p provider) listings() []listing {
	known, found := listings.Load(p.ID)
	if !found {
		var all []listing
		_ = json.Unmarshal(p.Models, &all) // as above
		known, _ = listings.LoadOrStore(p.ID, all)
	}
	return known.([]listing)
}

// named returns a provider with no models for an id that the table lacks.
func named(id string) provider {
	i := slices.IndexFunc(providers(), func(p provider) bool { return p.ID == id })
	if i < 0 {
		return provider{}
	}
	return providers()[i]
}

// CheckProvider refuses an id that the table does not have.
func CheckProvider(id string) error {
	var ids []string
	for _, p := range providers() {
		ids = append(ids, p.ID)
	}
	if slices.Contains(ids, id) {
		return nil
	}
	return fmt.Errorf("no prices are known for the provider %.40q; the nearest is %q", id, text.Nearest(id, ids))
}

// ProviderAt returns the id of the provider that has an address, or "".
func ProviderAt(address string) string {
	if !strings.HasPrefix(address, "https://") {
		return ""
	}
	for _, p := range providers() {
		if matchesRegex("^(?:"+p.URL+")", strings.ToLower(address)) {
			return p.ID
		}
	}
	return ""
}

// makers holds the models that cannot be run on one's own machine, so that an unknown endpoint can only pass them on.
var makers = []struct {
	id    string
	names func() *regexp.Regexp
}{
	{"anthropic", text.Pattern(`^(?:~?anthropic/)?(claude-.*)`)},
	{"openai", text.Pattern(`^(?:openai/)?((?:gpt-[3-9]|o[1-9]).*)`)},
	{"google", text.Pattern(`^(?:google/|gemini/|models/)?(gemini-.*)`)},
	{"x-ai", text.Pattern(`^(?:x-?ai/)?(grok-.*)`)},
	{"deepseek", text.Pattern(`^(deepseek-(?:flash|v4-pro|chat|reasoner))$`)},
}

// Find returns what a provider takes for a model, or nil. With no provider, it knows only the models that one maker serves.
func Find(providerID, model string) *Price {
	model = strings.ToLower(strings.TrimSpace(model))
	if providerID != "" {
		return findAt(providerID, model)
	}
	for _, maker := range makers {
		if own := maker.names().FindStringSubmatch(model); own != nil {
			return findAt(maker.id, own[1])
		}
	}
	return nil
}

var compactDate = text.Pattern(`-(20\d\d)(\d\d)(\d\d)\b`)

func findAt(id, model string) *Price {
	model = strings.TrimPrefix(model, "models/") // as Google's list has them
	for _, name := range []string{model, compactDate().ReplaceAllString(model, "-$1-$2-$3")} {
		for _, id := range append([]string{id}, named(id).Resells...) {
			listed := named(id).listings()
			if i := slices.IndexFunc(listed, func(l listing) bool { return l.Match.matches(name) }); i >= 0 {
				return new(listed[i].Price)
			}
		}
	}
	return nil
}
