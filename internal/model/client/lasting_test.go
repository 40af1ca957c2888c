package client

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
	. "github.com/paddock/paddock/internal/testenv"
)

func TestALastingErrorFailsAtOnce(t *testing.T) {
	for response, remedy := range map[string]string{
		`{"error":"Unexpected endpoint or method. (POST /chat/completions)"}`:                                          "ends in /v1",
		`{"error":{"message":"Incorrect API key provided"}}`:                                                           "API key",
		"500\n" + `{"error":{"message":"model 'qwen3.5' not found"}}`:                                                  "model's name",
		"429\n" + `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`:      "limit on spending",
		"429\n" + `{"code":"SPEND_LIMIT_EXCEEDED"}`:                                                                    "limit on spending",
		"429\n" + `{"type":"usage_limit_reached","message":"The usage limit has been reached"}`:                        "quota to renew",
		"429\n" + `{"error":{"message":"ExceededBudget: Budget has been exceeded! Current cost: 5.1, Max budget: 5"}}`: "add credit",
		"401\nInsufficient balance. Manage your billing here":                                                          "add credit",
		"407\n": "proxy wants a login",
	} {
		p := newPeer(t, response)
		_, err := p.ask()
		Fails(t, err, remedy)
		Equal(t, len(p.sent), 1)
	}
	for _, passing := range []string{
		"429\n" + `{"error":{"type":"rate_limit_error","message":"Slow down; see example.com/usage-limits"}}`,
		`{"error":{"message":"The model is overloaded"}}`, "503\nno model is loaded yet",
	} {
		Must(newPeer(t, passing, fine).ask())(t)
	}
}

func TestAnEndpointThatCannotBeReachedHasTheRightRemedy(t *testing.T) {
	private := httptest.NewUnstartedServer(nil)
	private.Config.ErrorLog = log.New(io.Discard, "", 0)
	private.StartTLS()
	defer private.Close()
	p := newPeer(t, fine)
	for address, remedy := range map[string]string{private.URL: "SSL_CERT_FILE", strings.Replace(p.BaseURL, "http", "https", 1): "with http://"} {
		p.BaseURL = address
		_, err := p.ask()
		Fails(t, err, remedy)
		Lacks(t, err.Error(), "start the server", "tried")
	}
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusProxyAuthRequired) }))
	through := &http.Transport{Proxy: http.ProxyURL(Must(url.Parse(proxy.URL))(t))}
	for _, remedy := range []string{"proxy wants a login", "check the proxy"} {
		_, err := through.RoundTrip(Must(http.NewRequestWithContext(t.Context(), http.MethodGet, private.URL, nil))(t)) //nolint:bodyclose // It fails.
		Contains(t, p.unreachable(err).What, remedy)
		proxy.Close()
	}
}

func TestABaseURLWithAQuery(t *testing.T) {
	for name, api := range apis {
		target := api.Target(model.Backend{BaseURL: "https://example.com/v1/?api-version=2025-04-01", APIKey: inventedKey})
		Equal(t, target.URL, "https://example.com"+dialects[name].path+"?api-version=2025-04-01")
		Equal(t, target.Header.Get("Api-Key"), inventedKey)
	}
	p := newPeer(t, "401\nbad key other-invented-42")
	p.BaseURL += "?key=other-invented-42"
	_, err := p.ask()
	Lacks(t, err.Error(), "other-invented-42")
}

func TestAStreamThatRepeatsItselfIsCutOff(t *testing.T) {
	events := map[string]string{
		"chat":      `{"choices":[{"delta":{"reasoning":"%s"}}]}`,
		"responses": `{"type":"response.output_text.delta","delta":"%s"}`,
		"messages":  messagesDelta(0, `"text":"%s"`),
	}
	paragraph := strings.Repeat("I should look at it once more. ", 30) + "But wait. "
	for api, event := range events {
		for _, piece := range []func(int) string{
			func(int) string { return "I will check the file. " },
			func(i int) string {
				return (paragraph + paragraph)[i*17%len(paragraph):][:17]
			},
			func(i int) string { return fmt.Sprintf("Step %d: I check the file again. ", i) },
		} {
			endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				for i := 0; r.Context().Err() == nil; i++ {
					if _, err := io.WriteString(w, stream(fmt.Sprintf(event, piece(i%20000)))); err != nil {
						return
					}
				}
			}))
			c := Client{Backend: model.Backend{BaseURL: endless.URL, API: api}}
			_, err := c.Complete(t.Context(), []model.Message{{Role: "user", Content: "x"}}, nil)
			useless, _ := errors.AsType[UselessError](err)
			Equal(t, useless.Kind, format.Runaway)
			endless.Close()
		}
	}
	var table, zeros []string
	for i := range 3000 {
		table = append(table, fmt.Sprintf(`{"content":"| row | %d | is | in | order |\n"}`, i))
		zeros = append(zeros, `{"tool_calls":[{"index":0,"function":{"name":"ls","arguments":"0, 0, "}}]}`)
	}
	Must(newPeer(t, deltas(table...)).ask())(t)
	Must(newPeer(t, deltas(zeros...)).ask())(t)
}
