// Package model talks to OpenAI-compatible endpoints, and keeps their quirks out of the agent loop.
package model

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/paddock/paddock/internal/jsonx"
	"github.com/paddock/paddock/internal/text"
)

const maxReply = 16 << 20

// Client calls one model on one endpoint.
type Client struct {
	BaseURL, Model, APIKey string
	Headers                map[string]string
	// ExtraBody is added to each request. No optional parameter is sent otherwise.
	ExtraBody map[string]json.RawMessage
}

// A redirect would carry the configured headers to a host that the user did not name.
var httpClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// Complete asks for the model's next turn.
func (c *Client) Complete(ctx context.Context, messages []Message, tools []Tool) (Reply, error) {
	x := &exchange{client: c, body: c.chatRequest(messages, tools)}
	config := openai.DefaultConfig(c.APIKey)
	config.BaseURL, config.HTTPClient = strings.TrimRight(c.BaseURL, "/"), x
	// The library builds the URL and the authorization. Its types drop fields that providers want
	// back, so the exchange swaps in our body and keeps the response.
	_, err := openai.NewClientWithConfig(config).CreateChatCompletion(ctx, openai.ChatCompletionRequest{})
	if x.response == nil {
		return Reply{}, c.unreachable(ctx, err)
	}
	defer x.response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(x.response.Body, maxReply+1))
	switch {
	case err != nil:
		return Reply{}, c.unreachable(ctx, err)
	case len(body) > maxReply:
		return Reply{}, c.failure("sent a reply over the limit of 16 MiB")
	case x.response.StatusCode != http.StatusOK:
		return Reply{}, c.failure(fmt.Sprintf("answered %s: %s%s", x.response.Status, errorMessage(body), remedy(x.response.StatusCode)))
	}
	reply, err := parseChat(body, messages)
	if err != nil {
		return reply, c.failure(err.Error())
	}
	return reply, nil
}

func (c *Client) chatRequest(messages []Message, tools []Tool) []byte {
	type function struct {
		Type     string `json:"type"`
		Function Tool   `json:"function"`
	}
	body := map[string]json.RawMessage{}
	maps.Copy(body, c.ExtraBody)
	body["model"], body["messages"] = jsonx.Raw(c.Model), jsonx.Raw(messages)
	var functions []function
	for _, tool := range tools {
		functions = append(functions, function{"function", tool})
	}
	if len(functions) > 0 {
		body["tools"] = jsonx.Raw(functions)
	}
	return jsonx.Raw(body)
}

// An exchange is the library's HTTP client for one request.
type exchange struct {
	client   *Client
	body     []byte
	response *http.Response
}

var errTaken = errors.New("the response was taken")

func (x *exchange) Do(request *http.Request) (_ *http.Response, err error) {
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(x.body)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(x.body)), int64(len(x.body))
	for name, value := range x.client.Headers {
		request.Header.Set(name, value)
	}
	if x.response, err = httpClient.Do(request); err != nil {
		return nil, err
	}
	return nil, errTaken
}

func (c *Client) unreachable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	return c.failure(fmt.Sprintf("cannot be reached: %v; start the server, or correct the backend's base URL", err))
}

// failure names the endpoint, and keeps credentials out of what it quotes.
func (c *Client) failure(what string) error {
	endpoint := "?"
	if parsed, err := url.Parse(c.BaseURL); err == nil {
		endpoint = parsed.Scheme + "://" + parsed.Host + parsed.Path
	}
	return fmt.Errorf("the model endpoint %s %s", endpoint, text.Line(c.redact(what), 1000))
}

// shortestSecret keeps placeholders such as "none" from being blanked wherever the word occurs.
const shortestSecret = 8

func (c *Client) redact(s string) string {
	secrets := []string{c.APIKey}
	for _, value := range c.Headers {
		secrets = append(secrets, strings.TrimPrefix(value, "Bearer "))
	}
	for _, secret := range secrets {
		if len(secret) >= shortestSecret {
			s = strings.ReplaceAll(s, secret, "[redacted]")
		}
	}
	return s
}

func remedy(status int) string {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return "; check the backend's API key"
	case http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusMovedPermanently, http.StatusFound, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return "; check the model's name and the base URL, which usually ends in /v1"
	}
	return ""
}
