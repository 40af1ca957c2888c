package wire

import (
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// Dial starts the host's side of the session.
func Dial(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Client(coalesce(conn), muxConfig())
}

// Listen starts the guest's side of the session.
func Listen(conn io.ReadWriteCloser) (*yamux.Session, error) {
	return yamux.Server(coalesce(conn), muxConfig())
}

func muxConfig() *yamux.Config {
	config := yamux.DefaultConfig()
	// Any of yamux's timers would end the sandbox when the host sleeps.
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.StreamCloseTimeout = 0
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	// The backlog times the window bounds what an unasked peer can make us hold: 8 MiB.
	config.AcceptBacklog = 32
	config.LogOutput = io.Discard
	return config
}

// Splice copies between two connections, whose input is read from the given readers, until both
// directions have ended. It passes on the end of one direction while the other goes on.
func Splice(a net.Conn, fromA io.Reader, b net.Conn, fromB io.Reader) {
	pass := func(to net.Conn, from io.Reader) {
		_, err := io.Copy(to, from)
		if half, ok := to.(interface{ CloseWrite() error }); ok && err == nil {
			_ = half.CloseWrite()
		} else {
			_ = to.Close() // for a yamux stream, only our half
		}
		if err != nil {
			// Nothing more can arrive, and a stream that is not read would hold its sender for good.
			_ = a.SetDeadline(time.Now())
			_ = b.SetDeadline(time.Now())
		}
	}
	var both sync.WaitGroup
	both.Go(func() { pass(a, fromB) })
	pass(b, fromA)
	both.Wait()
}
