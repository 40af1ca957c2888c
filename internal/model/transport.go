package model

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

	"github.com/sashabaranov/go-openai"
)

const (
	maxErrorBody = 64 << 10
	drainTime    = 100 * time.Millisecond
)

var httpClient = &http.Client{
	// A redirect would carry the configured headers to a host that the user did not name.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// An exchange is the library's HTTP client for one request. The library builds the URL and the authorization.
// Its types drop fields that providers want back, so the exchange swaps in our body and keeps the response.
type exchange struct {
	headers  map[string]string
	body     []byte
	response *http.Response
}

var errTaken = errors.New("the response was taken")

func (x *exchange) Do(request *http.Request) (_ *http.Response, err error) {
	if x.body != nil {
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(x.body)), int64(len(x.body))
		request.Header.Set("Accept", "application/json, text/event-stream")
	}
	for name, value := range x.headers {
		request.Header.Set(name, value)
	}
	if x.response, err = httpClient.Do(request); err != nil {
		return nil, err
	}
	return nil, errTaken
}

// send makes the request that call builds, and hands the body of a successful response to read.
func (c *Client) send(ctx context.Context, body []byte, call func(context.Context, *openai.Client) error, read func(io.Reader) *fault) *fault {
	limit := cmp.Or(c.IdleTimeout, defaultIdle)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	idle := time.AfterFunc(limit, func() { cancel(errIdle) })
	defer idle.Stop()

	x := &exchange{headers: c.Headers, body: body}
	config := openai.DefaultConfig(c.APIKey)
	config.BaseURL, config.HTTPClient = strings.TrimRight(c.BaseURL, "/"), x
	var f *fault
	if err := call(ctx, openai.NewClientWithConfig(config)); x.response == nil {
		f = c.unreachable(err)
	} else {
		defer x.response.Body.Close()
		c.answered = true
		content := readerFunc(func(p []byte) (int, error) {
			idle.Reset(limit)
			return x.response.Body.Read(p)
		})
		if x.response.StatusCode == http.StatusOK {
			if f = read(content); f == nil {
				// A connection is used again only if its response was read to the end, which normally follows at once.
				idle.Reset(drainTime)
				_, _ = io.Copy(io.Discard, x.response.Body)
			}
		} else {
			refusal, _ := io.ReadAll(io.LimitReader(content, maxErrorBody)) // the status says enough
			f = classify(x.response.StatusCode, x.response.Header, refusal)
		}
	}
	if f != nil && errors.Is(context.Cause(ctx), errIdle) {
		return &fault{kind: passing, what: fmt.Sprintf("sent nothing for %s; if it is only slow, raise the backend's idle_timeout_seconds", limit)}
	}
	return f
}

func (c *Client) post(ctx context.Context, body []byte, parser assembler) *fault {
	return c.send(ctx, body, func(ctx context.Context, library *openai.Client) (err error) {
		// An empty request keeps out the library's checks by model name.
		if c.Responses {
			_, err = library.CreateResponse(ctx, openai.CreateResponseRequest{})
		} else {
			_, err = library.CreateChatCompletion(ctx, openai.ChatCompletionRequest{})
		}
		return err
	}, func(content io.Reader) *fault { return readReply(content, parser) })
}

func (c *Client) unreachable(err error) *fault {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	f := &fault{kind: final, what: fmt.Sprintf("cannot be reached: %v; start the server, or correct the backend's base URL", err)}
	// An address that never worked is a mistake to report at once. One that did may be restarting.
	if dial, ok := errors.AsType[*net.OpError](err); c.answered || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || ok && dial.Op != "dial" && dial.Op != "proxyconnect" {
		f.kind = passing
	}
	return f
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
