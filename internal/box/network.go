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
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/wire"
)

const maxLocalBody = 32 << 20

// newProxy returns one that leads to the hosts that the sandbox may reach.
func (s *Sandbox) newProxy() *egress.Proxy {
	proxy := egress.New(s.config.Policy, func(address, refusal string) {
		if s.config.Network != nil {
			s.config.Network(address, refusal)
		}
		if refusal != "" {
			s.notices.refused(refusal)
		}
	})
	s.config.restrictProxy(proxy)
	return proxy
}

// serveProxy answers the streams that the guest opens, until the container is gone.
func (s *Sandbox) serveProxy(l *link.Link) {
	proxy := s.newProxy()
	if s.config.Local != nil {
		proxy.Local = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveLocal(l, w, r) })
	}
	s.services.Serve(proxy)
	streams := proxy.MaxConnections()
	if s.config.Compose != nil {
		streams *= 1 + len(s.config.Compose.Services) // the host opens one for each connection from a service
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
func (s *Sandbox) serveLocal(l *link.Link, w http.ResponseWriter, r *http.Request) {
	s.serving.Lock()
	defer s.serving.Unlock()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxLocalBody))
	if err != nil {
		http.Error(w, "Paddock: "+err.Error(), http.StatusBadRequest)
		return
	}
	if !s.checkpoint(r.Context(), l) {
		http.Error(w, "Paddock: the sandbox was restarted", http.StatusGone)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(s.Masker().MaskJSON(body, "the agent's tools")))
	s.config.Local.ServeHTTP(w, r)
}

// checkpoint does in the middle of a long command what is otherwise done between calls.
func (s *Sandbox) checkpoint(ctx context.Context, l *link.Link) (sound bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != l {
		return false
	}
	if gap, err := s.site.Workspace().Uncovered(); gap.Path != "" || err != nil {
		s.site.CoverLost()
		s.restart("the hidden file " + cmp.Or(gap.Path, fmt.Sprint(err)) + " appeared or was replaced")
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), workspace.RecordTimeout)
	defer cancel()
	s.site.Workspace().Checkpoint(ctx, l)
	return true
}
