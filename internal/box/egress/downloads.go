package egress

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock/paddock/internal/box/download"
)

// downloadsFor returns the route that judges a destination in the proxy's place, or nil.
// A service, or a host that the policy lists, is reached as ever.
func (p *Proxy) downloadsFor(host string, port int, address string) *download.Route {
	if p.Downloads == nil {
		return nil
	}
	route := p.Downloads()
	if route == nil || p.Allows(host, port) || p.Service != nil && p.Service(host, port) != nil || !route.MayServe(address) {
		return nil
	}
	return route
}

// answerTunnel lets a route answer what comes through a tunnel.
func answerTunnel(ctx context.Context, w http.ResponseWriter, route *download.Route, address string) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		cannotReach(w, address, err)
		return
	}
	_, _ = io.WriteString(conn, tunnelOpened) // the first read fails too
	route.Answer(ctx, conn, io.LimitReader(buffered, int64(buffered.Reader.Buffered())), address)
}

const (
	// keptConnections is about as many as a package manager opens to one registry.
	keptConnections = 64
	answerTimeout   = 2 * time.Minute
)

// ToRegistries returns a download route's way to the outside. It trusts some authorities, as PEM, besides the system's.
func (p *Proxy) ToRegistries(authorities string) func(context.Context, *url.URL, bool) (http.RoundTripper, error) {
	return func(ctx context.Context, to *url.URL, inner bool) (http.RoundTripper, error) {
		port, err := strconv.Atoi(to.Port())
		if err != nil {
			port, err = strconv.Atoi(defaultPort(to.Scheme))
		}
		if err != nil {
			return nil, download.Refusal("a registry sent on to an address that is neither HTTP nor HTTPS")
		}
		r, err := p.locate(ctx, to.Scheme, to.Hostname(), port, func(netip.Addr) bool { return inner })
		if found, isInner := errors.AsType[innerAddress](err); isInner {
			return nil, download.Refusal(fmt.Sprintf("%s is at %s, which is not a public address; "+
				"if it has your packages, add its address to network.registries", entry(to.Hostname(), port), found.Addr))
		}
		if err != nil {
			return nil, err
		}
		roots, err := x509.SystemCertPool()
		if err != nil {
			roots = x509.NewCertPool()
		}
		roots.AppendCertsFromPEM([]byte(authorities))
		transport := p.transport(r)
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
		transport.TLSHandshakeTimeout = dialTimeout
		transport.ResponseHeaderTimeout = answerTimeout
		transport.DisableKeepAlives = false
		transport.MaxIdleConnsPerHost = keptConnections
		transport.IdleConnTimeout = time.Minute
		return transport, nil
	}
}
