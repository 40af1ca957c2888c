// Package broker stands between an agent CLI in a sandbox and its model provider. It adds the credential, which
// the sandbox never has, to model requests alone, and meters them. Anything in the sandbox can call it.
package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	maxRequest = 32 << 20
	maxLine    = 16 << 20
)

// Upstream is the one provider that a broker calls.
type Upstream struct {
	// BaseURL ends before /v1.
	BaseURL, Key string
	// Anthropic selects the Messages API, and else it is the Responses API.
	Anthropic bool
	// Allows judges a model, and Price returns its price, or nil.
	Allows func(model string) bool
	Price  func(model string) *agent.Price
}

// OAuth reports whether the key is a Claude subscription's token.
func (u Upstream) OAuth() bool { return u.Anthropic && strings.HasPrefix(u.Key, "sk-ant-oat") }

// Broker is an http.Handler for one delegation.
type Broker struct {
	Upstream
	// Context ends every request. One that its client leaves is still read to its end, since it is paid for.
	Context context.Context
	// Stop ends the delegation, at a limit or when the credential is refused.
	Stop       func(error)
	MaxTurns   int
	MaxCostUSD float64
	// Before is called before each model request, Metered after it, and Refused for each request that is not passed on.
	Before  func()
	Metered func(turns int, used agent.Usage)
	Refused func(reason string)

	// mu lets one request run at a time, so that a limit is checked against all that came before.
	mu      sync.Mutex
	turns   int
	used    agent.Usage
	cost    float64
	unknown bool
	failure error
}

// ErrCredential is matched when the provider refuses the key.
var ErrCredential = errors.New("the provider refused the credential")

var (
	routes = map[bool][]string{true: {"/v1/messages", "/v1/messages/count_tokens"}, false: {"/v1/responses", "/v1/responses/compact"}}

	requestHeader = text.Pattern(`(?i)^(accept|content-type|user-agent|anthropic-(version|beta)|x-app|x-stainless-.*|x-claude-code-.*|` +
		`originator|session-id|thread-id|x-client-request-id|x-codex-.*|openai-beta|x-openai-internal-codex-responses-lite)$`)
	responseHeader = text.Pattern(`(?i)^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|x-codex-turn-state)$`)

	client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
)

func reject(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, jsonx.Raw("Paddock: "+message))
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost || !slices.Contains(routes[b.Anthropic], r.URL.EscapedPath()) || r.URL.RawQuery != "" && r.URL.RawQuery != "beta=true" {
		reject(w, http.StatusForbidden, "the broker passes on only POST "+strings.Join(routes[b.Anthropic], " and "))
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	var model string
	if err == nil {
		model, err = b.inspect(body)
	}
	if err != nil {
		b.Refused(text.Line(err.Error(), 300))
		reject(w, http.StatusBadRequest, err.Error())
		return
	}
	free := strings.HasSuffix(r.URL.Path, "count_tokens")
	if !free {
		b.Before()
		if err := b.checkLimits(model); err != nil {
			b.Stop(err)
		}
	}
	if err := context.Cause(b.Context); err != nil {
		reject(w, http.StatusBadRequest, err.Error())
		return
	}
	// A client that stops reading must not hold the broker past the delegation's end.
	defer context.AfterFunc(b.Context, func() { _ = http.NewResponseController(w).SetWriteDeadline(time.Now()) })()
	var m meter
	if b.failure = b.forward(w, r, body, &m); m.answered && !free {
		b.count(model, m.total(len(body)))
	}
}

func (b *Broker) checkLimits(model string) error {
	switch {
	case b.MaxTurns > 0 && b.turns >= b.MaxTurns:
		return fmt.Errorf("stopped at %w (%d) without a final answer; raise it or narrow the task", agent.ErrMaxIterations, b.MaxTurns)
	case b.MaxCostUSD > 0 && b.Price(model) == nil:
		return fmt.Errorf("%w: max_cost_usd cannot be kept, since model %.80q has no price; give it one in pricing.json", agent.ErrEndpoint, model)
	case b.MaxCostUSD > 0 && b.cost >= b.MaxCostUSD:
		return fmt.Errorf("stopped at %w ($%g) without a final answer; raise it or narrow the task", agent.ErrMaxCost, b.MaxCostUSD)
	}
	return nil
}

func (b *Broker) forward(w http.ResponseWriter, r *http.Request, body []byte, m *meter) error {
	request, err := http.NewRequestWithContext(b.Context, http.MethodPost, b.BaseURL+r.URL.RequestURI(), bytes.NewReader(body))
	var response *http.Response
	if err == nil {
		copyHeaders(request.Header, r.Header, requestHeader())
		if b.Anthropic && !b.OAuth() {
			request.Header.Set("X-Api-Key", b.Key)
		} else {
			request.Header.Set("Authorization", "Bearer "+b.Key)
		}
		response, err = client.Do(request)
	}
	if err != nil {
		reject(w, http.StatusBadGateway, "the provider cannot be reached")
		return fmt.Errorf("the provider cannot be reached: %w; check base_url", cmp.Or(errors.Unwrap(err), err))
	}
	defer response.Body.Close()
	copyHeaders(w.Header(), response.Header, responseHeader())
	w.WriteHeader(response.StatusCode)
	m.answered = response.StatusCode == http.StatusOK
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, maxLine)
	for lines.Scan() {
		m.read(lines.Bytes())
		// A gateway may quote the key in an error. If the client has gone, the reply is only metered.
		_, _ = io.WriteString(w, text.Redact(lines.Text(), b.Key)+"\n")
		if len(lines.Bytes()) == 0 {
			_ = http.NewResponseController(w).Flush()
		}
	}
	if response.StatusCode == http.StatusUnauthorized {
		b.Stop(ErrCredential)
	}
	if !m.answered {
		return fmt.Errorf("the provider answered %s", response.Status)
	}
	return lines.Err()
}

func copyHeaders(to, from http.Header, names *regexp.Regexp) {
	for name, values := range from {
		if names.MatchString(name) {
			to[name] = values
		}
	}
}

func (b *Broker) count(model string, t tokens) {
	b.turns++
	b.used.Reported = true
	b.used.PromptTokens += t.fresh + t.read + t.written
	b.used.CachedTokens += t.read
	b.used.CompletionTokens += t.output
	price := b.Price(model)
	if b.unknown, b.used.CostUSD = b.unknown || price == nil, nil; !b.unknown {
		b.cost += t.cost(*price)
		b.used.CostUSD = new(b.cost)
	}
	b.Metered(b.turns, b.used)
}

// Totals returns what has been used, once no request runs, and the failure of the last request, if it had one.
func (b *Broker) Totals() (turns int, used agent.Usage, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.turns, b.used, b.failure
}
