package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text/jsonx"
)

func (a *app) run() *cobra.Command {
	f := &runFlags{}
	command := &cobra.Command{
		Use:   "run [TASK]",
		Short: "Delegate a task, and print the answer",
		Long: "Delegate a task, from the argument, --brief or standard input.\n" +
			"With an argument or --brief, piped input is attached to the task.\n" +
			"Tool calls are shown on standard error, and the answer on standard output.",
		Example: `  paddock run "Where is the retry logic, and what does it retry?"`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.dirGiven = command.Flags().Changed("cd")
			return a.delegate(command.Context(), f, args)
		},
	}
	f.addTo(command)
	a.addBackendCompletion(command)
	return command
}

func (a *app) delegate(ctx context.Context, f *runFlags, args []string) error {
	request, err := f.toRequest(args)
	if err := errors.Join(err, checkRedirect()); err != nil {
		return usage(err)
	}
	if err := a.resume(ctx, f, &request); err != nil {
		return usage(err)
	}
	files, err := openOutDir(f.outDir)
	if err != nil {
		return usage(fmt.Errorf("--out-dir: %w", err))
	}
	defer func() { a.host.LogCleanUp("close events.jsonl", files.close()) }()
	// Otherwise the standard input was the task.
	if len(args) > 0 || f.brief != "" {
		request.Piped = a.pipedInput(ctx, slices.Contains(f.attach, "-"))
	}
	request.Progress = a.progress
	request.Watch = func(event store.Event) {
		files.record(event)
		if line := history.ProgressLine(event); line != "" {
			a.progress(line)
		}
	}
	outcome, err := a.manager.Run(ctx, request)
	if err != nil {
		return usage(err)
	}
	result := newRunResult(ctx, outcome, files.eventsPath())
	unverified := f.requireVerified && outcome.Verdict != store.Passed
	if unverified && result.ExitCode == 0 {
		result.ExitCode = exitFailed
	}
	if f.json {
		_, _ = os.Stdout.Write(jsonx.Indented(result))
	} else if outcome.Answer != "" {
		fmt.Fprintln(a.out, outcome.Answer)
	}
	a.printAfterAnswer(outcome)
	if err := files.finish(result); err != nil {
		return err
	}
	if outcome.Ending != ending.Success {
		return exitError{result.ExitCode, errors.New(outcome.Error)}
	}
	if unverified {
		return whyUnverified(outcome)
	}
	return nil
}

func whyUnverified(outcome history.Outcome) error {
	if outcome.Verdict == "" {
		return errors.New("--require-verified: there is no verdict, which needs a change and a command; " +
			"use --mode staged, and give --verify or verify in the policy")
	}
	return fmt.Errorf("--require-verified: the verdict is %s", outcome.Verdict)
}

// resume makes the request a follow-up, if a flag says so.
func (a *app) resume(ctx context.Context, f *runFlags, request *session.Request) (err error) {
	switch {
	case f.session != "" && f.resumeLast:
		return errors.New("--session and --resume-last disagree; keep one")
	case f.session != "":
		request.Resume = true
		request.SessionID, err = a.manager.History.FullID(ctx, f.session)
		if !f.dirGiven {
			request.Dir = ""
		}
	case f.resumeLast:
		request.Resume = true
		request.SessionID, err = a.manager.History.LatestIn(ctx, request.Dir)
	}
	return err
}

// printAfterAnswer prints the notices, the changes and the cost, on standard error.
func (a *app) printAfterAnswer(outcome history.Outcome) {
	for _, notice := range outcome.Notices {
		a.notice(notice)
	}
	if tries := history.TryLines(outcome.Delegation); tries != "" {
		a.progress(tries)
	}
	id := history.ShortID(outcome.SessionID)
	isUnfinished := outcome.Ending.IsLimit() && id != ""
	if evidence := history.Evidence(outcome.Changes, outcome.Verify); evidence != "" {
		a.progress(evidence)
		if outcome.Changes.Direct && outcome.Changes.Files+outcome.Changes.Ignored > 0 {
			a.progress("To take that back: paddock undo " + id)
		} else if outcome.Changes.Files > 0 && !isUnfinished {
			a.progress("Next: paddock diff " + id + ", then paddock apply " + id)
		}
	}
	if isUnfinished {
		a.progress("Next: paddock run --session " + id + ` "Go on"`)
	}
	a.progress(summaryLine(outcome.Delegation))
}
