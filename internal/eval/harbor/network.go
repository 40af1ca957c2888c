package harbor

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/eval/task"
)

// The values of network_mode.
const (
	publicNetwork = "public"
	listedHosts   = "allowlist"
	noNetwork     = "no-network"
)

// network is what a task asks for, at one of its phases.
type network struct {
	NetworkMode  string   `toml:"network_mode"`
	AllowedHosts []string `toml:"allowed_hosts"`
}

func (n network) check() error {
	if !slices.Contains([]string{"", publicNetwork, listedHosts, noNetwork}, n.NetworkMode) {
		return fmt.Errorf(`network_mode is %q; use "no-network", "allowlist" or "public"`, n.NetworkMode)
	}
	return nil
}

// during returns the network of a phase, which is the environment's unless it has its own.
func (e environment) during(p phase) network {
	switch {
	case p.NetworkMode != "":
		return p.network
	case e.NetworkMode != "":
		return e.network
	case e.AllowInternet != nil && !*e.AllowInternet:
		return network{NetworkMode: noNetwork}
	}
	return network{NetworkMode: publicNetwork, AllowedHosts: e.AllowedHosts}
}

// asks reports whether the task wants to reach a host.
func (n network) asks(host string) bool {
	if n.NetworkMode != listedHosts {
		return n.NetworkMode == publicNetwork
	}
	address, _ := netip.ParseAddr(host) // a name is in no range
	for _, entry := range n.AllowedHosts {
		if prefix, err := netip.ParsePrefix(entry); err == nil && prefix.Contains(address) {
			return true
		}
		if task.Allows([]string{entry}, host, 443) {
			return true
		}
	}
	return false
}

// A phaseNetwork is the network of a trial's current phase. The proxy asks it from any goroutine.
type phaseNetwork struct {
	mu      sync.Mutex
	current network
	// denied is a host that the task may use in this phase, and that the user has not allowed.
	denied string
}

// enter starts a phase, and returns the host that the last one was denied.
func (p *phaseNetwork) enter(n network) (denied string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	denied = p.denied
	p.denied = ""
	p.current = n
	return denied
}

func (p *phaseNetwork) asks(host string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.current.asks(host)
}

// noteRefusal is told each of the proxy's decisions. An empty refusal means that the request went through.
func (p *phaseNetwork) noteRefusal(address, refusal string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	host, _, _ := strings.Cut(address, ":")
	if refusal != "" && p.current.asks(host) {
		p.denied = address
	}
}
