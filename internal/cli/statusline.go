package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	wrapTimeout    = 5 * time.Second
	shownDelegates = 4
)

func (a *app) statusline() *cobra.Command {
	var wrap string
	command := &cobra.Command{
		Use:   "statusline",
		Short: "Print the running delegates of the program that calls it, for its status line",
		Args:  cobra.NoArgs,
		// A status line has no room for errors, so it shows what it can.
		Run: func(command *cobra.Command, _ []string) {
			if settings, err := a.host.Config(); err == nil {
				wrap = cmp.Or(wrap, settings.Sessions.StatuslineWrap)
			}
			parts := []string{a.wrapped(command.Context(), wrap), a.segment(command.Context())}
			if parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" }); len(parts) > 0 {
				fmt.Println(strings.Join(parts, " | "))
			}
		},
	}
	command.Flags().StringVar(&wrap, "wrap", "", "another status command, which gets standard input and whose output comes first")
	return command
}

// wrapped runs the user's own command, whose colours are kept.
func (a *app) wrapped(ctx context.Context, script string) string {
	const nested = "PADDOCK_IN_STATUSLINE"
	if script == "" || a.host.Env.Get(nested) != "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, wrapTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, "sh", "-c", script)
	if runtime.GOOS == "windows" {
		command = exec.CommandContext(ctx, "cmd", "/c", script)
	}
	command.Stdin, command.Env, command.WaitDelay = os.Stdin, append(os.Environ(), nested+"=1"), time.Second
	output, _ := command.Output()
	return strings.TrimRight(string(output), "\r\n")
}

func (a *app) segment(ctx context.Context) string {
	log, err := a.manager.Log(ctx)
	if err != nil {
		return ""
	}
	rows, _ := log.Unfinished(ctx)
	rows = slices.DeleteFunc(rows, func(row store.Delegation) bool { return !slices.Contains(a.host.Ancestors(), row.Host) })
	// Those that wait for an answer come first.
	slices.SortStableFunc(rows, func(a, b store.Delegation) int {
		return cmp.Compare(asking(b), asking(a))
	})
	var shown []string
	for _, row := range rows[:min(len(rows), shownDelegates)] {
		session, _ := log.SessionOf(ctx, row) // a single completion has none
		started, _ := time.Parse(time.RFC3339, row.StartedAt)
		one := fmt.Sprintf("%s %dt %s", text.Line(cmp.Or(session.Label, shortID(session.ID), row.Model), 20), *cmp.Or(row.Iterations, new(0)), time.Since(started).Round(time.Second))
		if row.Question != nil {
			one += " ?1"
		}
		if row.CostUSD != nil {
			one += fmt.Sprintf(" $%.3f", *row.CostUSD)
		}
		shown = append(shown, one)
	}
	if len(rows) > shownDelegates {
		shown = append(shown, fmt.Sprintf("+%d", len(rows)-shownDelegates))
	}
	if len(shown) == 0 {
		return ""
	}
	return "paddock: " + strings.Join(shown, " · ")
}

func asking(row store.Delegation) int {
	if row.Question == nil {
		return 0
	}
	return 1
}
