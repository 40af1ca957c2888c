// Package kinds is the table of delegates. It is the only package that names them all.
package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/a2a"
	"github.com/paddock/paddock/internal/delegate/agentcli"
	"github.com/paddock/paddock/internal/delegate/builtin"
	"github.com/paddock/paddock/internal/host"
)

// Set holds one value of each kind, by the name that a caller gives as the agent.
type Set map[string]delegate.Kind

// New returns every kind.
func New(h *host.Host) Set {
	return Set{
		config.Builtin: builtin.New(h),
		config.Claude:  agentcli.NewClaude(h),
		config.Codex:   agentcli.NewCodex(h),
		config.A2A:     a2a.New(h),
	}
}

// Named returns a kind, or an error that lists them. No name is the built-in one.
func (s Set) Named(name string) (delegate.Kind, error) {
	if kind, known := s[cmp.Or(name, config.Builtin)]; known {
		return kind, nil
	}
	return nil, fmt.Errorf("unknown agent %.40q; use one of %s", name, strings.Join(slices.Sorted(maps.Keys(s)), ", "))
}

// Properties returns those of a kind, or the zero value if there is none of that name.
func (s Set) Properties(name string) delegate.Properties {
	kind, err := s.Named(name)
	if err != nil {
		return delegate.Properties{}
	}
	return kind.Properties()
}

// ForBackend returns the name of the kind that a backend's name stands for, or "" if it is an ordinary backend.
func (s Set) ForBackend(backend string) string {
	for name, kind := range s {
		if backend != "" && kind.Properties().Backend == backend {
			return name
		}
	}
	return ""
}
