package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/text"
)

// A sessionAction gets a session's full id, and the arguments after it.
type sessionAction func(ctx context.Context, id string, rest []string) error

// onSession makes a command whose first argument is a session.
func (a *app) onSession(use, short string, args cobra.PositionalArgs, run sessionAction) *cobra.Command {
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Args:              args,
		ValidArgsFunction: a.completeID,
		RunE: func(command *cobra.Command, args []string) error {
			id, err := a.manager.History.FullID(command.Context(), args[0])
			if err != nil {
				return err
			}
			return run(command.Context(), id, args[1:])
		},
	}
}

// onChanges makes a command whose arguments are a session and paths, and which can name a try.
func (a *app) onChanges(use, short string, run func(context.Context, land.Selection) error) *cobra.Command {
	var try int
	var command *cobra.Command
	command = a.onSession(use, short, cobra.MinimumNArgs(1), func(ctx context.Context, id string, paths []string) error {
		if command.Flags().Changed("try") && try < 1 {
			return usage(fmt.Errorf("--try counts from 1, and is %d", try))
		}
		chosen := land.Selection{SessionID: id, Try: changes.TryID{Number: try}, Paths: paths}
		// A delegation's number stands for its own tries, and not for the session's latest.
		if typed := command.Flags().Arg(0); typed != id {
			found, _ := a.manager.History.Find(ctx, typed) // that has just succeeded
			if len(found.Rows) == 1 && typed == fmt.Sprint(found.Last().ID) {
				chosen.Try.Delegation = found.Last().ID
			}
		}
		return run(ctx, chosen)
	})
	command.Flags().IntVar(&try, "try", 0, "the number of a try (default: the one that the session keeps)")
	return command
}

func (a *app) apply() *cobra.Command {
	const short = "Write a staged session's changes to the project: all or nothing"
	var revision string
	run := func(ctx context.Context, chosen land.Selection) error {
		result, err := a.manager.Changes.Apply(ctx, chosen, revision)
		if err != nil {
			return err
		}
		a.printApplied(chosen.SessionID, result)
		return nil
	}
	command := a.onChanges("apply ID [PATH...]", short, run)
	command.Flags().StringVar(&revision, "revision", "",
		"apply only if the changes are still this revision (default: the last one shown)")
	return command
}

func (a *app) printApplied(id string, result changes.Result) {
	for _, path := range result.Applied {
		fmt.Fprintln(a.out, "applied ", patch.Quote(string(path)))
	}
	for _, withheld := range result.Withheld {
		fmt.Fprintf(a.out, "withheld %s: %s\n", patch.Quote(string(withheld.Path)), withheld.Reason)
	}
	for _, path := range result.Discarded {
		a.notice(fmt.Sprintf("%s lost content that no commit holds; `paddock undo %s` brings it back.",
			patch.Quote(string(path)), history.ShortID(id)))
	}
	if result.Notice != "" {
		a.notice(result.Notice)
	}
	if len(result.Applied) == 0 {
		fmt.Fprintln(a.out, "Nothing is left to apply.")
	}
}

func (a *app) undo() *cobra.Command {
	const short = "Take a session's last apply back, and stage its changes again: all or nothing"
	run := func(ctx context.Context, id string, _ []string) error {
		undone, err := a.manager.Changes.Undo(ctx, id)
		for _, path := range undone {
			fmt.Fprintln(a.out, "undone", patch.Quote(string(path)))
		}
		return err
	}
	return a.onSession("undo ID", short, cobra.ExactArgs(1), run)
}

func (a *app) rm() *cobra.Command {
	var force bool
	run := func(ctx context.Context, id string, _ []string) error {
		kept, err := a.manager.Forget(ctx, id, force)
		if kept != "" {
			a.notice("Its applies replaced files that git does not have. " +
				"Those are now in " + kept + ", which is yours to delete.")
		}
		if errors.Is(err, session.ErrUnapplied) {
			return fmt.Errorf("%w; apply them, or discard them with --force", err)
		}
		return err
	}
	command := a.onSession("rm ID", "Forget a session and its staged changes", cobra.ExactArgs(1), run)
	command.Flags().BoolVarP(&force, "force", "f", false, "discard changes that were not applied")
	return command
}

func (a *app) abort() *cobra.Command {
	const short = "Stop a running session of any Paddock process; its changes are kept"
	run := func(ctx context.Context, id string, _ []string) error {
		view, err := a.manager.History.View(ctx, id)
		if err != nil {
			return err
		}
		row, _, err := a.manager.Abort(ctx, view, view.Last().ID)
		if err != nil {
			return err
		}
		if row.Owner != "" {
			return errors.New("the process that runs it has not answered; it will abort when it next looks")
		}
		fmt.Fprintln(a.out, summaryLine(row))
		return nil
	}
	return a.onSession("abort ID", short, cobra.ExactArgs(1), run)
}

func (a *app) diff() *cobra.Command {
	const short = "Print a staged session's changes, as a patch for git apply"
	return a.onChanges("diff ID [PATH...]", short, a.printDiff)
}

func (a *app) printDiff(ctx context.Context, chosen land.Selection) error {
	review, err := a.manager.Changes.Review(ctx, chosen, true)
	if err != nil {
		return err
	}
	diff := review.Diff()
	if isTerminal(os.Stdout) {
		diff = forTerminal(review.ShortDiff(), a.host.Env.Get("NO_COLOR") == "")
	}
	if _, err := io.WriteString(os.Stdout, diff); err != nil {
		return err
	}
	fmt.Fprintln(a.log, review.Summary(review.Length()))
	for _, notice := range review.Notices {
		a.notice(notice)
	}
	if review.Revision != "" {
		fmt.Fprintln(a.log, "revision", review.Revision)
	}
	return nil
}

// A terminal's codes for the styles of a patch.
const (
	bold  = "1"
	red   = "31"
	green = "32"
	cyan  = "36"
)

// forTerminal makes a patch printable, and leaves out the encoded content of binary files.
func forTerminal(diff string, coloured bool) string {
	var out strings.Builder
	var inHunk, inBinary bool
	for line := range strings.Lines(diff) {
		style := ""
		switch {
		case strings.HasPrefix(line, "diff --git "):
			style = bold
			inHunk = false
			inBinary = false
		case inBinary:
			continue
		case strings.HasPrefix(line, "@@"):
			style = cyan
			inHunk = true
		case !inHunk:
			style = bold
			inBinary = line == "GIT binary patch\n"
		case line[0] == '+':
			style = green
		case line[0] == '-':
			style = red
		}
		line = text.Printable(text.Escaped(strings.TrimSuffix(line, "\n")))
		if coloured && style != "" {
			line = "\x1b[" + style + "m" + line + "\x1b[m"
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}
