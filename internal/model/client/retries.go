package client

import (
	"cmp"
	"context"
	"fmt"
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

// adapt reports whether the next request will differ in something that a fault has named.
func (c *Client) adapt(fault *format.Fault, refused turn) bool {
	switch {
	case fault.Kind == format.Refused && refusesThinking(fault.Body):
		return c.dropStaleThinking(refused.messages)
	case fault.Kind == format.Refused && c.adapted.learn(fault.Body):
		return true
	case fault.Kind == format.Refused && refused.mustCall && !c.adapted.noForcing:
		c.adapted.noForcing = true
		return true
	}
	return c.sendFewerPictures(fault, refused.messages)
}

// A turn is what one attempt asks for.
type turn struct {
	messages []model.Message
	tools    []model.Tool
	// mustCall has the server make the model call a tool.
	mustCall bool
}

// nextTry returns how long to wait before another attempt, or the error with which to give up.
func (t *retries) nextTry(ctx context.Context, fault *format.Fault, failure error) (time.Duration, error) {
	t.failed++
	pause := max(fault.Wait, t.pauses.NextBackOff())
	switch {
	case ctx.Err() != nil:
		return 0, context.Cause(ctx)
	case fault.Kind == format.Overflow:
		return 0, &OverflowError{error: failure, Window: fault.Window, Silent: fault.Silent}
	case fault.Kind.CanRemind() && t.reminders < maxReminders:
		t.reminders++
		return 0, nil
	case fault.Kind.CanRemind(), fault.Kind == format.Withheld:
		return 0, UselessError{error: failure, Kind: fault.Kind}
	case fault.Unexplained:
		return 0, UnexplainedError{failure}
	case fault.Kind != format.Passing:
		return 0, failure
	case t.failed >= maxAttempts:
		return 0, fmt.Errorf("%w (tried %d times)", failure, t.failed)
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
