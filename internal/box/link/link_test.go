package link

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock/paddock/internal/engine"
	. "github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/wire"
)

func TestMain(m *testing.M) { Main(m) }

// pipeContainer is a container of which only the stream is real.
type pipeContainer struct {
	engine.Container
	conn net.Conn
}

func (c pipeContainer) Read(p []byte) (int, error)  { return c.conn.Read(p) }
func (c pipeContainer) Write(p []byte) (int, error) { return c.conn.Write(p) }
func (c pipeContainer) Close() error                { return c.conn.Close() }

// linkTo returns a link whose guest hands each call to answer, and then closes that call's stream.
func linkTo(t *testing.T, answer func(request wire.Request, stream net.Conn)) *Link {
	hostEnd, guestEnd := net.Pipe()
	go func() {
		session, err := wire.Listen(guestEnd)
		if err != nil {
			return
		}
		Serve(session, func(stream net.Conn) {
			if request, err := wire.Receive[wire.Request](stream, io.Discard, io.Discard); err == nil {
				answer(request, stream)
			}
		})
	}()
	l := Must(Attach(pipeContainer{conn: hostEnd}, false))(t)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestCallCarriesItsStreamsAndTheGuestsError(t *testing.T) {
	l := linkTo(t, func(_ wire.Request, stream net.Conn) {
		_ = wire.ReceiveInput(wire.Framer{W: stream, Kind: wire.Data}, stream)
		_ = wire.Send(stream, wire.Reply{Error: wire.ErrNoShell.Error()})
	})
	var output strings.Builder
	_, err := l.Call(t.Context(), Exchange{Stdin: strings.NewReader("echo"), Stdout: &output})
	Equal(t, output.String(), "echo")
	Equal(t, errors.Is(err, wire.ErrNoShell), true)
	Equal(t, l.Ended(), false)
}

func TestGuestThatGivesNoReplyIsLost(t *testing.T) {
	l := linkTo(t, func(wire.Request, net.Conn) {})
	Equal(t, l.KillAll(t.Context()), ErrLost)
	Equal(t, l.Ended(), true)
}

func TestCancelledCallLeavesTheLinkUsable(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	l := linkTo(t, func(request wire.Request, stream net.Conn) {
		if request.KillAll != nil {
			cancel()
			_, _ = io.Copy(io.Discard, stream) // until the host closes its half
		}
		_ = wire.Send(stream, wire.Reply{Text: "content"})
	})
	Equal(t, l.KillAll(ctx), context.Canceled)
	Equal(t, Must(l.Peek(t.Context(), "file"))(t), "content")
}

func TestArchiveThatCannotBeWrittenFailsWithItsOwnError(t *testing.T) {
	l := linkTo(t, func(_ wire.Request, stream net.Conn) {
		_ = wire.ReceiveInput(io.Discard, stream)
		_ = wire.Send(stream, wire.Reply{Error: "the archive was cut"})
	})
	unreadable := errors.New("a file cannot be read")
	Equal(t, l.Unpack(t.Context(), wire.Unpack{}, func(*tar.Writer) error { return unreadable }), unreadable)
}

func TestGraceOutlastsItsParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		parent, cancel := context.WithCancel(t.Context())
		ctx, release := WithGrace(parent)
		defer release()
		cancel()
		began := time.Now()
		<-ctx.Done()
		Equal(t, time.Since(began), cancelGrace)
	})
}
