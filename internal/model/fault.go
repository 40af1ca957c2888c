package model

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
)

type faultKind int

const (
	final      faultKind = iota // nothing helps
	passing                     // a later attempt may succeed
	refused                     // another wording of the request may
	overflow                    // a shorter conversation may
	miswritten                  // the model wrote a call that the endpoint could not read
	empty                       // the model wrote nothing
)

// A fault is why an attempt failed.
type fault struct {
	kind faultKind
	// what continues "the model endpoint ...".
	what string
	// body is all that the endpoint said, in lower case.
	body   string
	wait   time.Duration
	window int
	silent bool
}

// problem is an error in any of the shapes that endpoints send.
type problem struct {
	Error    json.RawMessage
	Message  json.RawMessage
	Code     json.RawMessage
	Metadata struct{ Raw json.RawMessage }
}

func parseProblem(body []byte) (p problem) {
	_ = json.Unmarshal(bytes.Trim(body, "[] \r\n"), &p) // a body that is not JSON is its own message
	return p
}

func reportsError(body []byte) bool { return present(parseProblem(body).Error) }

// describe returns an error body's message, and the HTTP status that it names, if any.
func describe(body []byte) (message string, status int) {
	if json.Unmarshal(body, &message) == nil {
		return message, 0
	}
	switch p := parseProblem(body); {
	case present(p.Error) && len(body) <= maxErrorBody:
		return describe(p.Error)
	case present(p.Message):
		message, _ = describe(p.Message)
		if present(p.Metadata.Raw) { // a router's own message only says that the provider failed
			cause, _ := describe(p.Metadata.Raw)
			message += ": " + cause
		}
		status, _ = strconv.Atoi(strings.Trim(string(p.Code), `"`))
		return message, status
	}
	return string(body), 0
}

var (
	rateLimited = text.Pattern(`rate.?limit|too many requests|resource_exhausted|throttl`)
	outOfQuota  = text.Pattern(`insufficient_quota|per.?day|insufficient.balance`)
	overflowed  = text.Pattern(`context_length_exceeded|maximum context length is|exceeds? the (available )?context|longer than the maximum model length|exceed_context_size|` +
		`trying to keep the first|(greater|longer) than the context length|context size has been exceeded|prompt (is )?too long|input token count.*exceeds the maximum|exceeded model token limit`)
	windowSize = text.Pattern(`(?:"n_ctx": ?|maximum context length is |maximum model length of |context length of only |tokens allowed \(|token limit: |tokens (?:>|\\u003e) )(\d{3,8})`)
	retryDelay = text.Pattern(`"retrydelay": ?"([\d.]+s)"`)
	unparsed   = text.Pattern(`failed to parse (tool call|input)|error parsing tool call|tool_use_failed`)
)

// classify judges an error. The status is 0 for one that came inside a successful response.
func classify(status int, header http.Header, body []byte) *fault {
	body = body[:min(len(body), maxErrorBody)]
	message, named := describe(body)
	f := &fault{what: "reported an error: " + message, body: strings.ToLower(string(body))}
	if status != 0 {
		f.what = fmt.Sprintf("answered %d %s: %s", status, http.StatusText(status), message)
	} else if named >= 400 && named < 600 {
		status = named
	}
	var asksToWait bool
	f.wait, asksToWait = retryAfter(header, f.body)
	switch {
	case outOfQuota().MatchString(f.body) && (status == 429 || status == 402 || status == 0), status == 402 && !asksToWait:
		f.what += "; add credit, or wait for the quota to renew"
	case status == 429, status == 402, rateLimited().MatchString(f.body):
		f.kind = passing
	case overflowed().MatchString(f.body), status == http.StatusRequestEntityTooLarge:
		if size := windowSize().FindStringSubmatch(f.body); size != nil {
			f.window, _ = strconv.Atoi(size[1])
		}
		f.kind = overflow
	case unparsed().MatchString(f.body):
		return miswrittenCall(message)
	case status == 0, status == 408, status == 409, status >= 500 && status != 501:
		f.kind = passing
	default:
		f.kind, f.what = refused, f.what+remedy(status, f.body)
	}
	return f
}

func retryAfter(header http.Header, body string) (time.Duration, bool) {
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		return time.Until(date), true
	}
	candidates := []string{header.Get("Retry-After-Ms") + "ms", header.Get("Retry-After") + "s"}
	if delay := retryDelay().FindStringSubmatch(body); delay != nil {
		candidates = append(candidates, delay[1])
	}
	for _, candidate := range candidates {
		if wait, err := time.ParseDuration(candidate); err == nil {
			return wait, true
		}
	}
	return 0, false
}

func remedy(status int, body string) string {
	switch {
	case strings.Contains(body, "reasoning_effort") && strings.Contains(body, "tools"), strings.Contains(body, "v1/responses"):
		return `; set the backend's "api" to "responses", or its "effort" to "none"`
	case strings.Contains(body, "does not support tools"), strings.Contains(body, "tool-call-parser"), strings.Contains(body, "--jinja"):
		return "; a delegate needs a model and a server that can call tools"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "; check the backend's API key"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status/100 == 3:
		return "; check the model's name and the base URL, which usually ends in /v1"
	}
	return ""
}

// finishFault judges a finish reason. Only failures count: "stop" also comes with tool calls.
func finishFault(reason string) *fault {
	f := &fault{what: fmt.Sprintf("ended its reply with the reason %q", reason)}
	switch reason {
	case "error", "network_error", "abort", "aborted", "insufficient_system_resource":
		f.kind = passing
	case "model_context_window_exceeded":
		f.kind = overflow
	case "content_filter", "sensitive":
		f.what += "; the provider's filter refuses this conversation, so reword the task or use another backend"
	default:
		return nil
	}
	return f
}

func notAReply(body []byte) *fault {
	return &fault{what: "did not answer with a completion; check the base URL, which usually ends in /v1. It sent: " + text.Head(string(body), maxErrorBody)}
}

// explain names the endpoint, and keeps credentials out of what it quotes.
func (c *Client) explain(f *fault) error {
	parsed, _ := url.Parse(c.BaseURL)
	parsed = cmp.Or(parsed, &url.URL{})
	what := c.redact(f.what, false)
	// The remedy is at the end.
	if len(what) > 1000 {
		what = text.Head(what, 700) + " … " + text.Tail(what, 250)
	}
	return fmt.Errorf("the model endpoint %s://%s%s %s", parsed.Scheme, parsed.Host, parsed.Path, text.Line(what, 1000))
}
