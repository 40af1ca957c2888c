package config

import (
	"slices"
	"strings"
)

// Choice is a backend and a model, as a caller names them. An empty one is the default.
type Choice struct{ Backend, Model string }

// ParseModel reads a model's name, which may be "backend/model". Since the names of models hold slashes too,
// the first part counts as a backend only if there is one of that name.
func (c *Config) ParseModel(name string) (Choice, error) {
	backends, err := c.BackendNames()
	backend, model, found := strings.Cut(name, "/")
	if found && slices.Contains(backends, backend) {
		return Choice{Backend: backend, Model: model}, err
	}
	return Choice{Model: name}, err
}

// ParseBackend reads a backend's name, which may be "backend/model", unless a backend has that whole name.
func (c *Config) ParseBackend(name string) (Choice, error) {
	backends, err := c.BackendNames()
	backend, model, found := strings.Cut(name, "/")
	if found && !slices.Contains(backends, name) {
		return Choice{Backend: backend, Model: model}, err
	}
	return Choice{Backend: name}, err
}
