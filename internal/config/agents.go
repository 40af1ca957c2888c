package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// The delegates.
const (
	Builtin = "builtin"
	Claude  = "claude"
	Codex   = "codex"
	A2A     = "a2a"
)

// AgentBackends maps the reserved backend names to their delegates.
var AgentBackends = map[string]string{"claude_code": Claude, "codex": Codex, "remote_a2a": A2A}

// Agent is a table under [agents].
type Agent struct {
	BaseURL   string `toml:"base_url"`
	APIKeyEnv string `toml:"api_key_env"`
	// These are for a CLI. Package is a file to install in place of that version from npm.
	Model, Version, Package string
	Models                  []string
	// Allow lists the URLs, beside BaseURL, under which a remote agent may be.
	Allow []string
}

var exactVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[\w.]+)?$`)

func (c *Config) checkAgents(agents map[string]Agent) error {
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		a := agents[name]
		for _, field := range []*string{&a.BaseURL, &a.APIKeyEnv, &a.Model, &a.Version, &a.Package} {
			*field = strings.TrimSpace(*field)
		}
		a.Package = c.expandHome(a.Package)
		var err error
		for i, address := range append(a.Allow, a.BaseURL) {
			if wrong := checkURL(address); wrong != nil && (address != "" || i < len(a.Allow)) {
				err = fmt.Errorf("%q %w", address, wrong)
			}
		}
		switch cli := name == Claude || name == Codex; {
		case !cli && name != A2A:
			err = fmt.Errorf("there is no such agent; use %s, %s or %s", Claude, Codex, A2A)
		case cli && a.Allow != nil, !cli && (a.Model+a.Version+a.Package != "" || a.Models != nil):
			err = fmt.Errorf("allow is for a2a, and model, models, version and package for %s and %s", Claude, Codex)
		case a.APIKeyEnv != "" && !variableName.MatchString(a.APIKeyEnv):
			err = fmt.Errorf("api_key_env must be the name of a variable; the key itself can go in .env")
		case a.Version != "" && !exactVersion.MatchString(a.Version):
			err = fmt.Errorf(`version is %q; give an exact one, such as "1.2.3"`, a.Version)
		case a.Package != "" && !filepath.IsAbs(a.Package):
			err = fmt.Errorf("package is %q; give an absolute path, or one that starts with ~/", a.Package)
		}
		if agents[name] = a; err != nil {
			return fmt.Errorf("[agents.%s]: %w", name, err)
		}
	}
	return nil
}

// Agent returns a delegate's table, which may be empty.
func (c *Config) Agent(name string) Agent { return c.settings.Agents[name] }

// AgentKey returns a delegate's credential. Only the user's own table can name one.
func (c *Config) AgentKey(name string) (string, error) {
	if c.Agent(name).APIKeyEnv == "" && name != A2A {
		return "", fmt.Errorf("it has no credential; set api_key_env under [agents.%s] in %s, and that variable in %s", name, c.path("config.toml"), c.path(".env"))
	}
	return c.key("[agents."+name+"]", "", c.Agent(name).APIKeyEnv)
}

// AllowsModel reports whether a model is the agent's own, or matches its globs or else the given one.
func (a Agent) AllowsModel(model, fallback string) bool {
	if a.Models == nil {
		a.Models = []string{fallback}
	}
	return model == cmp.Or(a.Model, "\x00") || slices.ContainsFunc(a.Models, func(glob string) bool { return matchModel(glob, model) })
}

// Prices returns a function that looks a model up, and gives nil for one without a price.
func (c *Config) Prices() (func(model string) *Price, error) {
	user, errUser := parseFile(c.path("pricing.json"), parsePrices)
	builtin, errBuiltin := parsePrices(builtinPrices)
	return func(model string) *Price { return cmp.Or(user[priceKey(model)], builtin[priceKey(model)]) }, cmp.Or(errUser, errBuiltin)
}
