package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

const defaultTurns = 100

type runFlags struct {
	place
	request        session.Request
	brief, outDir  string
	readOnly, json bool
	session        string
	resumeLast     bool
	// dirGiven is set if --cd was, which a session must then agree with.
	dirGiven bool
}

func (a *app) run() *cobra.Command {
	var f runFlags
	command := &cobra.Command{
		Use:     "run [TASK]",
		Short:   "Delegate a task, and print the answer",
		Long:    "Delegate a task, from the argument, --brief or standard input.\nTool calls are shown on standard error, and the answer on standard output.",
		Example: `  paddock run "Where is the retry logic, and what does it retry?"`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			f.dirGiven = command.Flags().Changed("cd")
			return a.delegate(command.Context(), f, args)
		},
	}
	f.addDir(command)
	f.addMode(command)
	flags := command.Flags()
	flags.StringVar(&f.brief, "brief", "", "read the task from this file")
	flags.BoolVar(&f.readOnly, "read-only", false, "the same as --mode read-only")
	flags.StringVar(&f.request.Agent, "agent", "", "the delegate: builtin, claude, codex or a2a")
	flags.StringVar(&f.request.Profile, "profile", "", "add this `file` to the system prompt")
	flags.Bool("dangerously-skip-permissions", false, "accepted for the claude-delegate relay's sake; it widens nothing")
	flags.StringVar(&f.request.Backend, "backend", "", "a backend in models.json")
	flags.StringVar(&f.request.Model, "model", "", "replace the backend's model")
	flags.IntVar(&f.request.Limits.MaxIterations, "max-turns", 0, "stop after this many model turns (default 100)")
	flags.Float64Var(&f.request.Limits.MaxCostUSD, "max-budget-usd", 0, "stop once it has cost this much")
	flags.DurationVar(&f.request.Limits.Timeout, "timeout", 0, "stop after this long (default 2h)")
	flags.StringVar(&f.request.Effort, "effort", "", "the model's reasoning effort, such as low or high")
	flags.Func("autocompact", "compact the conversation as if the window had this many `tokens`, such as 400k (default auto)", func(value string) (err error) {
		f.request.ContextTokens, err = parseWindow(value)
		return err
	})
	flags.Func("output-schema", "make the answer fit the JSON Schema in this `file`", func(name string) error {
		content, err := fsinfo.ReadFile(name, session.MaxPrompt)
		decoded, errDecode := text.Decode(content)
		f.request.OutputSchema = append(json.RawMessage{}, decoded...)
		return cmp.Or(err, errDecode)
	})
	flags.StringVar(&f.request.Verify, "verify", "", "run this command on the changes afterwards")
	flags.StringVar(&f.session, "session", "", "continue this session")
	flags.BoolVar(&f.resumeLast, "resume-last", false, "continue the latest session in the working directory")
	flags.StringVar(&f.outDir, "out-dir", "", "write result.json and events.jsonl here")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	_ = command.RegisterFlagCompletionFunc("backend", a.completeBackend)
	return command
}

func (a *app) delegate(ctx context.Context, f runFlags, args []string) error {
	request, err := f.toRequest(args)
	if err == nil {
		err = a.resume(ctx, f, &request)
	}
	if err != nil {
		return usage(err)
	}
	files, err := openOutDir(f.outDir)
	if err != nil {
		return usage(err)
	}
	defer files.close()
	request.Progress = a.progress
	request.Watch = func(event store.Event) {
		files.record(event)
		if line := progressLine(event); line != "" {
			a.progress(line)
		}
	}
	outcome, err := a.manager.Run(ctx, request)
	if err != nil {
		return usage(err)
	}
	result := newRunResult(ctx, outcome, files.eventsPath())
	if f.json {
		_, _ = os.Stdout.Write(result.encode())
	} else if outcome.Answer != "" {
		fmt.Fprintln(a.out, outcome.Answer)
	}
	for _, notice := range outcome.Notices {
		a.notice(notice)
	}
	if evidence := session.Evidence(outcome.Changes, outcome.Verify); evidence != "" {
		a.progress(evidence)
		if id := shortID(outcome.SessionID); outcome.Changes.Files > 0 && !outcome.Changes.Direct {
			a.progress("Next: paddock diff " + id + ", then paddock apply " + id)
		}
	}
	a.progress(summaryLine(outcome.Delegation))
	if err := files.finish(result); err != nil || outcome.Ending == session.Success {
		return err
	}
	return exitError{result.ExitCode, errors.New(outcome.Error)}
}

// resume makes the request a follow-up, if a flag says so.
func (a *app) resume(ctx context.Context, f runFlags, request *session.Request) (err error) {
	switch request.Resume = f.session != "" || f.resumeLast; {
	case f.session != "" && f.resumeLast:
		return errors.New("--session and --resume-last disagree; keep one")
	case f.session != "":
		if request.SessionID, err = a.sessionID(ctx, f.session); !f.dirGiven {
			request.Dir = ""
		}
	case f.resumeLast:
		views, err := a.manager.Views(ctx)
		dir, _ := filepath.EvalSymlinks(request.Dir)
		if i := slices.IndexFunc(views, func(v session.View) bool { return v.Dir == dir }); i >= 0 {
			request.SessionID = views[i].ID
			return nil
		}
		return cmp.Or(err, fmt.Errorf("there is no session in %s to resume; `paddock ls` lists them all", request.Dir))
	}
	return err
}

func (f runFlags) toRequest(args []string) (request session.Request, err error) {
	request = f.request
	request.Tool, request.Mode, request.Defaults = "run", f.mode, session.Limits{MaxIterations: defaultTurns, Timeout: 2 * time.Hour}
	switch {
	case f.readOnly && f.mode != "" && f.mode != string(policy.ReadOnly):
		return request, errors.New("--read-only and --mode disagree; keep one")
	case f.readOnly:
		request.Mode = string(policy.ReadOnly)
	}
	if request.Dir, err = filepath.Abs(f.dir); err != nil {
		return request, err
	}
	if request.Profile != "" {
		request.Profile, _ = filepath.Abs(request.Profile) // as it just did
	}
	request.Prompt, err = readTask(args, f.brief)
	return request, err
}

func parseWindow(value string) (int, error) {
	if strings.EqualFold(value, "auto") {
		return 0, nil
	}
	tokens, err := units.FromHumanSize(value)
	if err != nil || tokens < config.SmallestWindow || tokens > 1e9 {
		return 0, errors.New("give auto, or a number of tokens from 2048, such as 400k")
	}
	return int(tokens), nil
}

func readTask(args []string, brief string) (string, error) {
	source := os.Stdin
	switch {
	case len(args) == 1 && brief != "":
		return "", errors.New("give the task as an argument or with --brief, not both")
	case len(args) == 1:
		return args[0], nil
	case brief != "":
		var err error
		if source, err = os.Open(brief); err != nil {
			return "", fmt.Errorf("--brief: %w", err)
		}
		defer source.Close()
	case term.IsTerminal(int(os.Stdin.Fd())):
		return "", errors.New("give a task: as an argument, with --brief, or on standard input")
	}
	// UTF-16 takes up to twice the limit.
	content, err := io.ReadAll(io.LimitReader(source, 2*session.MaxPrompt+1))
	if err != nil || len(content) > 2*session.MaxPrompt {
		return string(content), err // the core refuses it for its size
	}
	task, err := text.Decode(content)
	if err != nil {
		return "", fmt.Errorf("%s: %w", source.Name(), err)
	}
	return task, nil
}

func (a *app) completeBackend(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	var names []string
	if settings, err := a.host.Config(); err == nil {
		names, _ = settings.BackendNames()
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
