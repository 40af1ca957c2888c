package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/model/format"
)

const (
	// defaultIdle allows for a local model that reads a long prompt in silence.
	defaultIdle = 5 * time.Minute
	drainTime   = 100 * time.Millisecond
)

var (
	errIdle  = errors.New("idle")
	errTaken = errors.New("the response was taken")
)

// exchange is the library's HTTP client for one request. The library builds the URL and the authorization.
// Its types drop fields that providers want back, so the exchange swaps in our body and keeps the response.
type exchange struct {
	headers  map[string]string
	body     []byte
	response *http.Response
}

func (x *exchange) Do(request *http.Request) (*http.Response, error) {
	if x.body != nil {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
		request.Body = io.NopCloser(bytes.NewReader(x.body))
		request.ContentLength = int64(len(x.body))
		request.Header.Set("Accept", "application/json, text/event-stream")
	}
	for name, value := range x.headers {
		request.Header.Set(name, value)
	}
	// A redirect would carry the configured headers to a host that the user did not name.
	direct := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := direct.Do(request)
	if err != nil {
		return nil, err
	}
	x.response = response
	return nil, errTaken
}

// send makes the request that call builds, and hands the body of a successful response to read.
func (c *Client) send(
	ctx context.Context,
	body []byte,
	call func(context.Context, format.Endpoint) error,
	read func(io.Reader) *format.Fault,
) *format.Fault {
	limit := cmp.Or(c.IdleTimeout, defaultIdle)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(limit, func() { cancel(errIdle) })
	defer idle.Stop()

	x := &exchange{headers: c.Headers, body: body}
	err := call(ctx, format.Endpoint{BaseURL: strings.TrimRight(c.BaseURL, "/"), APIKey: c.APIKey, HTTP: x})
	var fault *format.Fault
	if x.response == nil {
		fault = c.unreachable(err)
	} else {
		defer x.response.Body.Close()
		c.answered = true
		fault = receive(x.response, idle, limit, read)
	}
	if fault != nil && errors.Is(context.Cause(ctx), errIdle) {
		what := fmt.Sprintf("sent nothing for %s; if it is only slow, raise the backend's idle_timeout_seconds", limit)
		return &format.Fault{Kind: format.Passing, What: what}
	}
	return fault
}

// receive reads a response, and puts off the idle timer at each read.
func receive(response *http.Response, idle *time.Timer, limit time.Duration, read func(io.Reader) *format.Fault) *format.Fault {
	content := readerFunc(func(p []byte) (int, error) {
		idle.Reset(limit)
		return response.Body.Read(p)
	})
	if response.StatusCode != http.StatusOK {
		refusal, _ := io.ReadAll(io.LimitReader(content, format.MaxErrorBody)) // the status says enough
		return format.Classify(response.StatusCode, response.Header, refusal)
	}
	if fault := read(content); fault != nil {
		return fault
	}
	// A connection is used again only if its response was read to the end, which normally follows at once.
	idle.Reset(drainTime)
	_, _ = io.Copy(io.Discard, response.Body)
	return nil
}

func (c *Client) unreachable(err error) *format.Fault {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	what := fmt.Sprintf("cannot be reached: %v; start the server, or correct the backend's base URL", err)
	// An address that never worked is a mistake to report at once. One that did may be restarting.
	if c.answered || failedAfterConnecting(err) {
		return &format.Fault{Kind: format.Passing, What: what}
	}
	return &format.Fault{Kind: format.Final, What: what}
}

func failedAfterConnecting(err error) bool {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return true
	}
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op != "dial" && failure.Op != "proxyconnect"
}

// readerFunc makes a function an io.Reader.
type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
