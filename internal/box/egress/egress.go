// Package egress is a sandbox's only way out: an HTTP proxy on the host that admits what the policy lists.
package egress

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

const dialTimeout = 15 * time.Second

// Proxy judges and carries one sandbox's connections.
type Proxy struct {
	// Allows judges a host name or an address. Remedy says how the user can allow one, which it names by %q.
	Allows func(host string, port int) bool
	Remedy string
	// Local, if set, answers what is sent to the proxy's own address.
	Local http.Handler
	// Decided is told of every request: its host and port, and why it was refused, or "".
	Decided func(address, refusal string)

	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Upstream returns the user's own proxy for a URL, or nil.
	Upstream func(*url.URL) (*url.URL, error)
}

// New returns a proxy on the host's resolver, network and proxy settings.
func New(p policy.Policy, decided func(address, refusal string)) *Proxy {
	return &Proxy{
		Allows: p.Allows, Remedy: "add %q to network.allow in " + policy.FileName, Decided: decided,
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		Upstream: httpproxy.FromEnvironment().ProxyFunc(),
	}
}

// A route is a destination that has been admitted.
type route struct {
	// checked holds the addresses that may be dialled. A second look-up could give others.
	checked  []netip.AddrPort
	upstream *url.URL
}

type refusal string

func (r refusal) Error() string { return string(r) }

// admit decides on a destination. It looks a name up only once that is listed: a query can carry data too.
func (p *Proxy) admit(ctx context.Context, scheme, host string, port int) (route, error) {
	if !p.Allows(host, port) {
		return route{}, refusal(fmt.Sprintf("the policy does not allow %s; "+p.Remedy, entry(host, port), entry(host, port)))
	}
	var (
		r   route
		err error
	)
	if r.upstream, err = p.Upstream(&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(port))}); err != nil {
		return r, err
	}
	literal, err := netip.ParseAddr(host)
	addresses := []netip.Addr{literal}
	if err != nil {
		// Behind some proxies only the proxy can resolve outside names.
		if addresses, err = p.Resolve(ctx, host); err != nil && r.upstream == nil {
			return r, err
		}
	}
	for _, address := range addresses {
		address = address.Unmap()
		if !public(address) && !p.Allows(address.String(), port) && (!address.IsLoopback() || !strings.EqualFold(host, "localhost")) {
			return r, refusal(fmt.Sprintf("%s is at %s, which is not a public address; to reach it, also "+p.Remedy, host, address, entry(address.String(), port)))
		}
		r.checked = append(r.checked, netip.AddrPortFrom(address, uint16(port)))
	}
	return r, nil
}

// entry returns a destination as network.allow would list it.
func entry(host string, port int) string {
	if host = text.Line(host, 253); port == 80 || port == 443 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// reserved holds what netip counts as global and not private, but which leads inwards or nowhere.
var reserved = func() (prefixes []netip.Prefix) {
	for prefix := range strings.FieldsSeq("0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 ::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 2001::/32 2002::/16 fec0::/10") {
		prefixes = append(prefixes, netip.MustParsePrefix(prefix))
	}
	return prefixes
}()

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func public(address netip.Addr) bool {
	if nat64.Contains(address) {
		return public(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && address.Zone() == "" &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func (p *Proxy) dialChecked(ctx context.Context, r route) (conn net.Conn, err error) {
	err = refusal("the name has no address")
	for _, address := range r.checked {
		if conn, err = p.Dial(ctx, "tcp", address.String()); err == nil {
			break
		}
	}
	return conn, err
}
