package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/policy"
)

// place holds the flags that say where, and in which mode, a command works.
type place struct{ dir, mode string }

func (p *place) addDir(command *cobra.Command) {
	command.Flags().StringVar(&p.dir, "cd", ".", "the working directory")
	_ = command.MarkFlagDirname("cd") // fails only for an unknown flag
}

func (p *place) addMode(command *cobra.Command) {
	command.Flags().StringVar(&p.mode, "mode", "", "what becomes of writes: read-only, staged or read-write")
	_ = command.RegisterFlagCompletionFunc("mode", cobra.FixedCompletions([]string{string(policy.ReadOnly), string(policy.Staged), string(policy.ReadWrite)}, cobra.ShellCompDirectiveNoFileComp))
}

// sandboxConfig describes the sandbox that a delegate would get there.
func (a *app) sandboxConfig(p place) (box.Config, error) {
	settings, errConfig := a.host.Config()
	dir, errDir := filepath.Abs(p.dir)
	if err := errors.Join(errConfig, errDir); err != nil {
		return box.Config{}, usage(err)
	}
	described, err := settings.Sandbox(dir, p.mode, nil)
	if err != nil {
		return box.Config{}, usage(err)
	}
	return box.Config{Sandbox: described, Progress: a.progress, Notify: a.notice}, nil
}

func (a *app) exec() *cobra.Command {
	var where place
	command := &cobra.Command{
		Use:     "exec [flags] -- COMMAND [ARG...]",
		Short:   "Run one command in the sandbox that a delegate would get",
		Long:    "Run one command in the sandbox that a delegate would get.\nIn mode staged it can write, and its changes are thrown away.",
		Example: "  paddock exec -- git log -3",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			described, err := a.sandboxConfig(where)
			if err != nil {
				return err
			}
			sandbox, err := box.Open(command.Context(), a.host, described)
			if err != nil {
				return err
			}
			exit, err := sandbox.Exec(command.Context(), box.Command{Args: args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr})
			if err = errors.Join(err, sandbox.Close()); err != nil || exit.Code == 0 {
				return err
			}
			if exit.OutOfMemory {
				fmt.Fprintln(a.log, "Notice: a process was killed at the sandbox's memory limit.")
			}
			return exitError{code: exit.Code}
		},
	}
	command.Flags().SetInterspersed(false)
	where.addDir(command)
	where.addMode(command)
	return command
}
