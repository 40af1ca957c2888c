package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/eval"
	"github.com/paddock/paddock/internal/eval/repotask"
	"github.com/paddock/paddock/internal/text"
)

func (a *app) checkEval() *cobra.Command {
	chosen := eval.Selection{Suite: repotask.FileName}
	command := &cobra.Command{
		Use:   "check [DIR]",
		Short: "Say whether a suite of tasks is sound",
		Long: "Check that each task's solution passes, that doing nothing fails, that repeats agree, and that the agent " +
			"cannot reach a hidden file or the solution. Exit with 1 if any task is not sound. By default the suite is " +
			repotask.FileName + ".",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				chosen.Suite = args[0]
			}
			return a.checkSuite(command.Context(), chosen)
		},
	}
	addSelection(command, &chosen, 2)
	return command
}

func (a *app) checkSuite(ctx context.Context, chosen eval.Selection) error {
	chosen.Progress = a.progress
	checker, err := eval.NewChecker(a.host, chosen)
	if err != nil {
		return usage(err)
	}
	defer func() { a.host.LogCleanUp("release the suite", checker.Close()) }()
	all, err := checker.Execute(ctx, func(s eval.Soundness, done, total int) {
		verdict := "sound"
		if len(s.Faults) > 0 {
			verdict = "bad"
		}
		about := strings.TrimSuffix(s.Task+" · "+strings.Join(s.Notes, "; "), " · ")
		a.progress(fmt.Sprintf("[%d/%d] %-5s %s", done, total, verdict, text.Line(about, 400)))
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return exitError{exitInfrastructure, err}
	}
	sound := 0
	for _, s := range all {
		if len(s.Faults) == 0 {
			sound++
		}
		for _, fault := range s.Faults {
			fmt.Fprintln(a.out, text.Line(s.Task+": "+fault, 1000))
		}
	}
	fmt.Fprintf(a.out, "Sound: %d of %s\n", sound, text.Count(len(all), "task"))
	if sound < len(all) {
		return exitError{code: exitFailed}
	}
	return nil
}
