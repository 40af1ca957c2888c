package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/policy"
)

func TestMain(m *testing.M) { Main(m) }

// A rig is a proxy whose every dial goes to one listener of the test, whatever address it names.
type rig struct {
	*Proxy
	answers         []string
	lookups, dialed []string
}

func newRig(listener string, allow ...string) *rig {
	r := &rig{Proxy: New(policy.Policy{Allow: allow}, func(string, string) {}), answers: []string{"203.0.113.7"}}
	r.Resolve = func(_ context.Context, host string) (addresses []netip.Addr, _ error) {
		r.lookups = append(r.lookups, host)
		for _, answer := range r.answers {
			addresses = append(addresses, netip.MustParseAddr(answer))
		}
		return addresses, nil
	}
	r.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		r.dialed = append(r.dialed, address)
		return new(net.Dialer).DialContext(ctx, network, listener)
	}
	return r
}

func (r *rig) get(t *testing.T, trusting *httptest.Server, address string) string {
	front := httptest.NewServer(r)
	defer front.Close()
	transport := trusting.Client().Transport.(*http.Transport).Clone()
	transport.Proxy, transport.DisableKeepAlives = http.ProxyURL(Must(url.Parse(front.URL))(t)), true
	response, err := (&http.Client{Transport: transport}).Do(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))(t))
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	return string(Must(io.ReadAll(response.Body))(t))
}

var site = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/away" {
		http.Redirect(w, r, "http://other.example.com/", http.StatusFound)
	}
	fmt.Fprint(w, "hello from ", r.Host)
})

func TestInnerAddressesAreRefusedUnlessListed(t *testing.T) {
	for _, inner := range []string{"127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "::", "10.0.0.1", "172.16.0.1", "192.168.0.1", "169.254.1.1", "fe80::1", "fc00::1",
		"100.64.0.1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "::10.0.0.1", "224.0.0.1", "255.255.255.255"} {
		r := newRig("", "example.com")
		r.answers = append(r.answers, inner)
		_, err := r.admit(t.Context(), "https", "example.com", 443)
		Fails(t, err, "not a public address", "network.allow")
		r.Allows = policy.Policy{Allow: []string{"example.com", inner}}.Allows
		Equal(t, len(Must(r.admit(t.Context(), "https", "example.com", 443))(t).checked), 2)
		Equal(t, r.dialed, nil)
	}
}

func TestListedHostIsResolvedOnceAndOthersNever(t *testing.T) {
	for scheme, server := range map[string]*httptest.Server{"http": httptest.NewServer(site), "https": httptest.NewTLSServer(site)} {
		t.Cleanup(server.Close)
		r := newRig(server.Listener.Addr().String(), "example.com")
		Equal(t, r.get(t, server, scheme+"://example.com/"), "hello from example.com")
		Equal(t, r.dialed, []string{"203.0.113.7:" + map[string]string{"http": "80", "https": "443"}[scheme]})
		Contains(t, r.get(t, server, scheme+"://example.com/away"), `add "other.example.com" to network.allow in .paddock.toml`)
		Contains(t, r.get(t, server, "http://example.com:22/"), `add "example.com:22"`)
		Contains(t, r.get(t, server, "https://other.example.com/"), "Forbidden")
		Equal(t, r.lookups, []string{"example.com", "example.com"})
	}
}

func TestUsersOwnProxyIsUsed(t *testing.T) {
	for scheme, server := range map[string]*httptest.Server{"http": httptest.NewServer(site), "https": httptest.NewTLSServer(site)} {
		t.Cleanup(server.Close)
		corporate := newRig(server.Listener.Addr().String(), "example.com")
		upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			Equal(t, r.Header.Get("Proxy-Authorization"), "Basic bWU6aW52ZW50ZWQ=")
			corporate.ServeHTTP(w, r)
		}))
		t.Cleanup(upstream.Close)
		t.Setenv(scheme+"_proxy", "http://me:invented@proxy.example.com:3128")
		r := newRig(upstream.Listener.Addr().String(), "example.com")
		r.Resolve = func(context.Context, string) ([]netip.Addr, error) { return nil, errors.New("no outside names here") }
		Equal(t, r.get(t, server, scheme+"://example.com/"), "hello from example.com")
		Contains(t, r.get(t, server, "http://other.example.com/"), "does not allow")
		Equal(t, r.dialed, []string{"proxy.example.com:3128"})
	}
}
