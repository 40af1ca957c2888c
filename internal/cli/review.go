package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/google/uuid"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
)

// sessionID returns the full id of the session that a command's argument names.
func (a *app) sessionID(ctx context.Context, id string) (string, error) {
	if uuid.Validate(id) == nil {
		return id, nil
	}
	_, found, _, err := a.find(ctx, id)
	if err == nil && found.ID == "" {
		err = fmt.Errorf("delegation %s has no session", id)
	}
	return found.ID, err
}

// onSession makes a command whose first argument is a session.
func (a *app) onSession(use, short string, args cobra.PositionalArgs, run func(ctx context.Context, id string, rest []string) error) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, ValidArgsFunction: a.completeID, RunE: func(command *cobra.Command, args []string) error {
		id, err := a.sessionID(command.Context(), args[0])
		if err != nil {
			return err
		}
		return run(command.Context(), id, args[1:])
	}}
}

func (a *app) diff() *cobra.Command {
	return a.onSession("diff ID [PATH...]", "Print a staged session's changes, as a patch for git apply", cobra.MinimumNArgs(1),
		func(ctx context.Context, id string, paths []string) error {
			review, err := a.manager.Changes(ctx, id, paths)
			if err != nil {
				return err
			}
			diff := review.Diff()
			if term.IsTerminal(int(os.Stdout.Fd())) {
				diff = forTerminal(diff, a.host.Env.Get("NO_COLOR") == "")
			}
			if _, err := io.WriteString(os.Stdout, diff); err != nil {
				return err
			}
			fmt.Fprintln(a.log, review.Summary(len(review.Files)+len(review.Withheld)+len(review.LeftOut)))
			for _, notice := range review.Notices {
				a.notice(notice)
			}
			if review.Revision != "" {
				fmt.Fprintln(a.log, "revision", review.Revision)
			}
			return nil
		})
}

// forTerminal makes a patch printable, and leaves out the encoded content of binary files.
func forTerminal(diff string, coloured bool) string {
	var out strings.Builder
	inHunk, inBinary := false, false
	for line := range strings.Lines(diff) {
		style := ""
		switch {
		case strings.HasPrefix(line, "diff --git "):
			style, inHunk, inBinary = "1", false, false
		case inBinary:
			continue
		case strings.HasPrefix(line, "@@"):
			style, inHunk = "36", true
		case !inHunk:
			style, inBinary = "1", line == "GIT binary patch\n"
		case line[0] == '+':
			style = "32"
		case line[0] == '-':
			style = "31"
		}
		if line = text.Printable(text.Escaped(strings.TrimSuffix(line, "\n"))); coloured && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[m"
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}

func (a *app) apply() *cobra.Command {
	var revision string
	command := a.onSession("apply ID [PATH...]", "Write a staged session's changes to the project: all or nothing", cobra.MinimumNArgs(1),
		func(ctx context.Context, id string, paths []string) error {
			result, err := a.manager.Apply(ctx, id, paths, revision)
			if err != nil {
				return err
			}
			for _, path := range result.Applied {
				fmt.Fprintln(a.out, "applied ", patch.Quote(string(path)))
			}
			for _, withheld := range result.Withheld {
				fmt.Fprintf(a.out, "withheld %s: %s\n", patch.Quote(string(withheld.Path)), withheld.Reason)
			}
			for _, path := range result.Discarded {
				a.notice(fmt.Sprintf("%s lost content that no commit holds; `paddock undo %s` brings it back.", patch.Quote(string(path)), shortID(id)))
			}
			if len(result.Applied) == 0 {
				fmt.Fprintln(a.out, "Nothing is left to apply.")
			}
			return nil
		})
	command.Flags().StringVar(&revision, "revision", "", "apply only if the changes are still this revision (default: the last one shown)")
	return command
}

func (a *app) undo() *cobra.Command {
	return a.onSession("undo ID", "Take a session's last apply back, and stage its changes again: all or nothing", cobra.ExactArgs(1),
		func(ctx context.Context, id string, _ []string) error {
			undone, err := a.manager.Undo(ctx, id)
			for _, path := range undone {
				fmt.Fprintln(a.out, "undone", patch.Quote(string(path)))
			}
			return err
		})
}

func (a *app) rm() *cobra.Command {
	var force bool
	command := a.onSession("rm ID", "Forget a session and its staged changes", cobra.ExactArgs(1), func(ctx context.Context, id string, _ []string) error {
		kept, err := a.manager.Forget(ctx, id, force)
		if kept != "" {
			a.notice("Its applies replaced files that git does not have. Those are now in " + kept + ", which is yours to delete.")
		}
		if errors.Is(err, session.ErrUnapplied) {
			err = fmt.Errorf("%w; apply them, or discard them with --force", err)
		}
		return err
	})
	command.Flags().BoolVarP(&force, "force", "f", false, "discard changes that were not applied")
	return command
}

func (a *app) abort() *cobra.Command {
	return a.onSession("abort ID", "Stop a running session of any Paddock process; its changes are kept", cobra.ExactArgs(1), func(ctx context.Context, id string, _ []string) error {
		view, err := a.manager.View(ctx, id)
		if err != nil {
			return err
		}
		row, _, err := a.manager.Abort(ctx, view, view.Last().ID)
		if err == nil && row.Owner != "" {
			err = errors.New("the process that runs it has not answered; it will abort when it next looks")
		}
		if err == nil {
			fmt.Fprintln(a.out, summaryLine(row))
		}
		return err
	})
}
