package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"strings"

	"github.com/mattn/go-shellwords"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/land"
)

// addTry adds --try. The function that it returns gives the changes that a typed id and that flag name.
func (a *app) addTry(command *cobra.Command) func(typed string) (land.Selection, error) {
	var try int
	command.Flags().IntVar(&try, "try", 0, "the number of a try (default: the one that the session keeps)")
	return func(typed string) (chosen land.Selection, err error) {
		if command.Flags().Changed("try") && try < 1 {
			return chosen, usage(fmt.Errorf("--try counts from 1, and is %d", try))
		}
		chosen.Try.Number = try
		chosen.SessionID, err = a.manager.History.FullID(command.Context(), typed)
		// A delegation's number stands for its own tries, and not for the session's latest.
		if err == nil && typed != chosen.SessionID {
			found, _ := a.manager.History.Find(command.Context(), typed) // that has just succeeded
			if len(found.Rows) == 1 && typed == fmt.Sprint(found.Last().ID) {
				chosen.Try.Delegation = found.Last().ID
			}
		}
		return chosen, err
	}
}

func (a *app) diff() *cobra.Command {
	var stat, noPager bool
	command := &cobra.Command{
		Use:               "diff ID [PATH...]",
		Short:             "Print a staged session's changes, as a patch for git apply",
		Example:           "  paddock diff 3f2a --stat\n  paddock diff 3f2a '*.go'",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeID,
	}
	selection := a.addTry(command)
	command.Flags().BoolVar(&stat, "stat", false, "only count the changed lines of each file")
	command.Flags().BoolVar(&noPager, "no-pager", false, "on a terminal, print it all at once")
	command.RunE = func(command *cobra.Command, args []string) error {
		chosen, err := selection(args[0])
		if err != nil {
			return err
		}
		chosen.Paths = args[1:]
		if stat {
			return a.printStat(command.Context(), chosen)
		}
		return a.printDiff(command.Context(), chosen, noPager)
	}
	return command
}

// printStat does not count as a review of the files, since it shows none of their lines.
func (a *app) printStat(ctx context.Context, chosen land.Selection) error {
	review, err := a.manager.Changes.Review(ctx, chosen, land.Glance)
	if err != nil {
		return err
	}
	fmt.Fprint(a.out, review.Stat(int(terminalSize().Columns)))
	for _, withheld := range review.Withheld {
		fmt.Fprintf(a.log, "withheld %s: %s\n", patch.Quote(string(withheld.Path)), withheld.Reason)
	}
	return nil
}

func (a *app) printDiff(ctx context.Context, chosen land.Selection, noPager bool) error {
	review, err := a.manager.Changes.Review(ctx, chosen, land.FromStart)
	if err != nil {
		return err
	}
	switch {
	case !isTerminal(os.Stdout):
		_, err = io.WriteString(os.Stdout, review.Diff())
		// These stay out of the patch, which may go straight to `git apply`.
		if len(review.Protected) > 0 {
			fmt.Fprint(a.log, land.ProtectedHeading+"\n"+patch.ForTerminal(review.ProtectedDiff(), false))
		}
	case noPager:
		_, err = io.WriteString(os.Stdout, review.ForTerminal(a.wantsColour()))
	default:
		err = a.page(review.ForTerminal(a.wantsColour()))
	}
	if err != nil {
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

func (a *app) wantsColour() bool { return isTerminal(os.Stdout) && a.host.Env.Get("NO_COLOR") == "" }

// page shows a text that is longer than the screen through the user's pager. That comes from no project's settings.
func (a *app) page(content string) error {
	words, _ := shellwords.Parse(cmp.Or(a.host.Env.Get("PADDOCK_PAGER"), a.host.Env.Get("PAGER"), "less"))
	isLong := strings.Count(content, "\n") >= int(terminalSize().Rows)
	if isLong && len(words) > 0 && a.host.Env.Get("TERM") != "dumb" {
		// Ctrl-C is for the pager, which must not be left behind on the terminal.
		signal.Ignore(os.Interrupt)
		pager := exec.CommandContext(context.Background(), words[0], words[1:]...)
		pager.Stdin = strings.NewReader(content)
		pager.Stdout = os.Stdout
		pager.Stderr = os.Stderr
		pager.Env = append(pager.Environ(), "LESS="+cmp.Or(a.host.Env.Get("LESS"), "FX")+" -R")
		if pager.Start() == nil {
			_ = pager.Wait() // to quit early is no failure
			return nil
		}
	}
	_, err := io.WriteString(os.Stdout, content)
	return err
}
