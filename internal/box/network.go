package box

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// maxStreams bounds what a guest can make the host buffer.
	maxStreams = 400
	// maxRefusals bounds the refusals that one result or one sandbox's notices name. Config.Network gets all.
	maxRefusals  = 5
	maxLocalBody = 32 << 20
)

// proxyEnvironment points every common client at the guest's proxy port.
func (s *Sandbox) proxyEnvironment() (env []string) {
	// The sandbox's own servers are reached directly, unless the policy means the host's by that name.
	direct := slices.DeleteFunc([]string{"localhost", "127.0.0.1", "::1"}, func(name string) bool {
		return slices.ContainsFunc(s.config.Policy.Allow, func(entry string) bool { return strings.HasPrefix(strings.TrimPrefix(entry, "["), name) })
	})
	for name, value := range map[string]string{"http_proxy": "http://" + wire.ProxyAddress, "https_proxy": "http://" + wire.ProxyAddress, "no_proxy": strings.Join(direct, ",")} {
		env = append(env, name+"="+value, strings.ToUpper(name)+"="+value)
	}
	return append(env, "NODE_USE_ENV_PROXY=1")
}

// serveProxy answers the streams that the guest opens, until the container is gone.
func (s *Sandbox) serveProxy(l *link) {
	proxy := egress.New(s.config.Policy, func(address, refusal string) {
		if s.config.Network != nil {
			s.config.Network(address, refusal)
		}
		if refusal != "" && s.refusals.add(refusal) {
			s.notify("Network access was refused: " + refusal + ".")
		}
	})
	if s.config.Local != nil {
		proxy.Local = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.serveLocal(l, w, r) })
	}
	if s.scratch != nil {
		proxy.Allows = func(host string, port int) bool { return s.Online() && s.scratch.Reach(host, port) }
		proxy.Remedy = "the task must ask for it, and the user pass --allow-host %q"
	}
	if s.config.adjustProxy != nil {
		s.config.adjustProxy(proxy)
	}
	proxy.Serve(boundedListener{l.mux})
}

// serveLocal does between the requests of a long command what is otherwise done between calls: a request can carry what
// the command has read, so the masks must still hold once it has come whole. And the changes so far are recorded.
func (s *Sandbox) serveLocal(l *link, w http.ResponseWriter, r *http.Request) {
	s.local.Lock() // one body at a time is held
	defer s.local.Unlock()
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

func (s *Sandbox) checkpoint(ctx context.Context, l *link) (sound bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.link != l {
		return false
	}
	if lacking, _, err := s.project.uncovered(); lacking != "" || err != nil {
		s.lostCovers = append(s.lostCovers, time.Now())
		s.restart("the hidden file " + cmp.Or(lacking, fmt.Sprint(err)) + " appeared or was replaced")
		return false
	}
	if s.staging != nil && !s.staging.temporary {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
		defer cancel()
		_ = s.staging.record(ctx, l, time.Now()) // the end of the call tries again, and reports it
	}
	return true
}

type boundedListener struct{ *yamux.Session }

func (l boundedListener) Accept() (net.Conn, error) {
	if l.NumStreams() > maxStreams {
		return nil, errors.New("the guest holds too many streams")
	}
	return l.Session.Accept()
}

// refusals holds what the next result must tell the model: most clients do not show a proxy's reason.
type refusals struct {
	mu           sync.Mutex
	untold, seen []string
}

// add reports whether the refusal is worth a notice.
func (r *refusals) add(refusal string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, list := range []*[]string{&r.untold, &r.seen} {
		if len(*list) < maxRefusals && !slices.Contains(*list, refusal) {
			*list = append(*list, refusal)
		}
	}
	return slices.Contains(r.seen, refusal)
}

func (r *refusals) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	untold := r.untold
	if r.untold = nil; untold == nil {
		return ""
	}
	return "Network access was refused: " + strings.Join(untold, "; ") + ". Only the user can do that."
}

// Online reports whether any host can be reached.
func (s *Sandbox) Online() bool {
	return len(s.config.Policy.Allow) > 0 || s.scratch != nil && s.scratch.Reach != nil
}

// Fetch returns the text at an http or https URL that the policy allows. Of HTML it keeps only the words.
func (s *Sandbox) Fetch(ctx context.Context, url string) (string, error) {
	return s.tool(ctx, wire.Request{Page: &wire.Page{URL: url}})
}
