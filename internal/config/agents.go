package config

import (
	"errors"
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

// The names that stand for those where a backend is named. No backend in models.json can have one.
const (
	ClaudeBackend = "claude_code"
	CodexBackend  = "codex"
	A2ABackend    = "remote_a2a"
)

// AgentBackends maps them to their delegates.
var AgentBackends = map[string]string{ClaudeBackend: Claude, CodexBackend: Codex, A2ABackend: A2A}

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

// checkAgents tidies each table in place, and refuses the first that is wrong.
func (c *Config) checkAgents(agents map[string]Agent) error {
	for _, name := range slices.Sorted(maps.Keys(agents)) {
		a := agents[name]
		trimAll(&a.BaseURL, &a.APIKeyEnv, &a.Model, &a.Version, &a.Package)
		a.Package = c.expandHome(a.Package)
		agents[name] = a
		if err := a.check(name); err != nil {
			return fmt.Errorf("[agents.%s]: %w", name, err)
		}
	}
	return nil
}

func (a Agent) check(name string) error {
	isCLI := name == Claude || name == Codex
	hasCLIKeys := a.Model != "" || a.Version != "" || a.Package != "" || a.Models != nil
	switch {
	case !isCLI && name != A2A:
		return fmt.Errorf("there is no such agent; use %s, %s or %s", Claude, Codex, A2A)
	case isCLI && a.Allow != nil, !isCLI && hasCLIKeys:
		return fmt.Errorf("allow is for a2a, and model, models, version and package for %s and %s", Claude, Codex)
	case a.APIKeyEnv != "" && !variableName.MatchString(a.APIKeyEnv):
		return errors.New("api_key_env must be the name of a variable; the key itself can go in .env")
	case a.Version != "" && !exactVersion.MatchString(a.Version):
		return fmt.Errorf(`version is %q; give an exact one, such as "1.2.3"`, a.Version)
	case a.Package != "" && !filepath.IsAbs(a.Package):
		return fmt.Errorf("package is %q; give an absolute path, or one that starts with ~/", a.Package)
	}
	addresses := slices.Clone(a.Allow)
	if a.BaseURL != "" {
		addresses = append(addresses, a.BaseURL)
	}
	for _, address := range slices.Backward(addresses) {
		if err := checkURL(address); err != nil {
			return fmt.Errorf("%q %w", address, err)
		}
		if strings.Contains(address, "?") {
			return errors.New("an agent's address can have no query; remove the ? and all after it")
		}
	}
	return nil
}

// Agent returns a delegate's table, which may be empty.
func (c *Config) Agent(name string) Agent { return c.settings.Agents[name] }

// AgentKey returns a delegate's credential. Only the user's own table can name one.
func (c *Config) AgentKey(name string) (string, error) {
	variable := c.Agent(name).APIKeyEnv
	if variable == "" && name != A2A {
		return "", fmt.Errorf("it has no credential; set api_key_env under [agents.%s] in %s, and that variable in %s",
			name, c.path("config.toml"), c.path(".env"))
	}
	return c.key("[agents."+name+"]", "", variable)
}

// AllowsModel reports whether a model is the agent's own, or matches its globs or else the given one.
func (a Agent) AllowsModel(model, fallback string) bool {
	if a.Model != "" && model == a.Model {
		return true
	}
	if a.Models == nil {
		return matchModel(fallback, model)
	}
	return matchAny(a.Models, model)
}
