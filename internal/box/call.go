package box

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// replyGrace is how long past its timeout a call may go unanswered before the guest counts as hung.
const replyGrace = 30 * time.Second

// An answer is the guest's reply, and a note of what the model must be told besides.
type answer struct {
	wire.Reply
	note string
}

func isEdit(r wire.Request) bool   { return r.Write != nil || r.Edit != nil }
func canWrite(r wire.Request) bool { return isEdit(r) || r.Shell != nil || r.Exec != nil }

// call makes one call to the guest, which should take at most timeout, unless that is 0. The answer has no secret values.
func (s *Sandbox) call(ctx context.Context, timeout time.Duration, x link.Exchange) (answer, error) {
	s.noteWritten(x.Request)
	reply, err := s.connection.call(ctx, timeout, x)
	return s.mask(x.Request, reply, err)
}

// call makes one call, in a container that shows the project as it is and hides what it must.
func (c *connection) call(ctx context.Context, timeout time.Duration, x link.Exchange) (answer, error) {
	if err := c.awaitServices(ctx, x.Request); err != nil {
		return answer{}, err
	}
	if err := c.awaitInstall(ctx, x.Request); err != nil {
		return answer{}, err
	}
	return c.callAtOnce(ctx, timeout, x)
}

// callAtOnce is call without the wait for services and packages.
func (c *connection) callAtOnce(ctx context.Context, timeout time.Duration, x link.Exchange) (answer, error) {
	direct := c.config.Policy.Mode == policy.ReadWrite
	if direct && canWrite(x.Request) {
		if err := c.writing.LockContext(ctx); err != nil {
			return answer{}, err
		}
		defer c.writing.Unlock()
	}
	l, err := c.beforeCall(ctx, x.Request)
	if err != nil {
		return answer{}, err
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout+replyGrace, errors.New("the sandbox did not answer in time"))
		defer cancel()
	}
	x.Request = c.withDownloads(x.Request)
	reply, callErr := l.Call(ctx, x)

	// Another call may be starting a container. Only what was written to the project itself cannot be left to the next.
	if direct {
		c.mu.Lock()
	} else if err := c.mu.LockContext(ctx); err != nil {
		return answer{}, err
	}
	defer c.mu.Unlock()
	var notes []string
	if canWrite(x.Request) {
		notes = c.afterWrite(ctx, l)
	}
	if err := c.afterCall(ctx, l, callErr); errors.Is(err, ErrUnavailable) {
		return answer{}, err
	} else if err != nil {
		reply = wire.Reply{}
		callErr = err
	}
	note := strings.Join(append(notes, c.notices.take()...), " ")
	return answer{Reply: reply, note: strings.Join(strings.Fields(note), " ")}, callErr
}

// beforeCall returns a container that is ready for the request.
func (c *connection) beforeCall(ctx context.Context, request wire.Request) (*link.Link, error) {
	if err := c.mu.LockContext(ctx); err != nil {
		return nil, err
	}
	defer c.mu.Unlock()
	l, err := c.connectLocked(ctx)
	if err != nil || !isEdit(request) {
		return l, err
	}
	return l, c.workspace.DiskFull()
}

// afterWrite lets the workspace deal with what a call may have written, even if its caller has given up.
func (c *connection) afterWrite(ctx context.Context, l *link.Link) []string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), link.TransferTimeout)
	defer cancel()
	notes := c.workspace.AfterWrite(ctx, l)
	if len(notes) > maxListed {
		notes = append(notes[:maxListed], fmt.Sprintf("There are %d more such notes.", len(notes)-maxListed))
	}
	for _, note := range notes {
		c.notices.notify(note)
	}
	return notes
}

// afterCall checks that the container that answered was sound to the end. If it was not, the reply must not be used.
func (c *connection) afterCall(ctx context.Context, l *link.Link, callErr error) error {
	w := c.workspace
	if c.link != l {
		if err := w.Irreplaceable(); err != nil {
			return unavailableError{err}
		}
		return errors.New("the sandbox was restarted during this call; run it again")
	}
	if errors.Is(callErr, link.ErrLost) {
		if err := w.Irreplaceable(); err != nil {
			return unavailableError{fmt.Errorf("%w: %s", err, l.Fate())}
		}
		c.restart(l.Fate())
		return errors.New("the sandbox died during this call, which may have run in part")
	}
	gap, err := w.Uncovered()
	if err != nil {
		return unavailableError{errors.Join(err, c.disconnect())}
	}
	if gap.Secret != "" {
		w.CoverLost()
		c.restart("the hidden file " + gap.Secret + " appeared or was replaced")
		return errors.New("this call's output is withheld, since it might show a hidden file")
	}
	c.restartIfOutdated(ctx)
	return nil
}
