// Package egress is a sandbox's only way out: an HTTP proxy on the host that admits what the policy lists.
package egress

import (
	"context"
	"errors"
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

	"github.com/paddock/paddock/internal/box/download"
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
	// Service, if set, returns the way to the service at a host and port, or nil. A request to one does not leave the engine.
	Service func(host string, port int) Dialer
	// Ports, if set, returns those on which a service listens now.
	Ports func(ctx context.Context, host string) []int
	// Downloads, if set, returns the route to package registries while that is open, and else nil.
	Downloads func() *download.Route
	// Decided is told of every other request: its host and port, and why it was refused, or "".
	Decided func(address, refusal string)

	Resolve func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial    func(ctx context.Context, network, address string) (net.Conn, error)
	// Upstream returns the user's own proxy for a URL, or nil.
	Upstream func(*url.URL) (*url.URL, error)
}

// A Dialer connects to one destination.
type Dialer func(context.Context) (net.Conn, error)

// New returns a proxy on the host's resolver, network and proxy settings.
func New(p policy.Policy, decided func(address, refusal string)) *Proxy {
	return &Proxy{
		Allows:  p.Allows,
		Remedy:  "add %q to network.allow in " + policy.FileName,
		Decided: decided,
		Resolve: func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		},
		Dial:     (&net.Dialer{Timeout: dialTimeout}).DialContext,
		Upstream: httpproxy.FromEnvironment().ProxyFunc(),
	}
}

// ToServices returns a proxy that leads to services, and nowhere else.
func ToServices(find func(host string, port int) Dialer) *Proxy {
	return &Proxy{
		Allows:  func(string, int) bool { return false },
		Remedy:  "a service cannot reach %q",
		Service: find,
		Decided: func(string, string) {},
	}
}

// A route is a destination that has been admitted.
type route struct {
	// checked holds the addresses that may be dialled. A second look-up could give others.
	checked  []netip.AddrPort
	upstream *url.URL
	// service, if set, takes the place of both.
	service Dialer
}

// A refusal is the policy's answer, as against a failure of the network.
type refusal string

func (r refusal) Error() string { return string(r) }

// decide finds the way to a service, or else admits or refuses a destination, and tells Decided.
func (p *Proxy) decide(ctx context.Context, scheme, host string, port int) (route, error) {
	if p.Service != nil {
		if dial := p.Service(host, port); dial != nil {
			return route{service: dial}, nil
		}
	}
	r, err := p.admit(ctx, scheme, host, port)
	refused, _ := errors.AsType[refusal](err)
	p.Decided(entry(host, port), string(refused))
	return r, err
}

// admit decides on a destination. It looks a name up only once that is listed: a query can carry data too.
func (p *Proxy) admit(ctx context.Context, scheme, host string, port int) (route, error) {
	if !p.Allows(host, port) {
		listed := entry(host, port)
		return route{}, refusal(fmt.Sprintf("the policy does not allow %s; "+p.Remedy, listed, listed))
	}
	r, err := p.locate(ctx, scheme, host, port, func(address netip.Addr) bool { return p.mayLeadTo(host, address, port) })
	if found, isInner := errors.AsType[innerAddress](err); isInner {
		return route{}, refusal(fmt.Sprintf("%s is at %s, which is not a public address; to reach it, also "+p.Remedy,
			host, found.Addr, entry(found.String(), port)))
	}
	return r, err
}

// An innerAddress is one that is not public, and that a host must not lead to.
type innerAddress struct{ netip.Addr }

func (a innerAddress) Error() string { return a.String() + " is not a public address" }

// locate looks a host up. It fails at an address that is neither public nor allowed.
func (p *Proxy) locate(ctx context.Context, scheme, host string, port int, isAllowed func(netip.Addr) bool) (route, error) {
	upstream, err := p.Upstream(&url.URL{Scheme: scheme, Host: net.JoinHostPort(host, strconv.Itoa(port))})
	if err != nil {
		return route{}, err
	}
	addresses, err := p.addressesOf(ctx, host)
	// Behind some proxies only the proxy can resolve outside names.
	if err != nil && upstream == nil {
		return route{}, err
	}
	r := route{upstream: upstream}
	for _, address := range addresses {
		address = address.Unmap()
		if !public(address) && !isAllowed(address) {
			return route{}, innerAddress{address}
		}
		r.checked = append(r.checked, netip.AddrPortFrom(address, uint16(port)))
	}
	return r, nil
}

func (p *Proxy) addressesOf(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	return p.Resolve(ctx, host)
}

// mayLeadTo reports whether a listed host may be reached at an address that is not public. That must be listed itself,
// unless it is the loopback and the host is localhost.
func (p *Proxy) mayLeadTo(host string, address netip.Addr, port int) bool {
	if p.Allows(address.String(), port) {
		return true
	}
	return address.IsLoopback() && strings.EqualFold(host, "localhost")
}

// entry returns a destination as network.allow would list it.
func entry(host string, port int) string {
	host = text.Line(host, 253)
	if port == 80 || port == 443 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(port))
}

// reserved holds what netip counts as global and not private, but which leads inwards or nowhere.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("168.63.129.16/32"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("::ffff:0:0:0/96"),
	netip.MustParsePrefix("64:ff9b:1::/48"),
	netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"),
	netip.MustParsePrefix("fec0::/10"),
}

var nat64 = netip.MustParsePrefix("64:ff9b::/96")

func public(address netip.Addr) bool {
	if nat64.Contains(address) {
		return public(netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() && address.Zone() == "" &&
		!slices.ContainsFunc(reserved, func(prefix netip.Prefix) bool { return prefix.Contains(address) })
}

func (p *Proxy) dialChecked(ctx context.Context, r route) (conn net.Conn, err error) {
	if r.service != nil {
		return r.service(ctx)
	}
	err = refusal("the name has no address")
	for _, address := range r.checked {
		conn, err = p.Dial(ctx, "tcp", address.String())
		if err == nil {
			break
		}
	}
	return conn, err
}
