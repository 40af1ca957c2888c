// Package cli is the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
)

// The exit codes besides 0, and 128+n after signal n.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitTimeout     = 124
	exitUnavailable = 127
)

// An exitError sets the exit code. With a nil err, all has been said already.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func usage(err error) error { return exitError{exitUsage, err} }

type signalError struct{ syscall.Signal }

func (s signalError) Error() string { return "ended by signal: " + s.String() }

// app is what all commands share.
type app struct {
	host    *host.Host
	manager *session.Manager
	// out and log, the standard output and error, take text from anywhere and keep it from steering a terminal.
	out, log io.Writer
}

// Main runs a command line and returns its exit code.
func Main(h *host.Host, args []string) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		cancel(signalError{(<-signals).(syscall.Signal)})
		signal.Stop(signals) // a second one ends the process at once
	}()

	a := &app{host: h, manager: session.NewManager(h), out: printable{os.Stdout}, log: printable{os.Stderr}}
	root, parsed := a.root(), false
	root.PersistentPreRun = func(*cobra.Command, []string) {
		parsed = true
		if err := changes.Recover(a.host.Env); err != nil {
			fmt.Fprintln(a.log, "Warning:", err)
		}
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	if closeErr := a.manager.Close(); closeErr != nil {
		fmt.Fprintln(a.log, "Warning:", closeErr)
	}
	if err == nil {
		return 0
	}
	exit := exitError{exitFailed, err}
	switch {
	case errors.As(err, &exit):
	case ctx.Err() != nil:
		exit = exitError{code: signalCode(ctx)}
	case !parsed:
		exit = exitError{exitUsage, fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())}
	case errors.Is(err, box.ErrUnavailable):
		exit.code = exitUnavailable
	}
	if exit.err != nil {
		fmt.Fprintln(a.log, "Error:", exit.err)
	}
	return exit.code
}

func signalCode(ctx context.Context) int {
	if received, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		return 128 + int(received.Signal)
	}
	return exitFailed
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "paddock",
		Short:         "Hand tasks to cheaper models, whose tools run in a container",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(a.serve(), a.run(), a.exec(), a.ls(), a.show(), a.logs(), a.diff(), a.apply(), a.undo(), a.rm(), a.image(), a.doctor(), a.policy(), a.initPolicy(), a.abort(), a.statusline(), a.prices(), a.eval())
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// printable needs whole characters in each write, as fmt gives.
type printable struct{ w io.Writer }

func (p printable) Write(data []byte) (int, error) {
	_, err := io.WriteString(p.w, text.Printable(string(data)))
	return len(data), err
}

func (a *app) progress(line string) { fmt.Fprintln(a.log, line) }
func (a *app) notice(line string)   { fmt.Fprintln(a.log, "Notice:", line) }
