package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
)

func (a *app) exec() *cobra.Command {
	var where place
	command := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run one command in the sandbox that a delegate would get",
		Long: "Run one command in the sandbox that a delegate would get.\n" +
			"In mode staged it can write, and its changes are thrown away.",
		Example: "  paddock exec -- git log -3",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.execInSandbox(command.Context(), where, args)
		},
	}
	command.Flags().SetInterspersed(false)
	where.addDir(command)
	where.addMode(command)
	return command
}

func (a *app) execInSandbox(ctx context.Context, where place, args []string) error {
	described, err := a.sandboxAt(where)
	if err != nil {
		return err
	}
	sandbox, err := box.Open(ctx, a.host, described)
	if err != nil {
		return err
	}
	exit, errExec := sandbox.Exec(ctx, box.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
	if err := errors.Join(errExec, sandbox.Close()); err != nil {
		return err
	}
	if exit.Code == 0 {
		return nil
	}
	if exit.OutOfMemory {
		a.notice("a process was killed at the sandbox's memory limit.")
	}
	return exitError{code: exit.Code}
}
