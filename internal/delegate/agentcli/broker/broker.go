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

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/price"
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
	Routes       []Route
	Auth         Auth
	// Allows judges a model, and Price returns its price, or nil.
	Allows func(name string) bool
	Price  func(name string) *price.Price
}

// Route is a path that the broker passes on. It refuses all others.
type Route struct {
	Path string
	// Free is set if a request there costs nothing and is no turn.
	Free bool
}

// Auth says how a provider takes the key: in which header, and after which prefix.
type Auth struct{ Header, Prefix string }

// Bearer sends the key as a bearer token.
var Bearer = Auth{Header: "Authorization", Prefix: "Bearer "}

// Broker is an http.Handler for one delegation.
type Broker struct {
	Upstream
	// Context ends every request. One that its client leaves is still read to its end, since it is paid for.
	Context context.Context
	// Stop ends the delegation, at a limit or when the credential is refused.
	Stop       func(error)
	MaxTurns   int
	MaxCostUSD float64
	// Failed, if set, is told of each request that the provider did not answer as it should.
	Failed func(error)
	// SpentElsewhere, if set, returns a further cost that counts towards MaxCostUSD.
	SpentElsewhere func() float64
	// Before is called before each model request, Metered after it, and Refused for each request that is not passed on.
	Before  func()
	Metered func(turns int, used report.Usage)
	Refused func(reason string)

	// mu lets one request run at a time, so that a limit is checked against all that came before.
	mu    sync.Mutex
	turns int
	used  report.Usage
	cost  float64
	// unpriced is set once a model without a price has answered.
	unpriced bool
	// failure is that of the last request.
	failure error
}

// ErrCredential is matched when the provider refuses the key.
var ErrCredential = errors.New("the provider refused the credential")

func (u Upstream) listRoutes() string {
	var paths []string
	for _, route := range u.Routes {
		paths = append(paths, route.Path)
	}
	return strings.Join(paths, " and ")
}

func reject(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, jsonx.Raw("Paddock: "+message))
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	plainQuery := r.URL.RawQuery == "" || r.URL.RawQuery == "beta=true"
	route := slices.IndexFunc(b.Routes, func(route Route) bool { return route.Path == r.URL.EscapedPath() })
	if r.Method != http.MethodPost || route < 0 || !plainQuery {
		reject(w, http.StatusForbidden, "the broker passes on only POST "+b.listRoutes())
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	body, modelName, err := b.readRequest(w, r)
	if err != nil {
		b.Refused(text.Line(err.Error(), 300))
		reject(w, http.StatusBadRequest, err.Error())
		return
	}
	free := b.Routes[route].Free
	if !free {
		b.Before()
		if err := b.checkLimits(modelName); err != nil {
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
	failure := b.forward(w, r, body, &m)
	if b.Context.Err() == nil || m.answered { // else it was our doing
		b.failure = failure
	}
	if failure != nil && b.Context.Err() == nil && b.Failed != nil {
		b.Failed(failure)
	}
	if m.answered && !free {
		b.count(modelName, m.total(len(body)))
	}
}

// readRequest returns the body of a request that may be passed on, and the model that it names.
func (b *Broker) readRequest(w http.ResponseWriter, r *http.Request) (body []byte, modelName string, err error) {
	body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
	if err != nil {
		return nil, "", err
	}
	modelName, err = b.inspect(body)
	return body, modelName, err
}

func (b *Broker) checkLimits(modelName string) error {
	spent := b.cost
	if b.SpentElsewhere != nil {
		spent += b.SpentElsewhere()
	}
	switch {
	case b.MaxTurns > 0 && b.turns >= b.MaxTurns:
		return report.OutOfTurns(b.MaxTurns)
	case b.MaxCostUSD > 0 && b.Price(modelName) == nil:
		return fmt.Errorf("%w: max_cost_usd cannot be kept, since model %.80q has no price; give it one in pricing.json",
			report.ErrEndpoint, modelName)
	case b.MaxCostUSD > 0 && spent >= b.MaxCostUSD:
		return report.OutOfMoney(b.MaxCostUSD)
	}
	return nil
}

func (b *Broker) count(modelName string, t price.Tokens) {
	b.turns++
	b.used.Reported = true
	b.used.PromptTokens += t.Prompt
	b.used.CachedTokens += t.Read
	b.used.CompletionTokens += t.Output
	listed := b.Price(modelName)
	if listed == nil || b.unpriced {
		b.unpriced = true
		b.used.CostUSD = nil
	} else {
		b.cost += listed.Cost(t, time.Now())
		b.used.CostUSD = new(b.cost)
	}
	b.Metered(b.turns, b.used)
}

// Totals returns what has been used, once no request runs, and the failure of the last request, if it had one.
func (b *Broker) Totals() (turns int, used report.Usage, failure error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.turns, b.used, b.failure
}

// Only these headers pass, in each direction.
var (
	requestHeader = text.Pattern(`(?i)^(accept|content-type|user-agent|anthropic-(version|beta)|x-app|x-stainless-.*|` +
		`x-claude-code-.*|originator|session-id|thread-id|x-client-request-id|x-codex-.*|openai-beta|` +
		`x-openai-internal-codex-responses-lite)$`)
	responseHeader = text.Pattern(`(?i)^(content-type|retry-after(-ms)?|x-should-retry|(x-)?request-id|x-codex-turn-state|` +
		`anthropic-ratelimit-.*)$`)
)

// forward passes a request on, and its reply back through the meter.
func (b *Broker) forward(w http.ResponseWriter, r *http.Request, body []byte, m *meter) error {
	response, err := b.callProvider(r, body)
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
	var refusal text.TailWriter
	for lines.Scan() {
		if !m.answered {
			_, _ = refusal.Write(lines.Bytes())
		}
		m.addLine(lines.Bytes())
		// A gateway may quote the key in an error. If the client has gone, the reply is only metered.
		_, _ = io.WriteString(w, text.Redact(lines.Text(), b.Key)+"\n")
		if len(lines.Bytes()) == 0 {
			_ = http.NewResponseController(w).Flush()
		}
	}
	if response.StatusCode == http.StatusUnauthorized {
		b.Stop(ErrCredential)
	}
	if m.answered {
		return lines.Err()
	}
	if format.Classify(response.StatusCode, response.Header, []byte(refusal.String())).Kind == format.Overflow {
		return fmt.Errorf("the provider answered %s: %w", response.Status, report.ErrContext)
	}
	return fmt.Errorf("the provider answered %s", response.Status)
}

// callProvider sends a request to the provider, with the credential.
func (b *Broker) callProvider(r *http.Request, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(b.Context, http.MethodPost, b.BaseURL+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	copyHeaders(request.Header, r.Header, requestHeader())
	request.Header.Set(b.Auth.Header, b.Auth.Prefix+b.Key)
	// A redirect would carry the credential to a host that the user did not name.
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return direct.Do(request)
}

func copyHeaders(to, from http.Header, names *regexp.Regexp) {
	for name, values := range from {
		if names.MatchString(name) {
			to[name] = values
		}
	}
}
