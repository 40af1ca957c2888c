package box

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

const maxLocalBody = 32 << 20

// newProxy returns one that leads to the hosts that the sandbox may reach.
func (c *connection) newProxy() *egress.Proxy {
	proxy := egress.New(c.config.Policy, c.decided)
	c.config.adaptProxy(proxy)
	return proxy
}

// decided notes that a host was reached, or why it was refused.
func (c *connection) decided(address, refusal string) {
	if c.config.Network != nil {
		c.config.Network(address, refusal)
	}
	if refusal != "" {
		c.notices.refused(refusal)
	}
}

// serveProxy answers the streams that the guest opens, until the container is gone.
func (c *connection) serveProxy(l *link.Link, prepared *downloads) {
	proxy := c.newProxy()
	if prepared != nil {
		proxy.Downloads = c.openRoute
		defer prepared.route.Close()
	}
	if c.config.Local != nil {
		proxy.Local = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { c.serveLocal(l, w, r) })
	}
	c.services.Serve(proxy)
	streams := proxy.MaxConnections()
	if c.config.Compose != nil {
		streams *= 1 + len(c.config.Compose.Services) // the host opens one for each connection from a service
	}
	proxy.Serve(l.Listener(streams))
}

// Transport makes HTTP requests as a program in the sandbox would: to its own ports, or else through its proxy.
func (s *Sandbox) Transport() *http.Transport {
	return &http.Transport{
		Proxy: func(r *http.Request) (*url.URL, error) {
			if slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0"}, r.URL.Hostname()) {
				return nil, nil
			}
			return &url.URL{Scheme: "http", Host: wire.ProxyAddress}, nil
		},
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			_, port := splitEntry(address)
			l, err := s.connect(ctx)
			if err != nil {
				return nil, err
			}
			return l.Connect(ctx, port[0])
		},
	}
}

// serveLocal passes a request on to Config.Local. It can carry what a command has read,
// so the masks must still hold once it has come whole, and its secret values are masked.
func (c *connection) serveLocal(l *link.Link, w http.ResponseWriter, r *http.Request) {
	c.serving.Lock()
	defer c.serving.Unlock()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxLocalBody))
	if err != nil {
		http.Error(w, "Paddock: "+err.Error(), http.StatusBadRequest)
		return
	}
	if !c.checkpoint(r.Context(), l) {
		http.Error(w, "Paddock: the sandbox was restarted", http.StatusGone)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(c.masker.MaskJSON(body, "the agent's tools")))
	c.config.Local.ServeHTTP(w, r)
}

// checkpoint does in the middle of a long command what is otherwise done between calls.
func (c *connection) checkpoint(ctx context.Context, l *link.Link) (sound bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.link != l {
		return false
	}
	if gap, err := c.workspace.Uncovered(); gap.Path != "" || err != nil {
		c.workspace.CoverLost()
		c.restart("the hidden file " + cmp.Or(gap.Path, fmt.Sprint(err)) + " appeared or was replaced")
		return false
	}
	// A process that still runs may have written only half of a file, which must not reach the project.
	if c.config.Policy.Mode == policy.ReadWrite {
		return true
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), link.TransferTimeout)
	defer cancel()
	c.workspace.Checkpoint(ctx, l)
	return true
}
