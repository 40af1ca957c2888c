package e2e

import (
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/config"
	. "github.com/paddock/paddock/internal/testenv"
	. "github.com/paddock/paddock/internal/testenv/scripted"
	"github.com/paddock/paddock/internal/wire"
)

func TestAModelBehindACompanysProxyAndAuthority(t *testing.T) {
	t.Parallel()
	u := newUser(t, Say("reached"))
	plain := Must(url.Parse(strings.TrimSuffix(u.model.URL, "/v1")))(t)
	// Its certificate is for example.com, a name that only the proxy leads to it.
	private := httptest.NewUnstartedServer(httputil.NewSingleHostReverseProxy(plain))
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		server := Must(new(net.Dialer).DialContext(t.Context(), "tcp", private.Listener.Addr().String()))(t)
		client, _, err := http.NewResponseController(w).Hijack()
		Check(t, err)
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		wire.Splice(client, client, server, server)
		_, _ = client.Close(), server.Close()
	}))
	defer proxy.Close()
	authority := Dir(t, Files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: private.Certificate().Raw}))}) + "/ca.pem"
	withLogin := strings.Replace(proxy.URL, "://", "://someone:invented-word@", 1)
	for settings, want := range map[string]string{
		"HTTPS_PROXY=" + proxy.URL:                                          "proxy wants a login",
		"HTTPS_PROXY=" + withLogin:                                          "name its file in SSL_CERT_FILE",
		"HTTPS_PROXY=" + withLogin + "\nSSL_CERT_FILE=" + authority:         "reached",
		"https_proxy=" + withLogin + "\r\nNODE_EXTRA_CA_CERTS=" + authority: "reached",
	} {
		Put(t, u.config, Files{".env": "DELEGATE_BASE_URL=https://example.com/v1?api-version=1\nDELEGATE_MODEL=small\n" + settings + "\n"})
		said, _, err := u.serve().try(t.Context(), "delegate_task", args{"prompt": "x"})
		Check(t, err)
		Contains(t, said, want)
		Lacks(t, said, "invented-word")
	}
}

func TestSetupGetsTheProxy(t *testing.T) {
	t.Parallel()
	dir := Dir(t, Files{".paddock.toml": "[image]\nname = '" + os.Getenv("PADDOCK_IMAGE") + "'\n" +
		`setup = ['echo "$HTTPS_PROXY $https_proxy $NO_PROXY $PIP_INDEX_URL" | tr a-z A-Z; false']` + "\n"})
	u := newUser(t, Say("done"))
	Put(t, u.config, Files{".env": "HTTPS_PROXY=http://someone:invented-word@proxy.example.com:3128\nno_proxy=.example.org\nPIP_INDEX_URL=https://pip.example.com\n"})
	u.ok("policy", "trust", "--cd", dir, "--yes")
	failure := u.run("exec", "--cd", dir, "true").stderr
	Contains(t, failure, "HTTP://PROXY.EXAMPLE.COM:3128 HTTP://PROXY.EXAMPLE.COM:3128 .EXAMPLE.ORG HTTPS://PIP.EXAMPLE.COM", "logins = true")
	Lacks(t, failure, "INVENTED-WORD")

	Put(t, u.config, Files{"config.toml": "[build]\nlogins = true\n"})
	Contains(t, u.run("exec", "--cd", dir, "true").stderr, "HTTP://SOMEONE:INVENTED-WORD@PROXY")
}

func TestThePlugInPassesOnTheNetworksVariables(t *testing.T) {
	for _, name := range config.NetworkVariables() {
		Contains(t, string(Must(os.ReadFile("../../plugin/.mcp.json"))(t)), `"`+name+`"`)
	}
}
