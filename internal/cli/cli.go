// Package cli is the command line. Each command parses its arguments, calls the core and prints.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/session"
)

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
	cancelOnSignal(cancel)

	a := &app{host: h, manager: session.NewManager(h), out: printable{os.Stdout}, log: printable{os.Stderr}}
	root := a.root()
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) {
		parsed = true
		a.warn(changes.Recover(h.Env))
	}
	root.SetArgs(args)
	command, err := root.ExecuteContextC(ctx)
	a.warn(a.manager.Close())
	if err == nil {
		return 0
	}
	exit := exitFor(ctx, command, parsed, err)
	if exit.err != nil {
		fmt.Fprintln(a.log, "Error:", exit.err)
	}
	return exit.code
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:           "paddock",
		Short:         "Hand tasks to cheaper models, whose tools run in a container",
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(a.serve(), a.run(), a.exec(), a.verify(), a.eval())
	root.AddCommand(a.ls(), a.show(), a.logs(), a.usage(), a.statusline())
	root.AddCommand(a.diff(), a.apply(), a.undo(), a.rm(), a.abort())
	root.AddCommand(a.image(), a.prune(), a.doctor(), a.policy(), a.initPolicy(), a.prices())
	return root
}

// withoutArguments makes a command that takes only flags.
func withoutArguments(name, short string, run func(context.Context) error) *cobra.Command {
	return &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return run(command.Context()) },
	}
}

// group makes a command that only holds others, and refuses a name that is none of them.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(commands...)
	return command
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
