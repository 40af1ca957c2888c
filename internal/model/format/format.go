// Package format is what the model client needs of a wire format, and what the formats have in common.
package format

import (
	"context"
	"encoding/json"
	"maps"

	"github.com/sashabaranov/go-openai"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/text/jsonx"
)

const (
	// MaxReply bounds what is kept of a reply, and any one event.
	MaxReply = 16 << 20
	// MaxCalls bounds the tool calls of a reply.
	MaxCalls = 256
)

// Format is one model API.
type Format interface {
	// Encode returns the body of a request.
	Encode(Request) []byte
	// Post sends an empty request to the API's URL, with its authorization.
	// The endpoint's HTTP client puts in the body, and keeps the response for itself.
	Post(context.Context, Endpoint) error
	// NewAssembler returns what reads one reply.
	NewAssembler() Assembler
}

// Assembler builds a reply from the JSON payloads of one API.
type Assembler interface {
	// Add takes one event of a stream, or with whole the body of a reply that is not streamed.
	Add(payload []byte, whole bool) *Fault
	// Begun reports whether the model has started to write.
	Begun() bool
	// Ended reports whether the model has said that it is done.
	Ended() bool
	// Reply returns what has come so far.
	Reply() model.Reply
}

// Endpoint is where a request goes, and the client that must carry it.
type Endpoint struct {
	BaseURL, APIKey string
	HTTP            openai.HTTPDoer
}

// Library returns a client that builds the URLs and the authorization of OpenAI's APIs.
func (e Endpoint) Library() *openai.Client {
	config := openai.DefaultConfig(e.APIKey)
	config.BaseURL = e.BaseURL
	config.HTTPClient = e.HTTP
	return openai.NewClientWithConfig(config)
}

// Request asks for a model's next turn.
type Request struct {
	Backend  model.Backend
	Messages []model.Message
	Tools    []model.Tool
	// MaxCompletionTokens is set once the endpoint has refused max_tokens, and NoStreamOptions likewise.
	MaxCompletionTokens, NoStreamOptions bool
	// OutputLimit is the most that the endpoint has said a reply may have, or 0.
	OutputLimit int
	// CacheKey sends a conversation's requests to the machine that has cached its start. It is empty if it is refused.
	CacheKey string
}

// WithCacheKey adds the key to a body of one of OpenAI's APIs. The user's own wins, and null turns it off.
func (r Request) WithCacheKey(body Object) Object {
	const field = "prompt_cache_key"
	own, set := body[field]
	switch {
	case set && !Present(own):
		delete(body, field)
	case !set && r.CacheKey != "":
		body[field] = jsonx.Raw(r.CacheKey)
	}
	return body
}

// Object is a JSON object whose values stay as they were written.
type Object = map[string]json.RawMessage

// Body starts a body with what the APIs share. The output limit gets the name that this endpoint takes.
func (r Request) Body(outputLimit string) Object {
	body := Object{}
	maps.Copy(body, r.Backend.ExtraBody)
	if limit, set := body["max_tokens"]; set {
		delete(body, "max_tokens")
		body[outputLimit] = limit
	}
	body["model"] = jsonx.Raw(r.Backend.Model)
	if !r.Backend.NoStream {
		body["stream"] = jsonx.Raw(true)
	}
	return body
}

// Present reports whether a field came, and is not null.
func Present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }
