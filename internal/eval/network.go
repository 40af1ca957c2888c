package eval

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock/paddock/policy"
)

// network is what a task asks for, at one of its phases.
type network struct {
	NetworkMode  string   `toml:"network_mode"`
	AllowedHosts []string `toml:"allowed_hosts"`
}

func (n network) check() error {
	if !slices.Contains([]string{"", "public", "allowlist", "no-network"}, n.NetworkMode) {
		return fmt.Errorf(`network_mode is %q; use "no-network", "allowlist" or "public"`, n.NetworkMode)
	}
	return nil
}

// during returns the network of a phase, which is the environment's unless it has its own.
func (e environment) during(p phase) network {
	switch {
	case p.NetworkMode != "":
		return p.network
	case e.NetworkMode == "" && e.AllowInternet != nil && !*e.AllowInternet:
		return network{NetworkMode: "no-network"}
	}
	return network{cmp.Or(e.NetworkMode, "public"), e.AllowedHosts}
}

func (n network) asks(host string) bool {
	address, _ := netip.ParseAddr(host)
	return n.NetworkMode == "public" || n.NetworkMode == "allowlist" && slices.ContainsFunc(n.AllowedHosts, func(entry string) bool {
		prefix, err := netip.ParsePrefix(entry)
		return err == nil && prefix.Contains(address) || policy.Policy{Allow: []string{entry}}.Allows(host, 443)
	})
}

// permits says whether the user lets tasks reach a host. An address or localhost must be named: the proxy takes that as leave to go inwards.
func (o *Options) permits(host string, port int) bool {
	_, notAddress := netip.ParseAddr(host)
	isName := notAddress != nil && !strings.EqualFold(strings.TrimSuffix(host, "."), "localhost")
	return policy.Policy{Allow: o.AllowHosts}.Allows(host, port) || o.AllowPublic && isName && policy.Policy{Allow: []string{host}}.Allows(host, port)
}
