package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// startAttempts allows for secrets that come and go while a container starts.
	startAttempts = 3
	afterRestart  = "Files in /tmp and $HOME, and background commands, are gone."
)

// connect returns a container whose masks are right, and starts one if needed.
func (s *Sandbox) connect(ctx context.Context) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, unavailableError{errors.New("the sandbox is closed")}
	}
	if s.link != nil && s.link.mux.IsClosed() {
		s.restart("its guest had died")
	}
	for attempt := 0; ; attempt++ {
		if s.link != nil {
			missing, err := s.project.uncovered()
			if err != nil {
				return nil, unavailableError{errors.Join(err, s.disconnect())}
			}
			if len(missing) == 0 {
				return s.link, nil
			}
			s.restart("the hidden file " + missing[0].Path + " appeared or was replaced")
		}
		if attempt == startAttempts {
			return nil, unavailableError{fmt.Errorf("hidden files in %s keep being replaced; stop what does that, and try again", s.config.Dir)}
		}
		if err := s.start(ctx); err != nil && !s.masksMoved() {
			return nil, unavailableError{err}
		}
	}
}

func (s *Sandbox) start(ctx context.Context) error {
	if err := s.project.scan(); err != nil {
		return err
	}
	spec, err := s.spec()
	if err != nil {
		return err
	}
	if s.link, err = dial(ctx, s.engine, spec); err != nil {
		return err
	}
	for _, warning := range s.link.container.Warnings() {
		s.notify("The engine did not apply all of the sandbox's limits: " + warning)
	}
	for _, m := range s.project.trees[0].masks {
		if m.Kind == mask.Mounted {
			s.notify(m.Path + " is another mount, so the sandbox leaves it out.")
		}
	}
	return nil
}

// masksMoved reports whether a start may have failed because a file vanished before it was masked.
func (s *Sandbox) masksMoved() bool {
	return slices.ContainsFunc(s.project.trees, func(t *tree) bool {
		now, err := t.scanner.Masks()
		return err == nil && !slices.EqualFunc(now, t.masks, mask.Mask.Same)
	})
}

func (s *Sandbox) disconnect() error {
	if s.link == nil {
		return nil
	}
	err := s.link.close()
	s.link = nil
	return err
}

// restart drops the container. The next result says so.
func (s *Sandbox) restart(reason string) {
	_ = s.disconnect() // its stream is closed, so it ends whatever the engine said
	s.restarted = fmt.Sprintf("The sandbox was restarted, because %s. %s", text.Line(reason, 300), afterRestart)
	s.notify(s.restarted)
}

// call makes one call to the guest. Its note is what the model must be told besides the reply.
func (s *Sandbox) call(ctx context.Context, x exchange) (reply wire.Reply, note string, err error) {
	l, err := s.connect(ctx)
	if err != nil {
		return reply, "", err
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
			reply, err = wire.Reply{}, errors.New("this call's output is withheld, since it might show a hidden file; run it again")
		}
	}
	note, s.restarted = s.restarted, ""
	return reply, note, err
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
