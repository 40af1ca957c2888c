package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
)

// The exit codes besides 0, and 128+n after signal n.
const (
	exitFailed = 1
	exitUsage  = 2
	// exitInfrastructure is for an evaluation that failed through no fault of a model.
	exitInfrastructure = 3
	exitTimeout        = 124
	exitUnavailable    = 127
)

// An exitError sets the exit code. With a nil err, all has been said already.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func usage(err error) error { return exitError{exitUsage, err} }

// exitFor decides how a command that failed ends. Parsed says whether its arguments were accepted.
func exitFor(ctx context.Context, command *cobra.Command, parsed bool, err error) exitError {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit
	}
	switch {
	case ctx.Err() != nil:
		return exitError{code: signalCode(ctx)}
	case !parsed:
		return exitError{exitUsage, fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())}
	case errors.Is(err, box.ErrUnavailable):
		return exitError{exitUnavailable, err}
	}
	return exitError{exitFailed, err}
}

// A signalError is the cause of a context that a signal ended.
type signalError struct{ syscall.Signal }

func (s signalError) Error() string { return "ended by signal: " + s.String() }

// cancelOnSignal calls cancel at the first signal. A second one ends the process at once.
func cancelOnSignal(cancel context.CancelCauseFunc) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		received := <-signals
		cancel(signalError{received.(syscall.Signal)})
		signal.Stop(signals)
	}()
}

func signalCode(ctx context.Context) int {
	if received, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		return 128 + int(received.Signal)
	}
	return exitFailed
}
