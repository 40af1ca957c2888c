package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strconv"
	"time"

	"golang.org/x/net/netutil"

	"github.com/paddock/paddock/internal/wire"
)

const maxConnections = 128

// Serve answers on the listener until it closes, and then ends every connection.
func (p *Proxy) Serve(listener net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	server := &http.Server{
		Handler: p, BaseContext: func(net.Listener) context.Context { return ctx }, ErrorLog: quiet,
		ReadHeaderTimeout: time.Minute, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	_ = server.Serve(netutil.LimitListener(listener, maxConnections)) // it fails when the sandbox ends
	_ = server.Close()
}

var quiet = log.New(io.Discard, "", 0)

func (p *Proxy) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if p.Local != nil && request.Method != http.MethodConnect && cmp.Or(request.URL.Host, wire.ProxyAddress) == wire.ProxyAddress {
		p.Local.ServeHTTP(w, request)
		return
	}
	scheme := request.URL.Scheme
	if request.Method == http.MethodConnect {
		scheme = "https"
	}
	host := request.URL.Hostname()
	port, err := strconv.Atoi(cmp.Or(request.URL.Port(), map[string]string{"http": "80", "https": "443"}[scheme]))
	if err != nil || host == "" || scheme != "http" && scheme != "https" {
		http.Error(w, "Paddock's proxy takes only CONNECT and http:// or https:// URLs", http.StatusBadRequest)
		return
	}
	address := net.JoinHostPort(host, strconv.Itoa(port))
	r, err := p.admit(request.Context(), scheme, host, port)
	if refused, ok := errors.AsType[refusal](err); ok {
		p.Decided(entry(host, port), string(refused))
		http.Error(w, "Paddock: "+string(refused), http.StatusForbidden)
		return
	}
	p.Decided(entry(host, port), "")
	failed := func(w http.ResponseWriter, _ *http.Request, err error) {
		http.Error(w, fmt.Sprintf("Paddock: cannot reach %s: %s", address, outward(err)), http.StatusBadGateway)
	}
	if err == nil && request.Method == http.MethodConnect {
		err = p.tunnel(request.Context(), w, r, address)
	} else if err == nil {
		(&httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: p.transport(r), FlushInterval: -1, ErrorHandler: failed, ErrorLog: quiet}).ServeHTTP(w, request)
	}
	if err != nil {
		failed(w, request, err)
	}
}

// outward drops what an error says of the host's own network and proxy.
func outward(err error) string {
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return failure.Err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}

func (p *Proxy) transport(r route) *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyURL(r.upstream), DisableKeepAlives: true, DisableCompression: true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if r.upstream != nil {
				return p.Dial(ctx, network, address)
			}
			return p.dialChecked(ctx, r)
		},
	}
}

func (p *Proxy) tunnel(ctx context.Context, w http.ResponseWriter, r route, address string) (err error) {
	var outer net.Conn
	var fromOuter io.Reader
	if r.upstream != nil {
		outer, fromOuter, err = p.connectThrough(ctx, r.upstream, address)
	} else {
		outer, err = p.dialChecked(ctx, r)
		fromOuter = outer
	}
	if err != nil {
		return err
	}
	defer outer.Close()
	inner, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return err
	}
	defer inner.Close()
	defer context.AfterFunc(ctx, func() { _ = outer.Close() })()
	if _, err := io.WriteString(inner, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		// Past what is buffered, the reader is the server's, which would cancel ctx at a half-close.
		wire.Splice(inner, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), inner), outer, fromOuter)
	}
	return nil
}

func (p *Proxy) connectThrough(ctx context.Context, upstream *url.URL, address string) (net.Conn, io.Reader, error) {
	port := map[string]string{"http": "80", "https": "443"}[upstream.Scheme]
	if port == "" {
		return nil, nil, fmt.Errorf("the user's proxy speaks %s, and only http and https proxies are supported", upstream.Scheme)
	}
	conn, err := p.Dial(ctx, "tcp", net.JoinHostPort(upstream.Hostname(), cmp.Or(upstream.Port(), port)))
	if err != nil {
		return nil, nil, err
	}
	if upstream.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: upstream.Hostname()})
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user := upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	reader := bufio.NewReader(conn)
	if err = errors.Join(conn.SetDeadline(time.Now().Add(dialTimeout)), request.Write(conn)); err == nil {
		var response *http.Response
		if response, err = http.ReadResponse(reader, request); err == nil && response.StatusCode != http.StatusOK { //nolint:bodyclose // Its body is the tunnel.
			err = fmt.Errorf("the user's proxy answered %s", response.Status)
		}
	}
	if err = cmp.Or(err, conn.SetDeadline(time.Time{})); err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return conn, reader, nil
}
