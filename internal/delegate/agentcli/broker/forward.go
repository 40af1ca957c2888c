package broker

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/model/format"
	"github.com/paddock/paddock/internal/text"
)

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
