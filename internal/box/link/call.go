package link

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

	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/wire"
)

// ErrLost marks a call that the guest did not see through.
var ErrLost = errors.New("the guest was lost")

// An Exchange is one call to the guest. Nil streams are empty, or discard.
type Exchange struct {
	Request        wire.Request
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Resized has each new size of a command's terminal.
	Resized <-chan wire.TerminalSize
}

// Ask makes a call that has no streams.
func (l *Link) Ask(ctx context.Context, request wire.Request) (wire.Reply, error) {
	return l.Call(ctx, Exchange{Request: request})
}

// KillAll ends every process in the container but the guest.
func (l *Link) KillAll(ctx context.Context) error {
	_, err := l.Ask(ctx, wire.Request{KillAll: &wire.KillAll{}})
	return err
}

// Call returns the guest's reply, with its Error as the error. Once ctx ends, it waits only
// until the guest has ended the call's processes.
func (l *Link) Call(ctx context.Context, x Exchange) (wire.Reply, error) {
	if ctx.Err() != nil {
		return wire.Reply{}, context.Cause(ctx)
	}
	done := make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() { l.closeUnless(done) })()
	stream, err := l.mux.OpenStream()
	if err != nil {
		return wire.Reply{}, ErrLost
	}
	defer stream.Close()
	if err := wire.Send(stream, x.Request); errors.Is(err, wire.ErrTooLarge) {
		return wire.Reply{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	input := &wire.LockedWriter{W: stream}
	if x.Resized != nil {
		go sendSizes(input, x.Resized, done)
	}
	if x.Stdin != nil {
		go func() {
			if wire.SendInput(input, x.Stdin) != nil {
				_ = stream.Close() // a command must not take cut input for whole
			}
		}()
	}
	stdout := &sink{to: x.Stdout, stream: stream}
	stderr := &sink{to: x.Stderr, stream: stream}
	reply, err := wire.Receive[wire.Reply](stream, stdout, stderr)
	reply.Text = text.Head(reply.Text, wire.MaxText)
	switch {
	case ctx.Err() != nil:
		return reply, context.Cause(ctx)
	case err != nil:
		l.HangUp()
		return wire.Reply{}, ErrLost
	case reply.Error == wire.ErrNoShell.Error():
		return reply, wire.ErrNoShell
	case reply.Error != "":
		return reply, errors.New(text.Clip(reply.Error, wire.MaxText))
	}
	return reply, errors.Join(stdout.err, stderr.err)
}

func sendSizes(to io.Writer, sizes <-chan wire.TerminalSize, done <-chan struct{}) {
	for {
		select {
		case size := <-sizes:
			_ = wire.WriteFrame(to, wire.Message, jsonx.Raw(size)) // the call reports a stream that is lost
		case <-done:
			return
		}
	}
}

// closeUnless ends a container whose guest does not finish a cancelled call in time.
func (l *Link) closeUnless(done <-chan struct{}) {
	select {
	case <-done:
	case <-time.After(cancelGrace):
		_ = l.Close()
	}
}

// Stream makes a call, and lets read take its output as it comes.
func (l *Link) Stream(ctx context.Context, request wire.Request, read func(io.Reader) error) error {
	output, feed := io.Pipe()
	called := make(chan error, 1)
	go func() {
		_, err := l.Call(ctx, Exchange{Request: request, Stdout: feed})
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

// Unpack has the guest extract the archive that write makes.
func (l *Link) Unpack(ctx context.Context, where wire.Unpack, write func(*tar.Writer) error) error {
	where.Gzip = l.remote
	return l.sendArchive(ctx, wire.Request{Unpack: &where}, write)
}

// Update has the guest change a mirror by the archive that write makes.
func (l *Link) Update(ctx context.Context, update wire.MirrorUpdate, write func(*tar.Writer) error) error {
	update.Gzip = l.remote
	return l.sendArchive(ctx, wire.Request{Update: &update}, write)
}

// Copy has the guest copy what is in one directory to another.
func (l *Link) Copy(ctx context.Context, from, to string) error {
	var complaint text.TailWriter
	request := wire.Request{Exec: &wire.Exec{Args: []string{wire.Self, "copy", from, to}}}
	reply, err := l.Call(ctx, Exchange{Request: request, Stdin: strings.NewReader(""), Stderr: &complaint})
	if err != nil || reply.Exit.Code != 0 {
		return errors.Join(fmt.Errorf("copy %s: %s", from, text.Line(complaint.String(), 300)), err)
	}
	return nil
}

// Peek returns the content of a small file in the container.
func (l *Link) Peek(ctx context.Context, file string) (string, error) {
	reply, err := l.Ask(ctx, wire.Request{Peek: &wire.Peek{Path: wire.Path(file)}})
	return reply.Text, err
}

func (l *Link) sendArchive(ctx context.Context, request wire.Request, write func(*tar.Writer) error) error {
	input, feed := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := writeArchive(feed, l.remote, write)
		feed.CloseWithError(err)
		written <- err
	}()
	_, err := l.Call(ctx, Exchange{Request: request, Stdin: input})
	_ = input.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	return err
}

func writeArchive(to io.Writer, compress bool, write func(*tar.Writer) error) error {
	buffer := bufio.NewWriterSize(to, 128<<10)
	var out io.Writer = buffer
	finish := buffer.Flush
	if compress {
		compressed, _ := gzip.NewWriterLevel(buffer, gzip.BestSpeed) // the level is valid
		out = compressed
		finish = func() error { return errors.Join(compressed.Close(), buffer.Flush()) }
	}
	archive := tar.NewWriter(out)
	if err := write(archive); err != nil {
		return err
	}
	return errors.Join(archive.Close(), finish())
}

// A sink cancels its call when the writer fails, and takes the rest of the output so that the guest can end it.
type sink struct {
	to     io.Writer
	stream io.Closer
	err    error
}

func (s *sink) Write(p []byte) (int, error) {
	if s.to != nil && s.err == nil {
		_, s.err = s.to.Write(p)
		if s.err != nil {
			_ = s.stream.Close()
		}
	}
	return len(p), nil
}
