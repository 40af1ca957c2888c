package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/wire"
)

// replyGrace is how long past its timeout a call may go unanswered before the guest counts as hung.
const replyGrace = 30 * time.Second

// call makes one call to the guest, which should take at most timeout, unless that is 0.
// Its note is what the model must be told besides the reply.
func (s *Sandbox) call(ctx context.Context, timeout time.Duration, x exchange) (reply wire.Reply, note string, err error) {
	l, err := s.connect(ctx)
	if err != nil {
		return reply, "", err
	}
	edits := x.request.Write != nil || x.request.Edit != nil
	if edits && l.guard != nil {
		if err := l.guard.full(); err != nil {
			return reply, "", err
		}
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout+replyGrace, errors.New("the sandbox did not answer in time"))
		defer cancel()
	}
	reply, err = l.call(ctx, x)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.link != l:
		reply, err = wire.Reply{}, errors.New("the sandbox was restarted during this call; run it again")
	case errors.Is(err, errLost):
		s.restart("its guest died")
		err = errors.New("the sandbox died during this call, which may have run in part")
	default:
		if exposed := s.exposed(); exposed != "" {
			s.restart("the hidden file " + exposed + " appeared or was replaced")
			reply, err = wire.Reply{}, errors.New("this call's output is withheld, since it might show a hidden file")
		} else if edits || x.request.Shell != nil || x.request.Exec != nil {
			note = s.afterWrites(ctx, l)
		}
	}
	note, s.restarted = strings.TrimSpace(note+" "+s.restarted), ""
	return reply, note, err
}

// afterWrites does what must follow a call that may have written, and returns a note if there was trouble.
func (s *Sandbox) afterWrites(ctx context.Context, l *link) string {
	if s.staging == nil {
		return ""
	}
	// What a cancelled call wrote counts too.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	l.guard.check(ctx)
	var note string
	if err := l.guard.verdict(); err != nil {
		note = "Stopped: " + err.Error() + "."
	}
	if !s.staging.temporary {
		if err := s.staging.record(ctx, l); err != nil {
			note += " The changes could not be recorded: " + err.Error() + "."
		}
	}
	if note != "" {
		s.notify(strings.TrimSpace(note))
	}
	return note
}

// exposed names a secret that was without its mask for part of the call that just ended.
func (s *Sandbox) exposed() string {
	missing, err := s.project.uncovered()
	if err != nil {
		return "(unknown)"
	}
	for _, m := range missing {
		if m.Kind == mask.Secret {
			return m.Path
		}
	}
	return ""
}
