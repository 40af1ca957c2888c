package download

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/paddock/paddock/internal/text"
)

var (
	// requestHeaders are all that a registry gets of the sandbox's.
	requestHeaders = []string{"Accept", "Accept-Encoding", "If-Modified-Since", "If-None-Match", "Range", "User-Agent"}
	// responseHeaders are all that the sandbox gets of a registry's. A cookie, for one, could stand for the login.
	responseHeaders = []string{
		"Accept-Ranges", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Length", "Content-Range",
		"Content-Type", "ETag", "Last-Modified", "Location", "Retry-After", "Vary", "X-Checksum-Md5", "X-Checksum-Sha1",
	}
)

const (
	maxHeader    = 300
	maxRedirects = 10
)

func copyHeaders(to, from http.Header, names []string) {
	for _, name := range names {
		value := from.Get(name)
		if slices.Contains(requestHeaders, name) {
			value = text.Head(value, maxHeader)
		}
		if value != "" {
			to.Set(name, value)
		}
	}
}

// fetch makes a request that an area has admitted. It follows a redirect that leads out of all areas itself,
// as to a signed link into a store of files, so that the sandbox gains no way to that host.
func (r *Route) fetch(ctx context.Context, owner area, method string, to *url.URL, header http.Header) (*http.Response, error) {
	for range maxRedirects {
		response, err := r.send(ctx, owner, method, to, header)
		if err != nil {
			return nil, err
		}
		next, err := response.Location()
		if response.StatusCode/100 != 3 || err != nil {
			return response, nil //nolint:nilerr // It is no redirect.
		}
		// A page's relative links start at its own address, so the tool must know that.
		if _, isAdmitted := r.areaOf(next); isAdmitted && header.Get(ownRequest) == "" {
			response.Header.Set("Location", next.String())
			return response, nil
		}
		_ = response.Body.Close() // it was not read
		to = next
	}
	return nil, errors.New("too many redirects")
}

// ownRequest marks the header of a request that the route makes for itself. It is never sent.
const ownRequest = "Paddock-Own"

func (r *Route) send(ctx context.Context, owner area, method string, to *url.URL, header http.Header) (*http.Response, error) {
	transport, err := r.transport(ctx, to)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, to.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = header.Clone()
	request.Header.Del(ownRequest)
	if owner.registry.Login != "" && sameOrigin(to, owner.home) {
		request.Header.Set("Authorization", owner.registry.Login)
	}
	return transport.RoundTrip(request)
}

// transport returns the way to a host, which is looked up and judged once.
func (r *Route) transport(ctx context.Context, to *url.URL) (http.RoundTripper, error) {
	key := to.Scheme + "://" + hostPort(to)
	r.mu.Lock()
	known := r.transports[key]
	r.mu.Unlock()
	if known != nil {
		return known, nil
	}
	isNamed := func(a area) bool { return a.registry.Named && hostPort(a.home) == hostPort(to) }
	found, err := r.config.Reach(ctx, to, slices.ContainsFunc(r.snapshot(), isNamed))
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// Another request may have been first. This way has no connection yet.
	if r.transports[key] == nil {
		r.transports[key] = found
	}
	return r.transports[key], nil
}

// Close ends the connections that are kept for further requests.
func (r *Route) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, transport := range r.transports {
		(&http.Client{Transport: transport}).CloseIdleConnections()
	}
}

// Outward drops what an error says of the host's own network and proxy.
func Outward(err error) string {
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		return failure.Err
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err.Error()
}
