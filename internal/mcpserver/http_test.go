package mcpserver

import (
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

const token = "invented-token-0123456789"

func (s *testServer) allowHTTP() {
	Put(s.t, s.configDir, Files{
		".env":        "PADDOCK_HTTP_TOKEN=" + token,
		"config.toml": "roots = ['" + Dir(s.t, nil) + "']",
	})
}

// post hands the guard a valid request with one header changed. It opens no connection.
func (s *testServer) post(header, value string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(s.t.Context(), http.MethodPost, "/mcp", nil)
	request.Header.Set("Host", "127.0.0.1:8080")
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set(header, value)
	request.Host = request.Header.Get("Host")
	reached := false
	next := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true })
	response := httptest.NewRecorder()
	s.guard(token, []string{"paddock.example.com"}, next).ServeHTTP(response, request)
	Equal(s.t, reached, response.Code == http.StatusOK)
	return response
}

func TestGuard(t *testing.T) {
	s := newServer(t)
	s.allowHTTP()
	for _, c := range []struct {
		header, value string
		want          int
	}{
		{"Authorization", "bearer " + token, http.StatusOK},
		{"Authorization", "", http.StatusUnauthorized},
		{"Authorization", token, http.StatusUnauthorized},
		{"Authorization", "Basic " + token, http.StatusUnauthorized},
		{"Authorization", "Bearer " + token[:minToken], http.StatusUnauthorized},
		{"Authorization", "Bearer " + token + "0", http.StatusUnauthorized},
		{"Host", "[::1]:8080", http.StatusOK},
		{"Host", "LOCALHOST", http.StatusOK},
		{"Host", "Paddock.example.com:8080", http.StatusOK},
		{"Host", "", http.StatusForbidden},
		{"Host", "example.com", http.StatusForbidden},
		{"Host", "127.0.0.1.example.com", http.StatusForbidden},
		{"Origin", "http://localhost:3000", http.StatusOK},
		{"Origin", "https://paddock.example.com", http.StatusOK},
		{"Origin", "null", http.StatusForbidden},
		{"Origin", "https://sub.paddock.example.com", http.StatusForbidden},
		{"Origin", "http://localhost@example.com", http.StatusForbidden},
		{"Origin", "http://[", http.StatusForbidden},
	} {
		if got := s.post(c.header, c.value).Code; got != c.want {
			t.Errorf("%s: %q got status %d, want %d", c.header, c.value, got, c.want)
		}
	}
	Equal(t, s.post("Authorization", "").Header().Get("WWW-Authenticate"), "Bearer")
}

func TestHTTPNeedsATokenAndRoots(t *testing.T) {
	s := newServer(t)
	s.allowHTTP()
	Equal(t, Must(s.HTTPToken())(t), token)

	Put(t, s.configDir, Files{"config.toml": ""})
	response := s.post("Origin", "")
	Equal(t, response.Code, http.StatusServiceUnavailable)
	Contains(t, response.Body.String(), "needs roots")

	Put(t, s.configDir, Files{".env": "PADDOCK_HTTP_TOKEN=" + token[:minToken-1]})
	_, err := s.HTTPToken()
	Fails(t, err, "at least 16 random characters")
}
