package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/jsonx"
)

// DefaultBackend names the backend that the DELEGATE_ variables describe.
const DefaultBackend = "default"

// ErrNoBackend is matched when nothing at all is configured.
var ErrNoBackend = errors.New("no model is configured")

var reservedBackends = []string{"codex", "claude_code", "remote_a2a"}

// Backend is a named endpoint, with its key and price looked up.
type Backend struct {
	agent.Backend
	Name string
	// MaxConcurrency is 0 if the backend has no bound of its own.
	MaxConcurrency int
}

// entry is a backend as models.json has it.
type entry struct {
	BaseURL        string                     `json:"base_url"`
	Model          string                     `json:"model"`
	APIKeyEnv      string                     `json:"api_key_env"`
	APIKey         string                     `json:"api_key"`
	Models         []string                   `json:"models"`
	ContextTokens  jsonx.Int                  `json:"context_tokens"`
	MaxConcurrency jsonx.Int                  `json:"max_concurrency"`
	API            string                     `json:"api"`
	Headers        map[string]string          `json:"headers"`
	ExtraBody      map[string]json.RawMessage `json:"extra_body"`
}

// Backend returns the named backend, or the default one for "". A model replaces the backend's own.
func (c *Config) Backend(name, model string) (Backend, error) {
	entries, err := c.entries()
	if err != nil {
		return Backend{}, err
	}
	names := slices.Sorted(maps.Keys(entries))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	e, found := entries[cmp.Or(name, DefaultBackend)]
	switch {
	case slices.Contains(reservedBackends, name):
		return Backend{}, fmt.Errorf("backend %q is not supported yet; name one in %s", name, c.path("models.json"))
	case len(names) == 0 && name == "":
		return Backend{}, fmt.Errorf("%w; set DELEGATE_BASE_URL and DELEGATE_MODEL in %s, or add a backend to %s", ErrNoBackend, c.path(".env"), c.path("models.json"))
	case !found && name == "":
		return Backend{}, fmt.Errorf("there is no default backend; name one of %s, or set DELEGATE_BASE_URL and DELEGATE_MODEL", strings.Join(names, ", "))
	case !found:
		return Backend{}, fmt.Errorf("unknown backend %q; add it to %s, which has: %s", name, c.path("models.json"), cmp.Or(strings.Join(names, ", "), "none"))
	}
	b := Backend{Name: cmp.Or(name, DefaultBackend), MaxConcurrency: int(e.MaxConcurrency), Backend: agent.Backend{
		BaseURL: e.BaseURL, Model: cmp.Or(strings.TrimSpace(model), e.Model), APIKey: cmp.Or(e.APIKey, c.Getenv(e.APIKeyEnv)), Headers: e.Headers, ExtraBody: e.ExtraBody,
	}}
	switch {
	case b.Model == "":
		return Backend{}, fmt.Errorf("backend %q has no model; name one in the call, or set its \"model\" (DELEGATE_MODEL for the default)", b.Name)
	case e.Models != nil && !slices.ContainsFunc(e.Models, func(glob string) bool { return matchModel(glob, b.Model) }):
		return Backend{}, fmt.Errorf("backend %q does not allow model %q; its \"models\" are: %s", b.Name, b.Model, strings.Join(e.Models, ", "))
	case e.APIKeyEnv != "" && b.APIKey == "":
		return Backend{}, fmt.Errorf("backend %q needs its key in %s; set that in %s", b.Name, e.APIKeyEnv, c.path(".env"))
	case strings.ContainsFunc(b.APIKey, func(r rune) bool { return r <= ' ' || r > '~' }):
		return Backend{}, fmt.Errorf("the key of backend %q holds a space or a character such as a curly quote; paste it again", b.Name)
	}
	b.Price, err = c.price(b.Model)
	return b, err
}

// BackendNames lists the configured backends.
func (c *Config) BackendNames() ([]string, error) {
	entries, err := c.entries()
	return slices.Sorted(maps.Keys(entries)), err
}

// Models lists each backend's model and globs, as "backend/model".
func (c *Config) Models() (models []string, _ error) {
	entries, err := c.entries()
	for name, e := range entries {
		for _, model := range append(e.Models, e.Model) {
			if model != "" {
				models = append(models, name+"/"+model)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(models))), err
}

func (c *Config) entries() (map[string]entry, error) {
	entries, err := parseFile(c.path("models.json"), parseModels)
	base := c.Getenv("DELEGATE_BASE_URL")
	if err != nil || base == "" {
		return entries, err
	}
	if err := checkURL(base); err != nil {
		return nil, fmt.Errorf("DELEGATE_BASE_URL %w", err)
	}
	all := map[string]entry{}
	maps.Copy(all, entries)
	all[DefaultBackend] = entry{BaseURL: base, Model: c.Getenv("DELEGATE_MODEL"), APIKey: c.Getenv("DELEGATE_API_KEY")}
	return all, nil
}

func parseModels(content string) (map[string]entry, error) {
	raw, err := jsonx.Strict[map[string]json.RawMessage]([]byte(content))
	if err != nil {
		return nil, err
	}
	entries := map[string]entry{}
	for _, name := range slices.Sorted(maps.Keys(raw)) {
		e, err := jsonx.Strict[entry](raw[name])
		for _, field := range []*string{&e.BaseURL, &e.Model, &e.APIKeyEnv, &e.APIKey, &e.API} {
			*field = strings.TrimSpace(*field)
		}
		if err = cmp.Or(err, e.check(name)); err != nil {
			return nil, fmt.Errorf("backend %q: %w", name, err)
		}
		entries[name] = e
	}
	return entries, nil
}

func (e entry) check(name string) error {
	if err := checkURL(e.BaseURL); err != nil {
		return fmt.Errorf(`"base_url" %w`, err)
	}
	for header, value := range e.Headers {
		if !httpguts.ValidHeaderFieldName(header) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %q is not valid in HTTP; remove any space from its name and any line break from its value", header)
		}
	}
	for _, key := range []string{"model", "messages", "tools", "stream"} {
		if _, set := e.ExtraBody[key]; set {
			return fmt.Errorf(`"extra_body" cannot have %q, which Paddock sets itself; remove it`, key)
		}
	}
	switch {
	case slices.Contains(reservedBackends, name), name == "", name != strings.TrimSpace(name):
		return errors.New("that name is reserved, empty or has a space around it; choose another")
	case e.APIKey != "" && e.APIKeyEnv != "":
		return errors.New(`it has both "api_key" and "api_key_env"; keep one`)
	case e.APIKeyEnv != "" && !variableName.MatchString(e.APIKeyEnv):
		return errors.New(`"api_key_env" must be the name of a variable; a key itself goes in "api_key"`)
	case e.MaxConcurrency < 0:
		return errors.New(`"max_concurrency" must not be negative`)
	case e.ContextTokens != 0:
		return errors.New(`"context_tokens" is not supported yet; remove it`)
	case e.API != "" && !strings.EqualFold(e.API, "chat"):
		return fmt.Errorf(`"api": %q is not supported yet; use "chat"`, e.API)
	}
	return nil
}

func checkURL(address string) error {
	parsed, err := url.Parse(address)
	switch {
	case err != nil, parsed.Host == "", parsed.Scheme != "http" && parsed.Scheme != "https":
		return errors.New("must be an http or https address, such as http://localhost:11434/v1")
	case parsed.RawQuery != "" || parsed.Fragment != "" || strings.HasSuffix(strings.TrimRight(parsed.Path, "/"), "/chat/completions"):
		return errors.New("must end before /chat/completions, and have no query")
	}
	return nil
}

// matchModel matches a glob in which * also stands for a slash, since model names hold them.
func matchModel(glob, model string) bool {
	pattern := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.TrimSpace(glob)))
	return regexp.MustCompile("^" + pattern + "$").MatchString(model)
}
