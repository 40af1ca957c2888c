// Package download is a sandbox's route to package registries. It carries downloads, and nothing else.
//
// The sandbox's tools ask for their registries' real addresses, so a lock file gets no address of Paddock's. The host
// answers in the registry's place, with a certificate that only its sandboxes trust, and so sees each request. It admits
// a GET or HEAD below a registry's address, or for a file that a registry's own listing links to. It then makes a new
// request, with a few harmless headers and the user's login, which the sandbox never sees.
package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A Registry is one that a route leads to.
type Registry struct {
	wire.Registry
	// Named is set if the user or the policy names it. Only then may it be at an address that is not public.
	Named bool
	// Login is the value of its Authorization header, or "".
	Login string
}

// Config describes a route.
type Config struct {
	Registries []Registry
	// Reach returns the way to a URL's host. Unless inner is set, it refuses an address that is not public.
	Reach func(ctx context.Context, to *url.URL, inner bool) (http.RoundTripper, error)
	// Decided is told once each of a host or a Go module that was reached, and of a request that was refused, with the reason.
	Decided func(address, refusal string)
}

// A Route serves one container. Its methods may be called concurrently.
type Route struct {
	config Config

	mu sync.Mutex
	// areas holds the registries, and the places of the files that they have linked to.
	areas      []area
	transports map[string]http.RoundTripper
	told       map[string]bool
	modules    map[string]bool
	trouble    string
}

// New returns a route. It leaves out a registry whose address is no web address.
func New(config Config) *Route {
	r := &Route{config: config, transports: map[string]http.RoundTripper{}, told: map[string]bool{}, modules: map[string]bool{}}
	for _, registry := range config.Registries {
		r.areas = append(r.areas, areasOf(registry)...)
	}
	return r
}

// Addresses returns the host and port of each registry.
func (r *Route) Addresses() (addresses []string) {
	for _, a := range r.snapshot() {
		if address := hostPort(a.root); !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func (r *Route) snapshot() []area {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.areas)
}

// Trouble returns the first download that failed for a reason outside the project, or "".
// A package that does not exist is no such reason.
func (r *Route) Trouble() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trouble
}

func (r *Route) noteTrouble(trouble string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trouble == "" {
		r.trouble = text.Line(trouble, 400)
	}
}

// maxTold bounds what is remembered. Past it, each decision is told again.
const maxTold = 10_000

func (r *Route) tell(address, refusal string) {
	r.mu.Lock()
	isNew := !r.told[address+refusal]
	if len(r.told) < maxTold {
		r.told[address+refusal] = true
	}
	r.mu.Unlock()
	if isNew {
		r.config.Decided(address, refusal)
	}
}

// A Refusal is the route's own answer to a request, as against a failure of the network.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// ServeHTTP answers a request whose URL is absolute.
func (r *Route) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	host := text.Line(request.URL.Host, 253)
	response, err := r.download(request)
	if refusal, isRefusal := errors.AsType[Refusal](err); isRefusal {
		r.tell(host, string(refusal))
		if isDownload(request) {
			r.noteTrouble(string(refusal))
		}
		http.Error(w, "Paddock: "+string(refusal), http.StatusForbidden)
		return
	}
	if err != nil {
		failure := fmt.Sprintf("cannot reach %s: %s", host, Outward(err))
		if request.Context().Err() == nil {
			r.noteTrouble(failure)
		}
		http.Error(w, "Paddock: "+failure, http.StatusBadGateway)
		return
	}
	defer response.Body.Close()
	r.tell(host, "")
	if response.StatusCode == http.StatusUnauthorized {
		r.tell(host, host+" wants a login, and has accepted none; check the one in the user's package settings")
	}
	if code := response.StatusCode; code >= 500 || slices.Contains(notTheProjectsFault, code) {
		r.noteTrouble(fmt.Sprintf("%s answered %d %s to %s", host, code, http.StatusText(code), request.URL.EscapedPath()))
	}
	copyHeaders(w.Header(), response.Header, responseHeaders)
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		if request.Context().Err() == nil {
			r.noteTrouble(fmt.Sprintf("a download from %s broke off", host))
		}
		panic(http.ErrAbortHandler) // the tool must not take a part for the whole
	}
}

var notTheProjectsFault = []int{
	http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout,
	http.StatusTooManyRequests,
}

func isDownload(request *http.Request) bool {
	return (request.Method == http.MethodGet || request.Method == http.MethodHead) && request.ContentLength == 0
}

func (r *Route) download(request *http.Request) (*http.Response, error) {
	if !isDownload(request) {
		return nil, Refusal(fmt.Sprintf("network.packages allows only downloads, so no %s goes to %s",
			text.Line(request.Method, 20), text.Line(request.URL.Host, 253)))
	}
	owner, err := r.admit(request.Context(), request.URL)
	if err != nil {
		return nil, err
	}
	header := http.Header{}
	if owner.isCargoSettings(request.URL) {
		return r.cargoSettings(request.Context(), owner)
	}
	copyHeaders(header, request.Header, requestHeaders)
	return r.fetch(request.Context(), owner, request.Method, request.URL, header)
}
