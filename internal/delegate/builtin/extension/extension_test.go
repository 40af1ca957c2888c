package extension

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/host/env"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestHeadersFollowNoRedirect(t *testing.T) {
	var reached atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	_, stop, err := Connect(t.Context(), env.Process(), t.TempDir(), map[string]config.MCPServer{"a": {URL: server.URL, Headers: map[string]string{"X-Key": "invented"}}})
	stop()
	Fails(t, err, "redirects", "correct [mcp_servers.a]")
	Equal(t, reached.Load(), false)
}
