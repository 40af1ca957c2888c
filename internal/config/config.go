// Package config reads the user's own settings. They come from the configuration directory and the
// environment alone: a cloned repository must not choose the endpoint.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/project/fsinfo"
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
