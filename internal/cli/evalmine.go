package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/eval/mine"
	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/text"
)

func (a *app) mineEval() *cobra.Command {
	var o mine.Options
	var where place
	command := withoutArguments("mine", "Make tasks from this repository's history", func(ctx context.Context) error {
		shown := cmp.Or(o.Out, filepath.Join(where.dir, repotask.FileName))
		dir, errDir := filepath.Abs(where.dir)
		out, errOut := filepath.Abs(shown)
		if err := errors.Join(errDir, errOut); err != nil {
			return usage(err)
		}
		o.Dir = dir
		o.Out = out
		return a.mine(ctx, o, shown)
	})
	command.Long = "Make a task of each commit whose tests fail before it and pass with it, the newest first. " +
		"Run it again to go on where it ended."
	flags := command.Flags()
	flags.StringVar(&o.Out, "out", "", "the `file` to add the tasks to, instead of "+repotask.FileName)
	flags.IntVar(&o.Limit, "limit", 20, "stop once the file has this many tasks from history")
	flags.IntVar(&o.Parallel, "parallel", 2, "candidates at once")
	flags.StringVar(&o.Backend, "backend", "", "a backend, or backend/model, that writes the tasks' statements")
	addSince(command, &o.Since, "commits")
	where.addDir(command)
	a.addBackendCompletion(command)
	return command
}

func (a *app) mine(ctx context.Context, o mine.Options, shown string) error {
	o.Progress = a.progress
	o.Watch = func(d mine.Decision, s mine.Summary) {
		verdict := "kept"
		if d.Reason != "" {
			verdict = "dropped"
		}
		parts := append([]string{d.Name, string(d.Reason)}, d.Notes...)
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		a.progress(fmt.Sprintf("[%d/%d] %-7s %s", s.Tasks, o.Limit, verdict, text.Line(strings.Join(parts, " · "), 400)))
	}
	miner, err := mine.New(ctx, a.manager, o)
	if err != nil {
		return usage(err)
	}
	defer func() { a.host.LogCleanUp("release the repository", miner.Close()) }()
	started := time.Now()
	summary, err := miner.Execute(ctx)
	a.printMined(summary, time.Since(started))
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return exitError{exitInfrastructure, err}
	case summary.Tasks == 0:
		return exitError{exitFailed, errors.New("no commit makes a task; check that `paddock verify` passes, or go further back")}
	}
	fmt.Fprintf(a.out, "%s has %s from history.\nNext: paddock eval %s\n",
		text.Printable(shown), text.Count(summary.Tasks, "task"), text.Printable(text.ShellWord(shown)))
	return nil
}

func (a *app) printMined(s mine.Summary, took time.Duration) {
	fmt.Fprintf(a.out, "Read %s in %s. Of %s: %d kept, %d dropped.\n", text.Count(s.Commits, "commit"),
		took.Round(time.Second), text.Count(s.Candidates, "candidate"), s.Added, s.Candidates-s.Added)
	reasons := slices.Sorted(maps.Keys(s.Dropped))
	slices.SortStableFunc(reasons, func(a, b mine.Reason) int { return s.Dropped[b] - s.Dropped[a] })
	for _, reason := range reasons {
		fmt.Fprintf(a.out, "%5d  %s\n", s.Dropped[reason], reason)
	}
	if s.Marked > 0 {
		fmt.Fprintf(a.out, "Marked with notes: %s. Improve those prompts, by hand or with --backend.\n",
			text.Count(s.Marked, "task"))
	}
	if s.Shallow {
		fmt.Fprintln(a.out, "This clone is shallow. For its older commits, run: git fetch --unshallow")
	}
}
