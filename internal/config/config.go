// Package config reads the user's own settings. They come from the configuration directory and the
// environment alone: a cloned repository must not choose the endpoint.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/joho/godotenv"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text"
)

const (
	maxFile            = 4 << 20
	defaultConcurrency = 4
)

// Config is the user's settings at one moment. Load it for each call, so that edits need no restart.
type Config struct {
	Dir string
	// MaxConcurrency bounds the delegations that run at once.
	MaxConcurrency int
	Sessions       Sessions
	env            env.Env
	settings       settings
	dotenv         map[string]string
}

// Load reads the settings that every call needs.
func Load(e env.Env) (*Config, error) {
	dir, err := e.ConfigDir()
	if err != nil {
		return nil, err
	}
	c := &Config{Dir: dir, env: e}
	c.dotenv, err = parseFile(c.path(".env"), parseDotenv)
	if err != nil {
		return nil, err
	}
	c.settings, err = parseFile(c.path("config.toml"), c.parseSettings)
	if err != nil {
		return nil, err
	}
	limit := cmp.Or(c.Getenv("DELEGATE_MAX_CONCURRENCY"), strconv.Itoa(defaultConcurrency))
	c.MaxConcurrency, err = strconv.Atoi(limit)
	if err != nil || c.MaxConcurrency < 1 {
		return nil, fmt.Errorf("DELEGATE_MAX_CONCURRENCY is %q; give a whole number from 1", limit)
	}
	return c, c.loadSessions()
}

// Getenv returns a variable from the environment, else from .env.
func (c *Config) Getenv(name string) string {
	return cmp.Or(strings.TrimSpace(c.env.Get(name)), strings.TrimSpace(c.dotenv[name]))
}

func (c *Config) path(name string) string { return filepath.Join(c.Dir, name) }

// parseFile reads a file that the user typed. One that is missing or blank gives the zero value.
func parseFile[T any](path string, parse func(string) (T, error)) (value T, err error) {
	content, err := fsinfo.ReadText(path, maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return value, nil
	}
	if err != nil || strings.TrimSpace(content) == "" {
		return value, err
	}
	value, err = parse(content)
	if err != nil {
		return value, fmt.Errorf("%s: %w", path, err)
	}
	return value, nil
}

// parseDuration reads a duration that the user typed, or the fallback if that is blank.
func parseDuration(given, fallback string) (time.Duration, error) {
	return time.ParseDuration(cmp.Or(strings.TrimSpace(given), fallback))
}

func trimAll(fields ...*string) {
	for _, field := range fields {
		*field = strings.TrimSpace(*field)
	}
}

// dotenvSettings are the variables of Paddock's own that .env can set.
var dotenvSettings = []string{
	"DELEGATE_BASE_URL", "DELEGATE_MODEL", "DELEGATE_API_KEY", "DELEGATE_CONTEXT_TOKENS", "DELEGATE_MAX_CONCURRENCY",
	"PADDOCK_IMAGE", "PADDOCK_HTTP_TOKEN",
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

func parseDotenv(content string) (map[string]string, error) {
	// Line by line first: the library's errors name no line, and quote the rest of the file, keys included.
	setOnLine := map[string]int{}
	for i, line := range strings.Split(content, "\n") {
		parsed, err := godotenv.Unmarshal(line)
		names := slices.Collect(maps.Keys(parsed))
		if err != nil || len(names) > 1 || len(names) == 1 && !variableName.MatchString(names[0]) {
			return nil, fmt.Errorf("line %d: write NAME=value, on one line, with any quote closed", i+1)
		}
		for _, name := range names {
			if setOnLine[name] > 0 {
				return nil, fmt.Errorf("line %d: %s is already set on line %d; keep one", i+1, name, setOnLine[name])
			}
			if err := checkSetting(name); err != nil {
				return nil, fmt.Errorf("line %d: %w", i+1, err)
			}
			setOnLine[name] = i + 1
		}
	}
	return godotenv.Unmarshal(content)
}

// checkSetting refuses a name that looks like a setting but would have no effect.
func checkSetting(name string) error {
	if slices.Contains(dotenvSettings, name) {
		return nil
	}
	upper := strings.ToUpper(name)
	namesKey := strings.HasSuffix(name, "_KEY")
	switch {
	case strings.HasPrefix(upper, "DELEGATE_") && !namesKey, slices.Contains(dotenvSettings, upper):
		return fmt.Errorf("unknown setting %s; the nearest is %s", name, text.Nearest(name, dotenvSettings))
	case strings.HasPrefix(upper, "PADDOCK_"), strings.HasPrefix(upper, "DOCKER_"):
		return fmt.Errorf("%s is read only from the real environment; set it there", name)
	}
	return nil
}
