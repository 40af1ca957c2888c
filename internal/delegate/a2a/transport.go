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
	"github.com/paddock/paddock/internal/delegate"
)

const maxResponse = 64 << 20

// Check refuses a target that the user has not allowed.
func Check(t delegate.Address, table config.Agent) error {
	for name, value := range t.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return fmt.Errorf("the header %.40q is not valid in HTTP", name)
		}
	}
	address, err := url.Parse(t.URL)
	switch {
	case t.URL == "":
		return errors.New("agent a2a needs an agent: give backend_config.agent_url, or set base_url under [agents.a2a] in config.toml")
	case err != nil, address.User != nil, address.RawQuery != "":
		return errors.New("agent_url must be a plain URL; give a credential as auth_token or in headers")
	case !httpguts.ValidHeaderFieldValue(t.Token):
		return errors.New("auth_token holds a line break; paste it again")
	}
	return allowed(table, address)
}

func allowed(table config.Agent, address *url.URL) error {
	if slices.ContainsFunc(append([]string{table.BaseURL}, table.Allow...), func(entry string) bool {
		base, err := url.Parse(entry)
		return err == nil && entry != "" && sameOrigin(base, address) && !strings.Contains(address.Path, "..") &&
			strings.HasPrefix(path.Join("/", address.Path)+"/", strings.TrimSuffix(path.Join("/", base.Path), "/")+"/")
	}) {
		return nil
	}
	return fmt.Errorf("the remote agent at %.200q is not allowed; the user can add it to allow under [agents.a2a] in config.toml", address.Redacted())
}

func sameOrigin(a, b *url.URL) bool { return a.Scheme == b.Scheme && strings.EqualFold(a.Host, b.Host) }

// RoundTrip judges every request, since the agent's card and its redirects name further URLs.
func (j *Job) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := allowed(j.Table, request.URL); err != nil {
		return nil, err
	}
	if home, _ := url.Parse(j.Target.URL); sameOrigin(home, request.URL) {
		request = request.Clone(request.Context())
		for name, value := range j.Target.Headers {
			request.Header.Set(name, value)
		}
		if j.Target.Token != "" {
			request.Header.Set("Authorization", "Bearer "+j.Target.Token)
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = struct {
			io.Reader
			io.Closer
		}{io.LimitReader(response.Body, maxResponse), response.Body}
	}
	return response, err
}
