package mcpserver

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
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
	minToken       = 16
	readTimeout    = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 64 << 10
)

// HTTPToken returns the bearer token, if the user's settings are fit for serving HTTP.
func (s *Server) HTTPToken() (string, error) {
	settings, err := s.manager.Host().Config()
	if err != nil {
		return "", err
	}
	token := settings.Getenv("PADDOCK_HTTP_TOKEN")
	if len(token) < minToken {
		return "", fmt.Errorf("--http needs a bearer token: set PADDOCK_HTTP_TOKEN to at least %d random characters", minToken)
	}
	if !settings.HasRoots() {
		return "", errors.New(`--http needs roots in config.toml, such as roots = ["~/code"], ` +
			"to bound the directories that a client can name")
	}
	return token, nil
}

// ServeStreamable serves streamable HTTP at /mcp until ctx ends.
// Besides loopback, hosts lists the names by which clients may address it.
func (s *Server) ServeStreamable(ctx context.Context, listener net.Listener, token string, hosts []string) error {
	// Nothing is kept on an MCP session, so there is none to leak or to guess. The guard checks Host in the library's place.
	streamable := server.NewStreamableHTTPServer(s.mcp, server.WithStateLess(true), server.WithDisableLocalhostProtection(true))
	mux := http.NewServeMux()
	mux.Handle("/mcp", s.guard(token, hosts, streamable))
	// There is no write timeout, since a call can take hours. Each has a deadline of its own.
	web := &http.Server{
		Handler:           mux,
		ReadHeaderTimeout: readTimeout,
		ReadTimeout:       readTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	stop := context.AfterFunc(ctx, func() { s.manager.Host().LogCleanUp("close the HTTP server", web.Close()) })
	defer stop()
	if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// guard passes a request on only if it is addressed to this server, comes from no foreign web page, and has the token.
func (s *Server) guard(token string, hosts []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		foreignOrigin := origin != "" && !isAllowed(origin, hosts)
		if foreignOrigin || !isAllowed("http://"+r.Host, hosts) {
			http.Error(w, "this Host or Origin is not allowed; name it with --allow-host", http.StatusForbidden)
			return
		}
		if !hasToken(r, token) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "send PADDOCK_HTTP_TOKEN as a bearer token", http.StatusUnauthorized)
			return
		}
		// The settings are read for each call, so roots could have been removed since the start.
		if _, err := s.HTTPToken(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isAllowed reports whether a URL names loopback or one of the hosts.
func isAllowed(address string, hosts []string) bool {
	parsed, err := url.Parse(address)
	if err != nil {
		return false
	}
	name := parsed.Hostname()
	if ip, err := netip.ParseAddr(name); err == nil && ip.IsLoopback() {
		return true
	}
	isName := func(host string) bool { return strings.EqualFold(host, name) }
	return isName("localhost") || slices.ContainsFunc(hosts, isName)
}

// hasToken compares hashes, so that the time it takes tells nothing of the token, not even its length.
func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	got := sha256.Sum256([]byte(given))
	want := sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}
