package mcpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/server"
)

const (
	minToken    = 16
	readTimeout = 30 * time.Second
)

// HTTPToken returns the bearer token, if the user's settings are fit for serving HTTP.
func (s *Server) HTTPToken() (string, error) {
	settings, err := s.manager.Host().Config()
	switch {
	case err != nil:
		return "", err
	case len(settings.Getenv("PADDOCK_HTTP_TOKEN")) < minToken:
		return "", errors.New("--http needs a bearer token: set PADDOCK_HTTP_TOKEN to at least 16 random characters")
	case !settings.HasRoots():
		return "", errors.New(`--http needs roots in config.toml, such as roots = ["~/code"], to bound the directories that a client can name`)
	}
	return settings.Getenv("PADDOCK_HTTP_TOKEN"), nil
}

// ServeStreamable serves streamable HTTP at /mcp until ctx ends. Besides loopback, hosts lists the names by which clients may address it.
func (s *Server) ServeStreamable(ctx context.Context, listener net.Listener, token string, hosts []string) error {
	mux := http.NewServeMux()
	// Nothing is kept on an MCP session, so there is none to leak or to guess.
	mux.Handle("/mcp", s.guard(token, hosts, server.NewStreamableHTTPServer(s.mcp, server.WithStateLess(true), server.WithDisableLocalhostProtection(true))))
	// There is no write timeout, since a call can take hours. Each has a deadline of its own.
	web := &http.Server{Handler: mux, ReadHeaderTimeout: readTimeout, ReadTimeout: readTimeout, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) guard(token string, hosts []string, next http.Handler) http.Handler {
	want := sha256.Sum256([]byte(token))
	ours := func(address string) bool {
		parsed, err := url.Parse(address)
		if err != nil {
			return false
		}
		ip, _ := netip.ParseAddr(parsed.Hostname())
		return ip.IsLoopback() || slices.ContainsFunc(append([]string{"localhost"}, hosts...), func(host string) bool { return strings.EqualFold(host, parsed.Hostname()) })
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		got := sha256.Sum256([]byte(given))
		switch origin := r.Header.Get("Origin"); {
		case !ours("http://"+r.Host) || origin != "" && !ours(origin):
			http.Error(w, "this Host or Origin is not allowed; name it with --allow-host", http.StatusForbidden)
		case !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(got[:], want[:]) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send PADDOCK_HTTP_TOKEN as a bearer token", http.StatusUnauthorized)
		default:
			// The settings are read for each call, so roots could have been removed since the start.
			if _, err := s.HTTPToken(); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
				return
			}
			next.ServeHTTP(w, r)
		}
	})
}
