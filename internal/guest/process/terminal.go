//go:build linux

package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/wire"
)

// onTerminal is Exec on a new terminal. All of the output goes out as data, and the input may resize the terminal.
func (r *Runner) onTerminal(request wire.Exec, as Account, in io.Reader, out io.Writer) (wire.Reply, error) {
	if len(request.Args) == 0 {
		shell, err := FindShell()
		if err != nil {
			return wire.Reply{}, err
		}
		request.Args = []string{shell}
	}
	ours, theirs, err := openTerminal()
	if err != nil {
		return wire.Reply{}, fmt.Errorf("open a terminal in the sandbox: %w", err)
	}
	resize(ours, *request.Terminal)
	output := copyOutput(ours, theirs, wire.Framer{W: out, Kind: wire.Data})
	child, err := r.processes.startWith(request.Args, as, true, theirs, theirs, theirs)
	_ = theirs.Close()
	if err != nil {
		return wire.Reply{}, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		feedTerminal(ours, in)
	}()
	exit := r.processes.wait(ctx, child, request.Timeout)
	output.drain()
	return wire.Reply{Exit: exit}, nil
}

// openTerminal returns both ends of one. Ours does not block, so that a read of it can be given a deadline.
func openTerminal() (ours, theirs *os.File, _ error) {
	blocking, theirs, err := pty.Open()
	if err != nil {
		return nil, nil, err
	}
	defer blocking.Close()
	fd, err := unix.FcntlInt(blocking.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err == nil {
		err = unix.SetNonblock(fd, true)
	}
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return os.NewFile(uintptr(fd), "terminal"), theirs, nil
}

// feedTerminal passes keys and sizes on, until the host ends the call.
func feedTerminal(terminal *os.File, in io.Reader) {
	for {
		kind, payload, err := wire.ReadFrame(in)
		var size wire.TerminalSize
		switch {
		case err != nil:
			return
		case kind == wire.Data:
			_, _ = terminal.Write(payload) // it fails only once the program has ended
		case json.Unmarshal(payload, &size) == nil:
			resize(terminal, size)
		}
	}
}

func resize(terminal *os.File, size wire.TerminalSize) {
	if conn, err := terminal.SyscallConn(); err == nil {
		wanted := &unix.Winsize{Row: size.Rows, Col: size.Columns}
		_ = conn.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, wanted) })
	}
}
