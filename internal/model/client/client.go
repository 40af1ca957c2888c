// Package client talks to model endpoints, and keeps their quirks out of the agent loop.
package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/paddock/paddock/internal/model"
	"github.com/paddock/paddock/internal/model/format"
)

const (
	maxAttempts = 10
	// maxWait is the longest Retry-After that is worth waiting for.
	maxWait = 5 * time.Minute
	// maxReminders bounds the attempts after a reply with no usable text or call.
	maxReminders = 2
)

// Client calls one model on one endpoint, for one conversation: it learns what the endpoint refuses.
type Client struct {
	model.Backend
	// Attempted, if set, is told of every attempt. An error from it ends the retries.
	Attempted func(Attempt) error
	// Log, if set, is told of each retry.
	Log *slog.Logger

	adapted  adaptations
	answered bool // whether the endpoint has ever been reached
	watch    truncationWatch
	cacheKey string
	// firstPause is for tests.
	firstPause time.Duration
}

// Attempt is one request.
type Attempt struct {
	// Usage is nil if none was reported, or nothing was generated.
	Usage *model.Usage
	// Err is nil for the attempt that succeeded.
	Err error
	// Malformed is set if the model wrote a tool call that the endpoint did not take for one.
	Malformed bool
	// Unavailable is set if the endpoint failed in a way that may pass.
	Unavailable bool
}

// MiswrittenError says that the model kept writing its tool calls in a form that the endpoint cannot read.
type MiswrittenError struct{ error }

// UnexplainedError is a bad request whose cause is not known. An overflow is a common one.
type UnexplainedError struct{ error }

// OverflowError says that the conversation does not fit the model's context window.
type OverflowError struct {
	error
	// Window is the window's size in tokens, or 0 if the endpoint did not say.
	Window int
	// Silent is set if the endpoint cut the conversation instead of refusing it.
	Silent bool
}

// Complete asks for the model's next turn, as often as that takes. An error that calls for
// a shorter conversation is an *OverflowError.
func (c *Client) Complete(ctx context.Context, messages []model.Message, tools []model.Tool) (model.Reply, error) {
	tries := c.newRetries()
	sent := messages
	for {
		reply, fault := c.attempt(ctx, sent, tools)
		// A model that has lost the start of its task may well write something of no use.
		if fault == nil || fault.Kind == format.Miswritten || fault.Kind == format.Empty {
			fault = cmp.Or(c.watch.check(sent, reply), fault)
		}
		if fault == nil {
			_ = c.tell(Attempt{Usage: reply.Usage}) // there are no retries left to end
			return reply, nil
		}
		failure := c.explain(fault)
		miswritten := fault.Kind == format.Miswritten
		failed := Attempt{Usage: reply.Usage, Err: failure, Malformed: miswritten, Unavailable: fault.Kind == format.Passing}
		if err := c.tell(failed); err != nil {
			return reply, err
		}
		pause, err := c.nextTry(ctx, tries, fault, failure)
		if err != nil {
			return reply, err
		}
		if miswritten || fault.Kind == format.Empty {
			sent = remind(messages, reply.Message, miswritten)
		}
		if c.Log != nil {
			c.Log.DebugContext(ctx, "retrying a model request",
				"attempt", tries.failed, "pause", pause, "reason", c.reason(fault))
		}
		if err := sleep(ctx, pause); err != nil {
			return reply, err
		}
	}
}

func (c *Client) tell(attempt Attempt) error {
	if c.Attempted == nil {
		return nil
	}
	return c.Attempted(attempt)
}

// retries counts the failures of one turn.
type retries struct {
	failed, reminders int
	pauses            *backoff.ExponentialBackOff
}

func (c *Client) newRetries() *retries {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = cmp.Or(c.firstPause, 250*time.Millisecond)
	pauses.Multiplier = 2
	pauses.MaxInterval = 30 * time.Second
	return &retries{pauses: pauses}
}

// nextTry returns how long to wait before another attempt, or the error with which to give up.
func (c *Client) nextTry(ctx context.Context, tries *retries, fault *format.Fault, failure error) (time.Duration, error) {
	tries.failed++
	pause := max(fault.Wait, tries.pauses.NextBackOff())
	unusable := fault.Kind == format.Miswritten || fault.Kind == format.Empty
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case fault.Kind == format.Overflow:
		return 0, &OverflowError{error: failure, Window: fault.Window, Silent: fault.Silent}
	case fault.Kind == format.Refused && c.adapted.learn(fault.Body):
		return 0, nil
	case unusable && tries.reminders < maxReminders:
		tries.reminders++
		return 0, nil
	case fault.Kind == format.Miswritten:
		return 0, MiswrittenError{failure}
	case fault.Unexplained:
		return 0, UnexplainedError{failure}
	case fault.Kind != format.Passing:
		return 0, failure
	case tries.failed >= maxAttempts:
		return 0, fmt.Errorf("%w (tried %d times)", failure, tries.failed)
	}
	deadline, hasDeadline := ctx.Deadline()
	if pause > maxWait || hasDeadline && time.Until(deadline) < pause {
		return 0, fmt.Errorf("%w; the next try would be in %s, which is too late", failure, pause.Round(time.Second))
	}
	return pause, nil
}

func sleep(ctx context.Context, pause time.Duration) error {
	if pause == 0 {
		return nil
	}
	select {
	case <-time.After(pause):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Client) attempt(ctx context.Context, messages []model.Message, tools []model.Tool) (model.Reply, *format.Fault) {
	api := c.api()
	body := api.Encode(format.Request{
		Backend:             c.Backend,
		Messages:            c.outgoing(messages),
		Tools:               tools,
		MaxCompletionTokens: c.adapted.maxCompletionTokens,
		NoStreamOptions:     c.adapted.noStreamOptions,
		OutputLimit:         c.adapted.outputLimit,
		CacheKey:            c.keyFor(messages, tools),
	})
	assembler := api.NewAssembler()
	read := func(content io.Reader) *format.Fault { return readReply(content, assembler) }
	fault := c.send(ctx, api.Target(c.Backend), body, read)
	reply := assembler.Reply()
	if fault == nil {
		fault = c.tidy(&reply, messages, tools)
		return reply, fault
	}
	if fault.Kind == format.Passing && fault.PerMinute > 0 && fewestTokens(messages) > fault.PerMinute {
		fault.NeverFits()
	}
	if reply.Usage == nil && assembler.Begun() {
		reply.Usage = &model.Usage{
			Prompt:     model.Size(messages, tools) / model.BytesPerToken,
			Completion: reply.Message.Size() / model.BytesPerToken,
			Estimated:  true,
		}
	}
	return reply, fault
}

// keyFor returns the conversation's key for the provider's cache, which a follow-up arrives at too.
// A request with no tools has no next one that could use the cache.
func (c *Client) keyFor(messages []model.Message, tools []model.Tool) string {
	first := slices.IndexFunc(messages, func(m model.Message) bool { return m.Role == "user" })
	if len(tools) == 0 || first < 0 || c.adapted.noCacheKey {
		return ""
	}
	if c.cacheKey == "" {
		c.cacheKey = fmt.Sprintf("paddock-%.12x", sha256.Sum256([]byte(messages[first].Content)))
	}
	return c.cacheKey
}

// origin identifies the endpoint and model without showing a credential in the URL.
func (c *Client) origin() string {
	return fmt.Sprintf("%.6x", sha256.Sum256([]byte(c.BaseURL+" "+c.Model+" "+c.api().originTag)))
}

// outgoing returns the messages as this endpoint may see them: another's reasoning and signatures are refused or worse.
func (c *Client) outgoing(messages []model.Message) []model.Message {
	messages = slices.Clone(messages)
	origin := c.origin()
	for i := range messages {
		m := &messages[i]
		m.ToolCalls = slices.Clone(m.ToolCalls)
		if m.Note.Origin != origin || c.adapted.noEcho {
			m.Echo = model.Echo{}
			for j := range m.ToolCalls {
				m.ToolCalls[j].ExtraContent = nil
			}
		}
		m.Note = model.Note{}
	}
	if c.adapted.alternate || strictModel().MatchString(c.Model) {
		messages = alternating(messages)
	}
	for i := range messages {
		c.adapted.apply(&messages[i])
	}
	return messages
}
