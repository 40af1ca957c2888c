package box

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// replyGrace is how long past its timeout a call may go unanswered before the guest counts as hung.
const replyGrace = 30 * time.Second

// call makes one call to the guest, which should take at most timeout, unless that is 0.
// Its note is what the model must be told besides the reply.
func (s *Sandbox) call(ctx context.Context, timeout time.Duration, x exchange) (reply wire.Reply, note string, err error) {
	edits := x.request.Write != nil || x.request.Edit != nil
	writes := edits || x.request.Shell != nil || x.request.Exec != nil
	if writes && s.warden != nil {
		select {
		case s.warden.turn <- struct{}{}:
			defer func() { <-s.warden.turn }()
		case <-ctx.Done():
			return reply, "", context.Cause(ctx)
		}
	}
	l, err := s.connect(ctx)
	if err == nil && edits && l.guard != nil {
		err = l.guard.full()
	}
	if err != nil {
		return reply, "", err
	}
	if writes && s.tally != nil {
		s.mu.Lock()
		s.tally.begin()
		s.mu.Unlock()
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout+replyGrace, errors.New("the sandbox did not answer in time"))
		defer cancel()
	}
	reply, err = l.call(ctx, x)

	// Another call may be starting a container. Only protected paths cannot be left to the one after.
	if s.warden != nil {
		s.mu.Lock()
	} else if lockErr := s.mu.LockContext(ctx); lockErr != nil {
		return wire.Reply{}, "", lockErr
	}
	defer s.mu.Unlock()
	var notes []string
	if writes {
		var failure error
		if notes, failure = s.afterWrites(ctx, l); failure != nil {
			s.notify(failure.Error())
			return wire.Reply{}, "", unavailableError{errors.Join(failure, s.disconnect())}
		}
	}
	switch _, secret, scanErr := s.project.uncovered(); {
	case s.link != l && s.scratch != nil:
		return wire.Reply{}, "", unavailableError{errScratchLost}
	case s.link != l:
		reply, err = wire.Reply{}, errors.New("the sandbox was restarted during this call; run it again")
	case errors.Is(err, errLost) && s.scratch != nil:
		return wire.Reply{}, "", unavailableError{fmt.Errorf("%w: %s", errScratchLost, l.fate())}
	case errors.Is(err, errLost):
		s.restart(l.fate())
		err = errors.New("the sandbox died during this call, which may have run in part")
	case scanErr != nil:
		return wire.Reply{}, "", unavailableError{errors.Join(scanErr, s.disconnect())}
	case secret != "":
		s.lostCovers = append(s.lostCovers, time.Now())
		s.restart("the hidden file " + secret + " appeared or was replaced")
		reply, err = wire.Reply{}, errors.New("this call's output is withheld, since it might show a hidden file")
	default:
		s.refreshView(ctx)
	}
	notes = slices.Concat(notes, []string{s.refusals.take()}, s.untold)
	s.untold = nil
	return reply, strings.Join(strings.Fields(strings.Join(notes, " ")), " "), err
}

// afterWrites does what must follow a call that may have written, however it ended. After an error no call may run.
func (s *Sandbox) afterWrites(ctx context.Context, l *link) (notes []string, err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if s.warden != nil {
		if notes, err = s.warden.inspect(ctx, l); err == nil {
			err = s.tally.end()
		}
		if err != nil {
			err = fmt.Errorf("check %s for new protected files yourself, since Paddock could not: %w", s.config.Dir, err)
		}
	}
	if live := s.link == l && !l.mux.IsClosed(); live && l.guard != nil {
		ended := time.Now()
		l.guard.check(ctx)
		if err := l.guard.verdict(); err != nil {
			notes = append(notes, "Stopped: "+err.Error()+".")
		}
		if s.staging != nil && !s.staging.temporary {
			if err := s.staging.record(ctx, l, ended); err != nil {
				notes = append(notes, "The changes could not be recorded: "+err.Error()+".")
			}
		}
	}
	if len(notes) > maxRefusals {
		notes = append(notes[:maxRefusals], fmt.Sprintf("The same was done to %d more.", len(notes)-maxRefusals))
	}
	for _, note := range notes {
		s.notify(note)
	}
	return notes, err
}
