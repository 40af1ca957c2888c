package format

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/text"
)

// MaxErrorBody bounds what is read of an error.
const MaxErrorBody = 64 << 10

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

// ReportsError reports whether a body holds an error, whatever its status was.
func ReportsError(body []byte) bool { return Present(parseProblem(body).Error) }

// describe returns an error body's message, and the HTTP status that it names, if any.
func describe(body []byte) (message string, status int) {
	if json.Unmarshal(body, &message) == nil {
		return message, 0
	}
	p := parseProblem(body)
	if Present(p.Error) && len(body) <= MaxErrorBody {
		return describe(p.Error)
	}
	if !Present(p.Message) {
		return string(body), 0
	}
	message, _ = describe(p.Message)
	if Present(p.Metadata.Raw) { // a router's own message only says that the provider failed
		cause, _ := describe(p.Metadata.Raw)
		message += ": " + cause
	}
	status, _ = strconv.Atoi(strings.Trim(string(p.Code), `"`))
	return message, status
}

var (
	rateLimited = text.Pattern(`rate.?limit|too many requests|resource_exhausted|throttl`)
	outOfQuota  = text.Pattern(`insufficient_quota|per.?day|insufficient.balance`)
	overflowed  = text.Pattern(`context_length_exceeded|maximum context length is|exceeds? the (available )?context|` +
		`longer than the maximum model length|exceed_context_size|trying to keep the first|` +
		`(greater|longer) than the context length|context size has been exceeded|prompt (is )?too long|` +
		`input token count.*exceeds the maximum|exceeded model token limit|exceeds? context limit`)
	windowSize = text.Pattern(`(?:"n_ctx": ?|maximum context length is |maximum model length of |` +
		`context length of only |tokens allowed \(|token limit: |max size: |tokens (?:>|\\u003e) )(\d{3,8})`)
	retryDelay = text.Pattern(`"retrydelay": ?"([\d.]+s)"`)

	// perMinute matches a limit on tokens, and tooLarge says that one request alone is over it.
	perMinute = text.Pattern(`(?:\(\w*tpm\)|tokens per min\w*)\W+limit:? ([\d,]+)|([\d,]+) input tokens per minute`)
	tooLarge  = text.Pattern(`request (body |is )?too large`)
	requested = text.Pattern(`requested:? ~?([\d,]+)`)
	// misordered comes from a chat template, which some servers report as their own failure.
	misordered = text.Pattern(`roles must alternate|unexpected role|expected last role`)
	// otherCause matches a bad request that a shorter conversation cannot mend.
	otherCause = text.Pattern(`credit|billing|api.?key|policy|moderation|(unknown|unsupported|unrecognized) (model|param|field)`)
	unparsed   = text.Pattern(`failed to parse (tool call|input)|error parsing tool call|tool_use_failed`)
)

// Classify judges an error. The status is 0 for one that came inside a successful response.
func Classify(status int, header http.Header, body []byte) *Fault {
	body = body[:min(len(body), MaxErrorBody)]
	message, named := describe(body)
	f := &Fault{What: "reported an error: " + message, Body: strings.ToLower(string(body))}
	if status != 0 {
		f.What = fmt.Sprintf("answered %d %s: %s", status, http.StatusText(status), message)
	} else if named >= 400 && named < 600 {
		status = named
	}
	wait, asksToWait := retryAfter(header, f.Body)
	f.Wait = wait
	unpaid := status == http.StatusPaymentRequired
	throttled := status == http.StatusTooManyRequests
	quotaIsUsed := (throttled || unpaid || status == 0) && outOfQuota().MatchString(f.Body)
	f.PerMinute = numberIn(perMinute(), f.Body)
	overTheMinute := f.PerMinute > 0 && numberIn(requested(), f.Body) > f.PerMinute
	switch {
	case overTheMinute, tooLarge().MatchString(f.Body) && (throttled || f.PerMinute > 0):
		f.NeverFits()
	case quotaIsUsed, unpaid && !asksToWait:
		f.What += "; add credit, or wait for the quota to renew"
	case throttled, unpaid, rateLimited().MatchString(f.Body):
		f.Kind = Passing
	case overflowed().MatchString(f.Body), status == http.StatusRequestEntityTooLarge:
		f.Kind = Overflow
		f.Window = numberIn(windowSize(), f.Body)
	case Misordered(f.Body):
		f.Kind = Refused
	case unparsed().MatchString(f.Body):
		return MiswrittenCall(message)
	case mayPass(status):
		f.Kind = Passing
	default:
		f.Kind = Refused
		advice := remedy(status, f.Body)
		f.What += advice
		isBadRequest := status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
		f.Unexplained = isBadRequest && advice == "" && !otherCause().MatchString(f.Body)
	}
	return f
}

// NeverFits makes a fault that of a request which is larger than the provider allows in a whole minute.
func (f *Fault) NeverFits() {
	f.Kind = Overflow
	f.Window = f.PerMinute
	f.What += "; this one request is over the provider's limit on tokens in a minute, so waiting cannot help: " +
		"raise that limit, or lower max_tokens in the backend's extra_body"
}

// Misordered reports whether a refusal, in lower case, is about the order of the roles.
func Misordered(body string) bool { return misordered().MatchString(body) }

// numberIn returns the number in the one group of a pattern that matches, or 0.
func numberIn(pattern *regexp.Regexp, body string) int {
	groups := pattern.FindStringSubmatch(body)
	if groups == nil {
		return 0
	}
	number, _ := strconv.Atoi(strings.ReplaceAll(strings.Join(groups[1:], ""), ",", ""))
	return number
}

func mayPass(status int) bool {
	switch status {
	case 0, http.StatusRequestTimeout, http.StatusConflict:
		return true
	case http.StatusNotImplemented:
		return false
	}
	return status >= http.StatusInternalServerError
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
	says := func(words string) bool { return strings.Contains(body, words) }
	redirected := status >= 300 && status < 400
	switch {
	case says("reasoning_effort") && says("tools"), says("v1/responses"):
		return `; set the backend's "api" to "responses", or its "effort" to "none"`
	case says("adaptive"), says("output_config"):
		return `; this model takes no "effort", so leave that out, and set "thinking" in the backend's extra_body`
	case says("does not support tools"), says("tool-call-parser"), says("--jinja"):
		return "; a delegate needs a model and a server that can call tools"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return "; check the backend's API key"
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, redirected:
		return "; check the model's name and the base URL, which usually ends in /v1"
	}
	return ""
}
