package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
)

func (a *app) exec() *cobra.Command {
	var where place
	var raw bool
	command := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run one command in the sandbox that a delegate would get",
		Long: "Run one command in the sandbox that a delegate would get.\n" +
			"In mode staged it can write, and its changes are thrown away.\n" +
			"Its output comes line by line, with secret values masked as for a delegate.",
		Example: "  paddock exec -- git log -3",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.execInSandbox(command.Context(), where, args, raw)
		},
	}
	command.Flags().SetInterspersed(false)
	where.addDir(command)
	where.addMode(command)
	command.Flags().BoolVar(&raw, "raw", false, "pass the output on at once and unmasked, as an archive or a prompt needs")
	return command
}

func (a *app) execInSandbox(ctx context.Context, where place, args []string, raw bool) error {
	described, err := a.sandboxAt(where)
	if err != nil {
		return err
	}
	sandbox, err := box.Open(ctx, a.host, described)
	if err != nil {
		return err
	}
	masker := sandbox.Masker()
	if raw {
		masker = nil
	}
	masker.NoteWritten(strings.Join(args, " "))
	stdout := masker.Writer(os.Stdout, "the output")
	stderr := masker.Writer(os.Stderr, "the output")
	exit, errExec := sandbox.Exec(ctx, box.Command{Args: args, Stdin: os.Stdin, Stdout: stdout, Stderr: stderr})
	if err := errors.Join(errExec, stdout.Flush(), stderr.Flush(), sandbox.Close()); err != nil {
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
