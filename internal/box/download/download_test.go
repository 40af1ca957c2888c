package download

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/hashicorp/yamux"
	"pgregory.net/rapid"

	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

// A web is every host that a route could reach. A page that starts with "-> " redirects.
type web struct {
	pages Files
	// asked has each request that came, with its login. Told has the route's decisions, and inner the hosts that may be such.
	asked, told, inner []string
}

func (w *web) RoundTrip(r *http.Request) (*http.Response, error) {
	w.asked = append(w.asked, strings.TrimSpace(r.Method+" "+r.URL.String()+" "+r.Header.Get("Authorization")+r.Header.Get("Cookie")))
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Set-Cookie", "session=1")
	page, exists := w.pages[r.URL.Host+r.URL.Path]
	if to, isRedirect := strings.CutPrefix(page, "-> "); isRedirect {
		http.Redirect(recorder, r, to, http.StatusFound)
	} else if !exists {
		recorder.WriteHeader(http.StatusNotFound)
	}
	fmt.Fprint(recorder, page)
	response := recorder.Result()
	response.Request = r
	return response, nil
}

func (w *web) route(kind wire.RegistryKind, address string) *Route {
	return New(Config{
		Registries: []Registry{{Registry: wire.Registry{Kind: kind, URL: address}, Named: true, Login: "Bearer made-up"}},
		Decided:    func(address, refusal string) { w.told = append(w.told, address+" "+refusal) },
		Reach: func(_ context.Context, to *url.URL, inner bool) (http.RoundTripper, error) {
			if inner {
				w.inner = append(w.inner, to.Host)
			}
			return w, nil
		},
	})
}

func ask(t T, route *Route, method, address string) *httptest.ResponseRecorder {
	request := Must(http.NewRequestWithContext(context.Background(), method, address, nil))(t)
	request.Header.Set("Authorization", "the sandbox's")
	request.Header.Set("Cookie", "the sandbox's")
	recorder := httptest.NewRecorder()
	route.ServeHTTP(recorder, request)
	return recorder
}

func get(t T, route *Route, address string) string {
	return ask(t, route, http.MethodGet, address).Body.String()
}

func TestOnlyDownloadsBelowTheRegistryPass(t *testing.T) {
	w := &web{pages: Files{"example.com/npm/@a/b": "listing", "example.com/other": "private"}}
	route := w.route(wire.NPMRegistry, "https://example.com/npm")
	got := ask(t, route, http.MethodGet, "https://EXAMPLE.com:443/npm/@a%2fb")
	Equal(t, got.Code, http.StatusNotFound) // this web knows one spelling only
	Equal(t, got.Header().Get("Set-Cookie"), "")
	Equal(t, get(t, route, "https://example.com/npm/@a%2fb"), "listing")
	Equal(t, w.asked[1], "GET https://example.com/npm/@a%2fb Bearer made-up")
	Equal(t, route.Trouble(), "")

	w.asked = nil
	for _, method := range []string{"PUT", "POST", "DELETE", "PATCH", "OPTIONS"} {
		Contains(t, ask(t, route, method, "https://example.com/npm/a").Body.String(), "allows only downloads")
	}
	Equal(t, route.Trouble(), "") // an audit that is refused fails no install
	for _, address := range []string{
		"https://example.com/other", "https://example.com/npmx/a", "http://example.com/npm/a", "https://example.com:8443/npm/a",
		"https://example.org/npm/a", "https://example.com/npm/-/npm/v1/tokens", "https://example.com/npm/" + strings.Repeat("a", maxAddress),
	} {
		Equal(t, ask(t, route, http.MethodGet, address).Code, http.StatusForbidden)
	}
	Equal(t, w.asked, nil)
	Contains(t, route.Trouble(), "network.registries")
}

func TestNoSpellingLeadsOutOfTheRegistry(t *testing.T) {
	pieces := []string{"a", "/", "..", ".", "%2e", "%2f", "%5c", "%25", "2e", ";", "%00", "%20", "?", "@", "-"}
	rapid.Check(t, func(r *rapid.T) {
		w := &web{}
		rest := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 10).Draw(r, "path"), "")
		get(r, w.route(wire.OtherRegistry, "https://example.com/packages/"), "https://example.com/packages/"+rest)
		for _, asked := range w.asked {
			// A lenient server decodes twice, takes a backslash for a slash, and drops parameters.
			once := Must(url.Parse(strings.Fields(asked)[1]))(r).Path
			twice, err := url.PathUnescape(once)
			if err != nil {
				twice = once
			}
			lenient := strings.NewReplacer(`\`, "/", ";", "/", " ", "").Replace(twice)
			Contains(r, "^"+path.Clean(lenient)+"/", "^/packages/")
		}
	})
}

func TestFilesThatARegistryLinksTo(t *testing.T) {
	for _, c := range []struct {
		kind           wire.RegistryKind
		listing, links string
		file           string
	}{
		{wire.PythonRegistry, "my-pkg/", `<a data-x="1" href="https://files.example.org/store/a/My.Pkg-1.0-py3-none-any.whl#sha256=1">
			<a href="https://files.example.org/store/b/my_pkg-2.0.tar.gz">`, "a/My.Pkg-1.0-py3-none-any.whl"},
		{wire.NPMRegistry, "@a/b", `{"homepage": "https://stranger.example.net/",
			"versions": {"1": {"dist": {"tarball": "https://files.example.org/store/@a/b/-/b-1.tgz"}}}}`, "@a/b/-/b-1.tgz"},
		{wire.CargoRegistry, "config.json", `{"dl": "https://files.example.org/store/{crate}/{version}"}`, "a/1.0.0"},
	} {
		w := &web{pages: Files{"example.com/index/" + c.listing: c.links, "files.example.org/store/" + c.file: "the file"}}
		route := w.route(c.kind, "https://example.com/index")
		for _, other := range []string{"https://stranger.example.net/store/", "https://files.example.org/rented/"} {
			Equal(t, ask(t, route, http.MethodGet, other+c.file).Code, http.StatusForbidden)
		}
		Lacks(t, strings.Join(w.asked, "\n"), "stranger", "rented")
		Equal(t, get(t, route, "https://files.example.org/store/"+c.file), "the file")
		Equal(t, w.asked[len(w.asked)-1], "GET https://files.example.org/store/"+c.file) // with no login
		Equal(t, ask(t, route, http.MethodGet, "https://files.example.org/rented/"+c.file).Code, http.StatusForbidden)
		Equal(t, w.inner, []string{"example.com"})
	}
}

func TestRedirectGivesNoLoginAndNoWayToItsHost(t *testing.T) {
	w := &web{pages: Files{
		"example.com/m/a.jar": "-> https://store.example.org/signed?x=1", "store.example.org/signed": "the jar",
		"example.com/m/old": "-> /m/new", "example.com/m/loop": "-> https://example.org/loop", "example.org/loop": "-> /loop",
	}}
	route := w.route(wire.MavenRegistry, "https://example.com/m/")
	Equal(t, get(t, route, "https://example.com/m/a.jar"), "the jar")
	Equal(t, w.asked[1], "GET https://store.example.org/signed?x=1")
	Equal(t, ask(t, route, http.MethodGet, "https://store.example.org/signed").Code, http.StatusForbidden)
	Equal(t, ask(t, route, http.MethodGet, "https://example.com/m/old").Header().Get("Location"), "https://example.com/m/new")
	Contains(t, get(t, route, "https://example.com/m/loop"), "too many redirects")
}

func TestGoModulesAreBoundedAndLogged(t *testing.T) {
	w := &web{}
	route := w.route(wire.GoRegistry, "https://example.com")
	for _, refused := range []string{"anything", "a/@v/list?x=1", strings.Repeat("a", maxModuleName+1) + "/@latest"} {
		Contains(t, get(t, route, "https://example.com/"+refused), "not the address of a Go module")
	}
	for i := range maxModules {
		Equal(t, ask(t, route, http.MethodGet, fmt.Sprintf("https://example.com/example.org/m%d/@v/list", i)).Code, http.StatusNotFound)
	}
	Contains(t, get(t, route, "https://example.com/example.org/more/@v/list"), "may ask for")
	Equal(t, ask(t, route, http.MethodGet, "https://example.com/example.org/m7/@v/v1.0.0.zip").Code, http.StatusNotFound)
	Contains(t, strings.Join(w.told, "\n"), "example.com/example.org/m1999 ")
}

func TestCargoIsNotAskedForATokenThatTheHostAdds(t *testing.T) {
	w := &web{pages: Files{"example.com/config.json": `{"dl": "https://example.com/dl", "auth-required": true}`}}
	Equal(t, get(t, w.route(wire.CargoRegistry, "https://example.com/"), "https://example.com/config.json"), `{"dl":"https://example.com/dl"}`)
}

func TestTunnelIsAnsweredForTheHostThatWasAskedFor(t *testing.T) {
	w := &web{pages: Files{"example.com/a": "the package"}}
	route := w.route(wire.OtherRegistry, "https://example.com/")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(Authority()))
	for host, want := range map[string]string{"example.com": "the package", "example.org": "does not allow example.org"} {
		inner, outer := net.Pipe()
		answered := make(chan struct{})
		go func() {
			defer close(answered)
			route.Answer(t.Context(), outer, strings.NewReader(""), host+":443")
		}()
		conn := tls.Client(inner, &tls.Config{RootCAs: roots, ServerName: host})
		fmt.Fprint(conn, "GET https://example.net/a HTTP/1.1\r\nHost: example.net\r\n\r\n")
		response := Must(http.ReadResponse(bufio.NewReader(conn), nil))(t) //nolint:bodyclose // The connection is closed.
		Contains(t, string(Must(io.ReadAll(response.Body))(t)), want)
		Check(t, response.Body.Close())
		Check(t, inner.Close())
		<-answered
	}
	Equal(t, w.asked, []string{"GET https://example.com/a Bearer made-up"})
}

// A tool that has not yet seen a connection end sends its next request on it, and fails.
func TestTunnelOnASandboxStreamCarriesManyRequests(t *testing.T) {
	route := (&web{pages: Files{"example.com/a": "the package"}}).route(wire.OtherRegistry, "https://example.com/")
	inner, outer := net.Pipe()
	guest := Must(yamux.Client(inner, nil))(t)
	defer guest.Close()
	host := Must(yamux.Server(outer, nil))(t)
	defer host.Close()
	stream := Must(guest.Open())(t)
	go route.Answer(t.Context(), Must(host.Accept())(t), strings.NewReader(""), "example.com:443")

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(Authority()))
	conn := tls.Client(stream, &tls.Config{RootCAs: roots, ServerName: "example.com"})
	answers := bufio.NewReader(conn)
	for range 200 {
		fmt.Fprint(conn, "GET /a HTTP/1.1\r\nHost: example.com\r\n\r\n")
		response, err := http.ReadResponse(answers, nil)
		Check(t, err)
		Equal(t, string(Must(io.ReadAll(response.Body))(t)), "the package")
		Check(t, response.Body.Close())
	}
}
