// Package kinds is the table of delegates. It is the only package that names them all.
package kinds

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/a2a"
	"github.com/paddock/paddock/internal/delegate/agentcli"
	"github.com/paddock/paddock/internal/delegate/builtin"
	"github.com/paddock/paddock/internal/host"
)

// entry is one kind, under the name that a caller gives as the agent.
type entry struct {
	name string
	new  func(*host.Host) delegate.Kind
	// remote is set if it takes a delegate.Address, and its delegates are each a delegate.Receiver.
	remote bool
}

var table = []entry{
	{name: config.Builtin, new: builtin.New},
	{name: config.Claude, new: agentcli.NewClaude},
	{name: config.Codex, new: agentcli.NewCodex},
	{name: config.A2A, new: a2a.New, remote: true},
}

// ErrNotRemote refuses an address for a kind that takes none.
var ErrNotRemote = errors.New("backend_config is for remote_a2a; leave it out")

// Remote reports whether the named kind works on another machine, whose address the caller can give.
func Remote(name string) bool {
	return slices.ContainsFunc(table, func(e entry) bool { return e.name == name && e.remote })
}

// Set holds one value of each kind, by name.
type Set map[string]delegate.Kind

// New returns every kind.
func New(h *host.Host) Set {
	set := Set{}
	for _, e := range table {
		set[e.name] = e.new(h)
	}
	return set
}

// Named returns a kind, or an error that lists them.
func (s Set) Named(name string) (delegate.Kind, error) {
	if kind, known := s[name]; known {
		return kind, nil
	}
	var names []string
	for _, e := range table {
		names = append(names, e.name)
	}
	last := len(names) - 1
	return nil, fmt.Errorf("unknown agent %.40q; use %s or %s", name, strings.Join(names[:last], ", "), names[last])
}
