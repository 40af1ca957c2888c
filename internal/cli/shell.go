package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/wire"
)

func (a *app) shell() *cobra.Command {
	const short = "Open a terminal in a session's sandbox, with its changes and services"
	var f entryFlags
	run := func(ctx context.Context, id string, _ []string) error {
		if !isTerminal(os.Stdin) || !isTerminal(os.Stdout) {
			return usage(errors.New("shell needs a terminal; in a script use `paddock exec --session ID -- COMMAND`"))
		}
		f.session = id
		// While the terminal is raw, a line feed does not return to the start of the line.
		a.log = printable{lineStarter{os.Stderr}}
		return a.enter(ctx, f, a.interact)
	}
	command := a.onSession("shell ID", short, cobra.ExactArgs(1), run)
	command.Long = short + ".\nWhat you write there joins its changes, and makes its verdict stale."
	command.Example = "  paddock shell 3f2a --port 5173"
	f.addPort(command)
	return command
}

// A lineStarter puts a carriage return before each line feed.
type lineStarter struct{ w io.Writer }

func (l lineStarter) Write(p []byte) (int, error) {
	_, err := l.w.Write(bytes.ReplaceAll(p, []byte("\n"), []byte("\r\n")))
	return len(p), err
}

// usualModes turns off what a program that was killed may have left on: colours, a hidden cursor, and reports of
// the mouse, the focus and pastes.
const usualModes = "\x1b[m\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l"

func (a *app) interact(ctx context.Context, sandbox *box.Sandbox) (box.Exit, error) {
	// Until the container has started, Ctrl-C must still reach this process.
	if _, err := sandbox.Workspace(ctx); err != nil {
		return box.Exit{}, err
	}
	a.progress("You are in the sandbox. `exit` leaves it.")
	input := int(os.Stdin.Fd())
	before, err := term.MakeRaw(input)
	if err != nil {
		return box.Exit{}, err
	}
	defer func() {
		fmt.Print(usualModes)
		a.host.LogCleanUp("restore the terminal", term.Restore(input, before))
	}()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	size := terminalSize()
	resized := make(chan wire.TerminalSize)
	go watchSize(ctx, size, resized)
	return sandbox.Interact(ctx, box.Terminal{In: os.Stdin, Out: os.Stdout, Size: size, Resized: resized})
}

// terminalSize returns that of the standard output, or 80 by 24.
func terminalSize() wire.TerminalSize {
	columns, rows, _ := term.GetSize(int(os.Stdout.Fd()))
	return wire.TerminalSize{Columns: uint16(cmp.Or(columns, 80)), Rows: uint16(cmp.Or(rows, 24))}
}

// watchSize sends each new size. It looks a few times a second, since Windows has no signal for that.
func watchSize(ctx context.Context, last wire.TerminalSize, resized chan<- wire.TerminalSize) {
	for range time.Tick(200 * time.Millisecond) {
		size := terminalSize()
		if ctx.Err() != nil {
			return
		}
		if size == last {
			continue
		}
		select {
		case resized <- size:
			last = size
		case <-ctx.Done():
		}
	}
}
