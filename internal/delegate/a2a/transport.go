package a2a

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/spec"
)

const maxResponse = 64 << 20

// checkAddress refuses an address that the user has not allowed.
func checkAddress(a spec.Address, table config.Agent) error {
	for name, value := range a.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %.40q is not valid in HTTP", name)
		}
	}
	address, err := url.Parse(a.URL)
	switch {
	case a.URL == "":
		return errors.New("agent a2a needs an agent: give backend_config.agent_url, " +
			"or set base_url under [agents.a2a] in config.toml")
	case err != nil, address.User != nil, address.RawQuery != "":
		return errors.New("agent_url must be a plain URL; give a credential as auth_token or in headers")
	case !httpguts.ValidHeaderFieldValue(a.Token):
		return errors.New("auth_token holds a line break; paste it again")
	}
	return allowed(table, address)
}

func allowed(table config.Agent, address *url.URL) error {
	covers := func(entry string) bool { return isUnder(address, entry) }
	if covers(table.BaseURL) || slices.ContainsFunc(table.Allow, covers) {
		return nil
	}
	return fmt.Errorf("the remote agent at %.200q is not allowed; "+
		"the user can add it to allow under [agents.a2a] in config.toml", address.Redacted())
}

// isUnder reports whether an address is an entry's URL, or below that by whole segments of the path.
func isUnder(address *url.URL, entry string) bool {
	base, err := url.Parse(entry)
	if err != nil || entry == "" || !sameOrigin(base, address) || strings.Contains(address.Path, "..") {
		return false
	}
	prefix := strings.TrimSuffix(path.Join("/", base.Path), "/") + "/"
	return strings.HasPrefix(path.Join("/", address.Path)+"/", prefix)
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// RoundTrip judges every request, since the agent's card and its redirects name further URLs.
func (r *remote) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := allowed(r.table, request.URL); err != nil {
		return nil, err
	}
	if home, _ := url.Parse(r.address.URL); sameOrigin(home, request.URL) {
		request = request.Clone(request.Context())
		for name, value := range r.address.Headers {
			request.Header.Set(name, value)
		}
		if r.address.Token != "" {
			request.Header.Set("Authorization", "Bearer "+r.address.Token)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = limitedBody{Reader: io.LimitReader(response.Body, maxResponse), Closer: response.Body}
	return response, nil
}

// limitedBody is a response's body that ends at maxResponse.
type limitedBody struct {
	io.Reader
	io.Closer
}
