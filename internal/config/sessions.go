package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// Sessions is the [sessions] table of config.toml, with its fallbacks and defaults filled in.
type Sessions struct {
	// Model is the default of the sessions toolset: a model, or "backend/model".
	Model string
	// History is how many finished sessions are kept.
	History int
	// LogRows is how many of the latest delegations keep their rows. Zero is all.
	LogRows int
	// TraceArgs and TraceResult are the bytes of a tool call that a snapshot shows.
	TraceArgs, TraceResult int
	QuestionTimeout        time.Duration
	// StatuslineWrap is a command whose output goes before the status line's.
	StatuslineWrap string
}

type sessionSettings struct {
	Model           string
	History         *int
	LogRows         uint32 `toml:"log_rows"`
	TraceArgs       *int   `toml:"trace_args"`
	TraceResult     *int   `toml:"trace_result"`
	QuestionTimeout string `toml:"question_timeout"`
	StatuslineWrap  string `toml:"statusline_wrap"`
}

func (c *Config) loadSessions() (err error) {
	given := c.settings.Sessions
	count := func(key string, value *int, fallback int) int {
		name := "sessions." + key
		if variable := "PI_DELEGATE_" + strings.ToUpper(key); value == nil && c.Getenv(variable) != "" {
			parsed, parseErr := strconv.Atoi(c.Getenv(variable))
			if name, value = variable, &parsed; parseErr != nil {
				parsed = -1
			}
		}
		if value != nil && *value < 0 {
			err = errors.Join(err, fmt.Errorf("%s must be a whole number from 0", name))
		}
		return *cmp.Or(value, &fallback)
	}
	timeout, timeErr := time.ParseDuration(cmp.Or(strings.TrimSpace(given.QuestionTimeout), "10m"))
	if timeErr != nil || timeout <= 0 {
		err = fmt.Errorf(`%s: sessions.question_timeout must be a time such as "10m"`, c.path("config.toml"))
	}
	c.Sessions = Sessions{
		Model:   cmp.Or(strings.TrimSpace(given.Model), c.Getenv("PI_DELEGATE_MODEL")),
		History: count("history", given.History, 50), TraceArgs: count("trace_args", given.TraceArgs, 400), TraceResult: count("trace_result", given.TraceResult, 600),
		LogRows: int(given.LogRows), QuestionTimeout: timeout, StatuslineWrap: cmp.Or(given.StatuslineWrap, c.Getenv("PI_DELEGATE_STATUSLINE_WRAP")),
	}
	return err
}

// basePolicy is the defaults with pi-delegate's variables, which [policy] overrides.
func (c *Config) basePolicy() (policy.Policy, error) {
	base := policy.Default()
	writes, err := strconv.ParseBool(cmp.Or(c.Getenv("PI_DELEGATE_ALLOW_WRITE"), "0"))
	if err != nil {
		return base, errors.New("PI_DELEGATE_ALLOW_WRITE must be 1 or 0")
	}
	if writes {
		base.MaxMode = policy.ReadWrite
		return base, nil
	}
	// As in pi-delegate, these join the tools that only read.
	if extra := strings.FieldsFunc(c.Getenv("PI_DELEGATE_ALLOW_TOOLS"), func(r rune) bool { return r == ',' || r == ' ' }); len(extra) > 0 {
		widest := base
		widest.Allow = []string{"example.com"}
		if widest, err = widest.Choose(policy.Staged, append(extra, "read", "ls", "find", "grep", "ask_caller")); err != nil {
			return base, fmt.Errorf("PI_DELEGATE_ALLOW_TOOLS: %w", err)
		}
		base.Tools = widest.Tools
	}
	return base, nil
}

// MCPServer is a server under [mcp_servers].
type MCPServer struct {
	Command      string
	Args         []string
	URL          string
	Env, Headers map[string]string
	// Tools names those of its tools that a delegate may call.
	Tools []string
}

var toolName = text.Pattern(`^[A-Za-z0-9_-]{1,64}$`)

func checkServers(servers map[string]MCPServer) error {
	for _, name := range slices.Sorted(maps.Keys(servers)) {
		switch server := servers[name]; {
		case (server.Command == "") == (server.URL == ""):
			return fmt.Errorf("[mcp_servers.%s] needs either command or url", name)
		case len(server.Tools) == 0:
			return fmt.Errorf("[mcp_servers.%s] needs tools, the names of those that a delegate may call", name)
		case slices.ContainsFunc(server.Tools, func(tool string) bool { return !toolName().MatchString(name + "__" + tool) }):
			return fmt.Errorf("[mcp_servers.%s]: with each of its tools, the name must be at most 62 letters, digits, - and _", name)
		}
	}
	return nil
}

// MCPServers returns the servers whose tools a call can ask for.
func (c *Config) MCPServers() map[string]MCPServer { return c.settings.MCPServers }
