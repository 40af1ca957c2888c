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
	var f entryFlags
	var raw bool
	command := &cobra.Command{
		Use:   "exec [flags] -- COMMAND [ARG...]",
		Short: "Run one command in the sandbox that a delegate would get",
		Long: "Run one command in the sandbox that a delegate would get.\n" +
			"In mode staged it can write, and its changes are thrown away.\n" +
			"With --session it sees that session's changes, and what it writes joins them.\n" +
			"Its output comes line by line, with secret values masked as for a delegate.",
		Example: "  paddock exec -- git log -3\n  paddock exec --session 3f2a --port 5173 -- npm run dev",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			flags := command.Flags()
			if flags.Changed("session") && (flags.Changed("cd") || flags.Changed("mode") || f.session == "") {
				return usage(errors.New("--session takes an id, and that session has its own directory and mode"))
			}
			return a.enter(command.Context(), f, func(ctx context.Context, sandbox *box.Sandbox) (box.Exit, error) {
				return runCommand(ctx, sandbox, args, raw)
			})
		},
	}
	command.Flags().SetInterspersed(false)
	f.addDir(command)
	f.addMode(command)
	f.addPort(command)
	command.Flags().StringVar(&f.session, "session", "", "run it on this session's changes")
	_ = command.RegisterFlagCompletionFunc("session", a.completeIDs) // fails only for an unknown flag
	command.Flags().BoolVar(&raw, "raw", false, "pass the output on at once and unmasked, as an archive or a prompt needs")
	return command
}

func runCommand(ctx context.Context, sandbox *box.Sandbox, args []string, raw bool) (box.Exit, error) {
	masker := sandbox.Masker()
	if raw {
		masker = nil
	}
	masker.NoteWritten(strings.Join(args, " "))
	stdout := masker.Writer(os.Stdout, "the output")
	stderr := masker.Writer(os.Stderr, "the output")
	exit, errExec := sandbox.Exec(ctx, box.Command{Args: args, Stdin: os.Stdin, Stdout: stdout, Stderr: stderr})
	return exit, errors.Join(errExec, stdout.Flush(), stderr.Flush())
}
