//go:build linux

package guest

import (
	"context"
	"io"
	"net"
	"os"
	"time"

	"github.com/paddock/paddock/internal/wire"
)

// attachTimeout ends a pod whose owner died before it attached, and so left no stream to close.
const attachTimeout = time.Minute

// awaitOwner waits for the host to attach to the pod, and returns the writer for what is sent to it.
func awaitOwner() (io.Writer, error) {
	orphaned := time.AfterFunc(attachTimeout, func() { os.Exit(1) })
	defer orphaned.Stop()
	return wire.Seal(os.Stdin, os.Stdout)
}

// witness accepts connections until the host detaches. The host has a sandbox's pod dial it, to see that the cluster blocks that.
func witness() error {
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", ":"+wire.WitnessPort)
	if err != nil {
		return err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				os.Exit(1) // else a dial that fails would be taken for one that was blocked
			}
			_ = conn.Close()
		}
	}()
	if _, err := awaitOwner(); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
