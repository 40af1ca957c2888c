//go:build linux

package inspect

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func TestOnlyTheNetworkBlocksADial(t *testing.T) {
	listener := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	address := listener.Addr().String()
	Equal(t, Must(tryDial(address))(t), "reached")

	var files unix.Rlimit
	Check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &files))
	Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Max: files.Max}))
	outcome, err := tryDial(address)
	Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &files))
	if outcome != "" || !errors.Is(err, unix.EMFILE) {
		t.Errorf("with no descriptor to spare: %q, %v", outcome, err)
	}
	if outcome, err := tryDial(":1"); outcome != "" || err == nil {
		t.Errorf("with no address: %q, %v", outcome, err)
	}

	Check(t, listener.Close())
	Equal(t, Must(tryDial(address))(t), "blocked")
}

func TestASlowAnswerIsNoRefusal(t *testing.T) {
	listener := Listener(t, "127.0.0.1:0")
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1))
		time.Sleep(1500 * time.Millisecond)
		_, _ = conn.Write([]byte("canary"))
	}()
	var answer strings.Builder
	Check(t, send("tcp", listener.Addr().String(), "\n", &answer))
	Equal(t, answer.String(), "canary")
}
