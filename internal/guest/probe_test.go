//go:build linux

package guest

import (
	"errors"
	"net"
	"testing"

	"golang.org/x/sys/unix"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestOnlyTheNetworkBlocksADial(t *testing.T) {
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	Equal(t, Must(tryDial(address))(t), "reached")

	var files unix.Rlimit
	Check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &files))
	Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: files.Max}))
	verdict, err := tryDial(address)
	Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &files))
	if verdict != "" || !errors.Is(err, unix.EMFILE) {
		t.Errorf("with no descriptor to spare: %q, %v", verdict, err)
	}
	if verdict, err := tryDial(":1"); verdict != "" || err == nil {
		t.Errorf("with no address: %q, %v", verdict, err)
	}

	Check(t, listener.Close())
	Equal(t, Must(tryDial(address))(t), "blocked")
}
