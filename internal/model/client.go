// Package model talks to OpenAI-compatible endpoints, and keeps their quirks out of the agent loop.
package model

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	maxAttempts = 10
	// maxWait is the longest Retry-After that is worth waiting for.
	maxWait = 5 * time.Minute
	// maxReminders bounds the attempts after a reply with no usable text or call.
	maxReminders = 2
	// defaultIdle allows for a local model that reads a long prompt in silence.
	defaultIdle = 5 * time.Minute
)

// Client calls one model on one endpoint, for one conversation: it learns what the endpoint refuses.
type Client struct {
	BaseURL, Model, APIKey string
	Headers                map[string]string
	// ExtraBody is added to each request. No optional parameter is sent otherwise.
	ExtraBody map[string]json.RawMessage
	// Responses selects the Responses API in place of chat completions.
	Responses bool
	Effort    string
	NoStream  bool
	// CachePoints marks the prefix to cache, for providers that cache nothing else.
	CachePoints bool
	// IdleTimeout ends an attempt during which no byte has come for that long.
	IdleTimeout time.Duration
	// Attempted, if set, is told of every attempt. An error from it ends the retries.
	Attempted func(Attempt) error

	adapted  adaptations
	answered bool // whether the endpoint has ever been reached
	watch    truncationWatch
	// firstPause is for tests.
	firstPause time.Duration
}

// Attempt is one request.
type Attempt struct {
	// Usage is nil if none was reported, or nothing was generated.
	Usage *Usage
	// Err is nil for the attempt that succeeded.
	Err error
	// Malformed is set if the model wrote a tool call that the endpoint did not take for one.
	Malformed bool
}

// Complete asks for the model's next turn, as often as that takes. An error that calls for
// a shorter conversation is an *OverflowError.
func (c *Client) Complete(ctx context.Context, messages []Message, tools []Tool) (Reply, error) {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.MaxInterval = cmp.Or(c.firstPause, 250*time.Millisecond), 2, 30*time.Second
	sent, reminders := messages, 0
	for attempt := 1; ; attempt++ {
		reply, f := c.attempt(ctx, sent, tools)
		if f == nil {
			f = c.watch.check(messages, reply)
		}
		var err error
		if f != nil {
			err = c.explain(f)
		}
		if c.Attempted != nil {
			if stop := c.Attempted(Attempt{reply.Usage, err, f != nil && f.kind == miswritten}); stop != nil && f != nil {
				return reply, stop
			}
		}
		if f == nil {
			return reply, nil
		}
		pause := max(f.wait, pauses.NextBackOff())
		switch {
		case ctx.Err() != nil:
			return reply, context.Cause(ctx)
		case f.kind == overflow:
			return reply, &OverflowError{err, f.window, f.silent}
		case f.kind == refused && c.adapt(f):
			continue
		case f.kind == miswritten && reminders < maxReminders, f.kind == empty && reminders < maxReminders:
			if reminders++; f.kind == miswritten {
				sent = remind(messages, reply.Message)
			}
			continue
		case f.kind == miswritten:
			return reply, MiswrittenError{err}
		case f.kind != passing:
			return reply, err
		case attempt >= maxAttempts:
			return reply, fmt.Errorf("%w (tried %d times)", err, attempt)
		}
		if deadline, set := ctx.Deadline(); pause > maxWait || set && time.Until(deadline) < pause {
			return reply, fmt.Errorf("%w; the next try would be in %s, which is too late", err, pause.Round(time.Second))
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return reply, context.Cause(ctx)
		}
	}
}

// MiswrittenError says that the model kept writing its tool calls in a form that the endpoint cannot read.
type MiswrittenError struct{ error }

// OverflowError says that the conversation does not fit the model's context window.
type OverflowError struct {
	error
	// Window is the window's size in tokens, or 0 if the endpoint did not say.
	Window int
	// Silent is set if the endpoint cut the conversation instead of refusing it.
	Silent bool
}

func (c *Client) attempt(ctx context.Context, messages []Message, tools []Tool) (Reply, *fault) {
	body, parser := c.chatRequest, assembler(&chatAssembler{})
	if c.Responses {
		body, parser = c.responsesRequest, &responseAssembler{}
	}
	f := c.post(ctx, body(c.outgoing(messages), tools), parser)
	reply := parser.reply()
	if f != nil {
		if written := reply.Message.Size(); reply.Usage == nil && parser.begun() {
			reply.Usage = &Usage{Prompt: Size(messages, tools) / BytesPerToken, Completion: written / BytesPerToken, Estimated: true}
		}
		return reply, f
	}
	return reply, c.tidy(&reply, messages, tools)
}

// origin identifies the endpoint and model without showing a credential in the URL.
func (c *Client) origin() string {
	return fmt.Sprintf("%.6x", sha256.Sum256(fmt.Append(nil, c.BaseURL, " ", c.Model, " ", c.Responses)))
}

// outgoing returns the messages as this endpoint may see them: another's reasoning and signatures are refused or worse.
func (c *Client) outgoing(messages []Message) []Message {
	messages, origin := slices.Clone(messages), c.origin()
	for i := range messages {
		m := &messages[i]
		if m.ToolCalls = slices.Clone(m.ToolCalls); m.Note.Origin != origin {
			m.Echo = Echo{}
			for j := range m.ToolCalls {
				m.ToolCalls[j].ExtraContent = nil
			}
		}
		m.Note = Note{}
		c.adapted.apply(m)
	}
	return messages
}

var errIdle = errors.New("idle")
