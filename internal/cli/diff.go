package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/text"
)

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
