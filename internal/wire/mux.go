package wire

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"
)

// Dial starts the host's side of the session.
func Dial(conn io.ReadWriteCloser) (*yamux.Session, error) { return yamux.Client(conn, muxConfig()) }

// Listen starts the guest's side of the session.
func Listen(conn io.ReadWriteCloser) (*yamux.Session, error) { return yamux.Server(conn, muxConfig()) }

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
