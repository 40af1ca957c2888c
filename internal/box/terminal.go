package box

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// A Terminal is a person's, on which a shell runs in the sandbox.
type Terminal struct {
	In  io.Reader
	Out io.Writer
	// Size is its size at the start, and Resized has each later one.
	Size    wire.TerminalSize
	Resized <-chan wire.TerminalSize
}

// Interact runs a shell on a terminal until it ends. Its output can draw there, and do nothing else to the terminal.
// It is not masked: that takes whole lines, and a prompt has none.
func (s *Sandbox) Interact(ctx context.Context, terminal Terminal) (Exit, error) {
	// The user's own kind of terminal may be unknown to the image, and all understand this one.
	run := &wire.Exec{Terminal: &terminal.Size, Env: []string{"TERM=xterm-256color", `PS1=\w \$ `}}
	x := link.Exchange{Request: wire.Request{Exec: run}, Stdin: terminal.In, Resized: terminal.Resized}
	x.Stdout = &text.DrawOnly{To: terminal.Out}
	reply, err := s.call(ctx, 0, x)
	return Exit(reply.Exit), err
}

// checkpointInterval is how much of a person's work a kill can cost, and how long a new hidden file can stay readable.
const checkpointInterval = 2 * time.Second

// KeepRecording does every few seconds what is otherwise done only between calls, for a command that may run for hours.
// It returns once ctx ends.
func (s *Sandbox) KeepRecording(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(checkpointInterval):
		}
		if l, err := s.runningLink(ctx); err == nil {
			s.checkpoint(ctx, l)
		}
	}
}

// Forward joins each connection to a listener with a port of the container, over the sandbox's one stream.
// It closes the listener and returns once ctx ends. Refused is told why a connection could not be made.
func (s *Sandbox) Forward(ctx context.Context, listener net.Listener, port int, refused func(error)) {
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	var open sync.WaitGroup
	defer open.Wait()
	for {
		outside, err := listener.Accept()
		if err != nil {
			return
		}
		open.Go(func() {
			defer outside.Close()
			inside, err := s.dialPort(ctx, port)
			if err != nil {
				refused(err)
				return
			}
			defer inside.Close()
			defer context.AfterFunc(ctx, func() {
				_ = outside.SetDeadline(time.Now())
				_ = inside.SetDeadline(time.Now())
			})()
			wire.Splice(outside, outside, inside, inside)
		})
	}
}

func (s *Sandbox) dialPort(ctx context.Context, port int) (net.Conn, error) {
	l, err := s.runningLink(ctx)
	if err != nil {
		return nil, err
	}
	return l.Connect(ctx, port)
}

// runningLink returns that of the container that runs now. Unlike a call, it never starts or replaces one.
func (s *Sandbox) runningLink(ctx context.Context) (*link.Link, error) {
	if err := s.mu.LockContext(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	if s.link == nil {
		return nil, errClosed
	}
	return s.link, nil
}
