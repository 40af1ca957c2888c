package box

import (
	"archive/tar"
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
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

// A link is a running container and the session with its guest.
type link struct {
	container engine.Container
	mux       *yamux.Session
	remote    bool
	guard     *diskGuard // nil if it writes to no disk of ours
}

// An exchange is one call to the guest. Nil streams are empty, or discard.
type exchange struct {
	request        wire.Request
	stdin          io.Reader
	stdout, stderr io.Writer
}

// errLost marks a call that the guest did not see through.
var errLost = errors.New("the guest was lost")

func dial(ctx context.Context, eng engine.Engine, spec engine.Spec, hello wire.Hello) (*link, error) {
	container, err := startContainer(ctx, eng, spec)
	if err != nil {
		return nil, err
	}
	mux, err := wire.Dial(container)
	if err != nil {
		return nil, errors.Join(err, container.Close())
	}
	l := &link{container: container, mux: mux, remote: eng.Info().Remote}
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	if _, err := l.call(ctx, exchange{request: wire.Request{Hello: &hello}}); err != nil {
		err = fmt.Errorf("the container's guest did not start: %w %s; run `paddock doctor`", err, text.Line(container.Stderr(), 500))
		_ = l.close()
		return nil, err
	}
	if err := l.checkIsolation(ctx); err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

// startContainer does not wait long for an engine once ctx has ended. A container that comes after that is removed
// then, or by the next process if this one has gone.
func startContainer(ctx context.Context, eng engine.Engine, spec engine.Spec) (engine.Container, error) {
	type outcome struct {
		container engine.Container
		err       error
	}
	started := make(chan outcome)
	patient, giveUp := withGrace(ctx)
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

// withGrace returns a context that ends a little after its parent, so that what is nearly done can clean up after itself.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(cancelGrace, cancel) })
	return ctx, func() {
		stop()
		cancel()
	}
}

// fate says why the guest is gone.
func (l *link) fate() string {
	if l.remote {
		return strings.TrimSuffix("its guest died or its connection was lost: "+text.Line(l.container.Stderr(), 200), ": ")
	}
	return "its guest died"
}

func (l *link) close() error {
	_ = l.mux.Close()
	return l.container.Close()
}

// call returns the guest's reply, with its Error as the error. Once ctx ends, it waits only
// until the guest has ended the call's processes.
func (l *link) call(ctx context.Context, x exchange) (wire.Reply, error) {
	if ctx.Err() != nil {
		return wire.Reply{}, context.Cause(ctx)
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(cancelGrace):
			_ = l.close()
		}
	})()
	stream, err := l.mux.OpenStream()
	if err != nil {
		return wire.Reply{}, errLost
	}
	defer stream.Close()
	if err := wire.Send(stream, x.request); errors.Is(err, wire.ErrTooLarge) {
		return wire.Reply{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	if x.stdin != nil {
		go func() {
			if wire.SendInput(stream, x.stdin) != nil {
				_ = stream.Close() // a command must not take cut input for whole
			}
		}()
	}
	stdout, stderr := &sink{to: x.stdout, stream: stream}, &sink{to: x.stderr, stream: stream}
	reply, err := wire.Receive[wire.Reply](stream, stdout, stderr)
	reply.Text = text.Head(reply.Text, wire.MaxText)
	switch {
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case err != nil:
		_ = l.mux.Close()
		return wire.Reply{}, errLost
	case reply.Error != "":
		return reply, errors.New(text.Clip(reply.Error, wire.MaxText))
	}
	return reply, errors.Join(stdout.err, stderr.err)
}

// stream makes a call, and lets read take its output as it comes.
func (l *link) stream(ctx context.Context, request wire.Request, read func(io.Reader) error) error {
	output, feed := io.Pipe()
	called := make(chan error, 1)
	go func() {
		_, err := l.call(ctx, exchange{request: request, stdout: feed})
		feed.CloseWithError(err)
		called <- err
	}()
	err := read(output)
	if err == nil {
		_, _ = io.Copy(io.Discard, output) // the call's error comes next
	}
	output.CloseWithError(err)
	return cmp.Or(err, <-called)
}

// unpack has the guest extract the archive that write makes.
func (l *link) unpack(ctx context.Context, where wire.Unpack, write func(*tar.Writer) error) error {
	where.Gzip = l.remote
	input, feed := io.Pipe()
	written := make(chan error, 1)
	go func() {
		buffer := bufio.NewWriterSize(feed, 128<<10)
		out, finish := io.Writer(buffer), buffer.Flush
		if l.remote {
			compressed, _ := gzip.NewWriterLevel(buffer, gzip.BestSpeed) // the level is valid
			out, finish = compressed, func() error { return errors.Join(compressed.Close(), buffer.Flush()) }
		}
		archive := tar.NewWriter(out)
		err := write(archive)
		if err == nil {
			err = errors.Join(archive.Close(), finish())
		}
		feed.CloseWithError(err)
		written <- err
	}()
	_, err := l.call(ctx, exchange{request: wire.Request{Unpack: &where}, stdin: input})
	_ = input.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return err
}

// A sink cancels its call when the writer fails, and takes the rest of the output so that the guest can end it.
type sink struct {
	to     io.Writer
	stream io.Closer
	err    error
}

func (s *sink) Write(p []byte) (int, error) {
	if s.to != nil && s.err == nil {
		if _, s.err = s.to.Write(p); s.err != nil {
			_ = s.stream.Close()
		}
	}
	return len(p), nil
}
