package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/paddock/paddock/internal/box/download"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// MaxConnections is how many are carried at once. Further ones wait. The clients of a database keep many open,
// and so do package managers.
func (p *Proxy) MaxConnections() int {
	if p.Service != nil || p.Downloads != nil {
		return 1024
	}
	return 128
}

// Serve answers on the listener until it closes, and then ends every connection.
func (p *Proxy) Serve(listener net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server := &http.Server{
		Handler:           p,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          quiet,
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	_ = server.Serve(netutil.LimitListener(listener, p.MaxConnections())) // it fails when the sandbox ends
	_ = server.Close()
}

var quiet = log.New(io.Discard, "", 0)

func (p *Proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	isTunnel := request.Method == http.MethodConnect
	forProxy := request.URL.Host == "" || request.URL.Host == wire.ProxyAddress
	if p.Local != nil && !isTunnel && forProxy {
		p.Local.ServeHTTP(w, request)
		return
	}
	if p.Ports != nil && request.Method == wire.PortsMethod {
		_, _ = w.Write(jsonx.Raw(p.Ports(request.Context(), request.URL.Hostname()))) // the guest asks again
		return
	}
	scheme := request.URL.Scheme
	if isTunnel {
		scheme = "https"
	}
	host := request.URL.Hostname()
	port, err := strconv.Atoi(cmp.Or(request.URL.Port(), defaultPort(scheme)))
	if err != nil || host == "" || scheme != "http" && scheme != "https" {
		http.Error(w, "Paddock's proxy takes only CONNECT and http:// or https:// URLs", http.StatusBadRequest)
		return
	}
	address := net.JoinHostPort(host, strconv.Itoa(port))
	if route := p.downloadsFor(host, port, address); route != nil && isTunnel {
		answerTunnel(request.Context(), w, route, address)
		return
	} else if route != nil {
		route.ServeHTTP(w, request)
		return
	}
	r, err := p.decide(request.Context(), scheme, host, port)
	if refused, ok := errors.AsType[refusal](err); ok {
		http.Error(w, "Paddock: "+string(refused), http.StatusForbidden)
		return
	}
	switch {
	case err != nil:
		cannotReach(w, address, err)
	case isTunnel:
		if err := p.tunnel(request.Context(), w, r, address); err != nil {
			cannotReach(w, address, err)
		}
	default:
		p.forward(w, request, r, address)
	}
}

// defaultPort returns "" for a scheme that the proxy does not speak.
func defaultPort(scheme string) string {
	switch scheme {
	case "http":
		return "80"
	case "https":
		return "443"
	}
	return ""
}

func (p *Proxy) forward(w http.ResponseWriter, request *http.Request, r route, address string) {
	proxy := &httputil.ReverseProxy{
		Rewrite:       func(*httputil.ProxyRequest) {},
		Transport:     p.transport(r),
		FlushInterval: -1,
		ErrorHandler:  func(w http.ResponseWriter, _ *http.Request, err error) { cannotReach(w, address, err) },
		ErrorLog:      quiet,
	}
	proxy.ServeHTTP(w, request)
}

func cannotReach(w http.ResponseWriter, address string, err error) {
	http.Error(w, fmt.Sprintf("Paddock: cannot reach %s: %s", address, download.Outward(err)), http.StatusBadGateway)
}

func (p *Proxy) transport(r route) *http.Transport {
	return &http.Transport{
		Proxy:              http.ProxyURL(r.upstream),
		DisableKeepAlives:  true,
		DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if r.upstream != nil {
				return p.Dial(ctx, network, address)
			}
			return p.dialChecked(ctx, r)
		},
	}
}
