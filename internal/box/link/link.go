// Package link is the host's connection to the guest of one running container.
package link

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	helloTimeout = 30 * time.Second
	// cancelGrace is how long the guest has to end a cancelled call before its container is ended.
	cancelGrace = 3 * time.Second
)

// A Link is a running container and the session with its guest. Its methods may be called concurrently.
type Link struct {
	container engine.Container
	mux       *yamux.Session
	// remote is set if the engine is on another machine.
	remote bool
	report *wire.Report
}

// Dial starts a container, and returns once its guest has answered and is known to have no network.
func Dial(ctx context.Context, eng engine.Engine, spec engine.Spec, hello wire.Hello) (*Link, error) {
	container, err := startContainer(ctx, eng, spec)
	if err != nil {
		return nil, err
	}
	l, err := Attach(container, eng.Info().Remote)
	if err != nil {
		return nil, errors.Join(err, container.Close())
	}
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	reply, err := l.Ask(ctx, wire.Request{Hello: &hello})
	if err != nil {
		complaint := text.Line(container.Stderr(), 500)
		_ = l.Close() // it has ended, or ends with its stream
		return nil, fmt.Errorf("the container's guest did not start: %w %s; run `paddock doctor`", err, complaint)
	}
	l.report = reply.Report
	reaches := func(address string) (bool, error) { return l.reaches(ctx, address) }
	if err := container.Isolated(reaches); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// Attach starts a session with the guest of a container that runs already.
func Attach(container engine.Container, remote bool) (*Link, error) {
	mux, err := wire.Dial(container)
	if err != nil {
		return nil, err
	}
	return &Link{container: container, mux: mux, remote: remote}, nil
}

// startContainer does not wait long for an engine once ctx has ended. A container that comes after that is removed
// then, or by the next process if this one has gone.
func startContainer(ctx context.Context, eng engine.Engine, spec engine.Spec) (engine.Container, error) {
	// An outcome is what the engine answered.
	type outcome struct {
		container engine.Container
		err       error
	}
	started := make(chan outcome)
	patient, giveUp := WithGrace(ctx)
	defer giveUp()
	go func() {
		container, err := eng.Start(ctx, spec)
		select {
		case started <- outcome{container, err}:
		case <-patient.Done():
			if err == nil {
				_ = container.Close()
			}
		}
	}()
	select {
	case o := <-started:
		return o.container, o.err
	case <-patient.Done():
		return nil, context.Cause(ctx)
	}
}

// WithGrace returns a context that ends a little after its parent, so that what is nearly done can clean up after itself.
func WithGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(cancelGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// reaches has the guest try to connect to an address.
func (l *Link) reaches(ctx context.Context, address string) (bool, error) {
	var said strings.Builder
	probe := wire.Request{Exec: &wire.Exec{Args: []string{wire.Self, "probe", "dial", address, ""}}}
	_, err := l.Call(ctx, Exchange{Request: probe, Stdin: strings.NewReader(""), Stdout: &said})
	switch {
	case errors.Is(err, ErrLost):
		return false, errors.New(l.Fate())
	case err != nil:
		return false, err
	case said.String() != "reached" && said.String() != "blocked":
		return false, errors.New("the probe did not run")
	}
	return said.String() == "reached", nil
}

// Container returns the container, for what only the engine knows of it.
func (l *Link) Container() engine.Container { return l.container }

// Report returns what the guest found at its start, or nil if it was not asked.
func (l *Link) Report() *wire.Report { return l.report }

// Ended reports whether the session is over, because it was closed or the guest was lost.
func (l *Link) Ended() bool { return l.mux.IsClosed() }

// Done is closed once the session is over.
func (l *Link) Done() <-chan struct{} { return l.mux.CloseChan() }

// Fate says why the guest is gone.
func (l *Link) Fate() string {
	if !l.remote {
		return "its guest died"
	}
	const fate = "its guest died or its connection was lost"
	if complaint := text.Line(l.container.Stderr(), 200); complaint != "" {
		return fate + ": " + complaint
	}
	return fate
}

// Close ends the session, and removes the container.
func (l *Link) Close() error {
	l.HangUp()
	return l.container.Close()
}

// HangUp ends the session, and does not wait for the container to go.
func (l *Link) HangUp() { _ = l.mux.Close() }

// spareStreams allows for calls, and for connections that are just ending.
const spareStreams = 272

// Listener returns the streams that the guest opens, which are connections to the proxy.
// The number of connections that may be open bounds what the guest can make the host buffer.
func (l *Link) Listener(connections int) net.Listener {
	return boundedListener{Session: l.mux, maxStreams: connections + spareStreams}
}

// A boundedListener stops accepting once the guest holds too many streams.
type boundedListener struct {
	*yamux.Session
	maxStreams int
}

func (l boundedListener) Accept() (net.Conn, error) {
	if l.NumStreams() > l.maxStreams {
		return nil, errors.New("the guest holds too many streams")
	}
	return l.Session.Accept()
}

// Connect returns a connection to a port of the container.
func (l *Link) Connect(ctx context.Context, port int) (net.Conn, error) {
	stream, err := l.mux.OpenStream()
	if err != nil {
		return nil, ErrLost
	}
	defer context.AfterFunc(ctx, func() { _ = stream.SetDeadline(time.Now()) })()
	errSend := wire.Send(stream, wire.Request{Connect: &wire.Connect{Port: port}})
	reply, err := wire.Receive[wire.Reply](stream, io.Discard, io.Discard)
	if reply.Error != "" {
		err = errors.New(text.Line(reply.Error, 300))
	}
	if err := errors.Join(errSend, err); err != nil {
		_ = stream.Close()
		return nil, err
	}
	return stream, nil
}

// TransferTimeout bounds a copy of the project, or of the delegate's changes.
const TransferTimeout = 15 * time.Minute
