package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/wire"
)

// entryFlags say which sandbox a person enters, and which of its ports they want to reach.
type entryFlags struct {
	place
	session string
	ports   []forwardedPort
}

// A forwardedPort is one of the sandbox's, and the one on this machine's loopback that leads to it.
type forwardedPort struct{ here, inside int }

func (f *entryFlags) addPort(command *cobra.Command) {
	const help = "forward the sandbox's `PORT` to this machine's loopback; HERE:PORT chooses the port here, and 0 a free one"
	command.Flags().Func("port", help, func(value string) error {
		first, second, hasTwo := strings.Cut(strings.TrimSpace(value), ":")
		if !hasTwo {
			second = first
		}
		here, errHere := strconv.ParseUint(first, 10, 16)
		inside, errInside := strconv.ParseUint(second, 10, 16)
		if errHere != nil || errInside != nil || inside == 0 {
			return errors.New("give a port such as 5173, or two such as 8080:5173")
		}
		f.ports = append(f.ports, forwardedPort{here: int(here), inside: int(inside)})
		return nil
	})
}

// A visit is what a person does in a sandbox.
type visit func(context.Context, *box.Sandbox) (box.Exit, error)

// enter opens a sandbox and its ports for a visit, and returns the exit code of that as an error.
func (a *app) enter(ctx context.Context, f entryFlags, do visit) error {
	// A port that is taken is refused before anything starts.
	var listeners []net.Listener
	for _, port := range f.ports {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", wire.HostPort("127.0.0.1", port.here))
		if err != nil {
			return fmt.Errorf("--port: %w; take a free one with --port 0:%d", err, port.inside)
		}
		defer listener.Close()
		listeners = append(listeners, listener)
	}
	var exit box.Exit
	use := func(sandbox *box.Sandbox) (err error) {
		visiting, leave := context.WithCancel(ctx)
		var background sync.WaitGroup
		defer background.Wait()
		defer leave()
		for i, port := range f.ports {
			fmt.Fprintf(a.log, "http://%s leads to port %d of the sandbox.\n", listeners[i].Addr(), port.inside)
			var once sync.Once
			refused := func(err error) { once.Do(func() { a.warn(err) }) }
			background.Go(func() { sandbox.Forward(visiting, listeners[i], port.inside, refused) })
		}
		if f.session != "" || len(f.ports) > 0 {
			background.Go(func() { sandbox.KeepRecording(visiting) })
		}
		exit, err = do(ctx, sandbox)
		return err
	}
	if err := a.inSandbox(ctx, f, use); err != nil || exit.Code == 0 {
		return err
	}
	if exit.OutOfMemory {
		a.notice("a process was killed at the sandbox's memory limit.")
	}
	return exitError{code: exit.Code}
}

// inSandbox calls use with the session's sandbox, or without a session with one that keeps no changes.
func (a *app) inSandbox(ctx context.Context, f entryFlags, use func(*box.Sandbox) error) error {
	if f.session != "" {
		id, err := a.manager.History.FullID(ctx, f.session)
		if err != nil {
			return err
		}
		report := func(config *box.Config) {
			config.Progress = a.progress
			config.Notify = a.notice
		}
		return a.manager.Changes.Enter(ctx, id, report, use)
	}
	described, err := a.sandboxAt(f.place)
	if err != nil {
		return err
	}
	sandbox, err := box.Open(ctx, a.host, described)
	if err != nil {
		return err
	}
	err = use(sandbox)
	return errors.Join(err, sandbox.Close())
}
