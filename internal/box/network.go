package box

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
)

const maxLocalBody = 32 << 20

// serveProxy answers the streams that the guest opens, until the container is gone.
func (s *Sandbox) serveProxy(l *link.Link) {
	proxy := egress.New(s.config.Policy, func(address, refusal string) {
		if s.config.Network != nil {
			s.config.Network(address, refusal)
		}
		if refusal != "" {
			s.notices.refused(refusal)
		}
	})
	if s.config.Local != nil {
		proxy.Local = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveLocal(l, w, r) })
	}
	if len(s.config.Policy.Services) > 0 {
		proxy.Service = s.services.Find
	}
	s.config.restrictProxy(proxy)
	proxy.Serve(l.Listener(proxy.MaxConnections()))
}

// serveLocal passes a request on to Config.Local. It can carry what a command has read,
// so the masks must still hold once it has come whole.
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
	r.Body = io.NopCloser(bytes.NewReader(body))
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
