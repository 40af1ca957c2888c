package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/project/diagnose"
	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/workcopy"
	"github.com/paddock/paddock/policy"
)

func (a *app) verify() *cobra.Command {
	var where place
	var asJSON bool
	command := &cobra.Command{
		Use:   "verify [ID...]",
		Short: "Run the tests on the project as it is, or with the changes of some sessions",
		Long: "Without an id, run the policy's verify on the project as it is, just as after a delegation.\n" +
			"What it writes is thrown away. The exit code is 0 if the tests pass, apart from the policy's known_failures,\n" +
			"and 1 if they fail or there are none.\n\n" +
			"With ids, give a verdict on those sessions' changes together, on the project as it is now. No model is asked.\n" +
			"The exit code is 0 if that is passed, and else 1.",
		ValidArgsFunction: a.completeIDs,
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 && command.Flags().Changed("cd"):
				return usage(errors.New("a session has its own directory; leave --cd out"))
			case len(args) > 0:
				return a.verifyChanges(command.Context(), args, asJSON)
			case asJSON:
				return usage(errors.New("--json goes with the ids of sessions"))
			}
			return a.verifyProject(command.Context(), where)
		},
	}
	where.addDir(command)
	command.Flags().BoolVar(&asJSON, "json", false, "with ids, print JSON")
	return command
}

func (a *app) verifyProject(ctx context.Context, where place) error {
	described, err := a.sandboxAt(where)
	if err != nil {
		return err
	}
	if described.Policy.Verify == "" {
		return usage(errors.New("the policy has no verify; run `paddock init`, " +
			`or add a line such as verify = "make test" at the top of ` + policy.FileName))
	}
	return a.runTests(ctx, described)
}

func (a *app) verifyChanges(ctx context.Context, typed []string, asJSON bool) error {
	ids, err := a.fullIDs(ctx, typed)
	if err != nil {
		return err
	}
	running := startHeartbeat(a.log, "Running the tests")
	defer running.stop()
	request := land.Request{Progress: running.progress}
	for _, id := range ids {
		request.Sessions = append(request.Sessions, land.Selection{SessionID: id})
	}
	verified, err := a.manager.Changes.Verify(ctx, request)
	if err != nil {
		return err
	}
	if asJSON {
		_, _ = os.Stdout.Write(jsonx.Indented(verified))
	} else {
		fmt.Fprintln(a.out, history.Verdict(verified.Verify))
		for _, clash := range verified.Clashes {
			fmt.Fprintf(a.out, "An apply would leave out session %s, since %s\n", history.ShortID(clash.SessionID), clash.Reason)
		}
	}
	if verified.Verify.Verdict != store.Passed {
		return exitError{code: exitFailed}
	}
	return nil
}

// checkerFor returns what runs a project's tests as it is.
func (a *app) checkerFor(described box.Config) (*workcopy.Stored, error) {
	settings, err := a.host.Config()
	if err != nil {
		return nil, err
	}
	project := &workcopy.Stored{Host: a.host, Config: described}
	project.VerifyDir, err = settings.VerifyDir(described.Sandbox)
	if err != nil {
		return nil, usage(err)
	}
	return project, nil
}

// runTests shows the output of verify as it comes, and returns an error unless it passes.
func (a *app) runTests(ctx context.Context, described box.Config) error {
	p := described.Policy
	running := startHeartbeat(a.log, "Running the tests")
	defer running.stop()
	described.Progress = running.progress
	var causes diagnose.Reader
	described.Network = func(_, refusal string) { causes.Add(refusal) }
	project, err := a.checkerFor(described)
	if err != nil {
		return err
	}
	began := time.Now()
	state, err := verdict.Examine(ctx, project, p.Verify, func(line string) {
		running.heard()
		causes.Add(line)
		fmt.Fprintln(a.out, line)
	})
	if err != nil {
		return err
	}
	took := rounded(time.Since(began))
	a.noteDisregarded(state, p)
	switch {
	case state.Install.Failed:
		problem := errors.New("a delegate's change to the packages has been applied, and they cannot be installed")
		return withRemedy(p, problem, "install")
	case state.FoundNone:
		return withRemedy(p, errors.New("the command found no tests, which does not count as a pass"), "verify")
	case state.TimedOut:
		return withRemedy(p, fmt.Errorf("the tests were ended after %s", box.VerifyTimeout(p)), "limits.verify_timeout")
	case len(state.Problems) > 0 && len(p.VerifyReports) > 0:
		return withRemedy(p, errors.New(state.Problems[0]), "verify_reports")
	case len(state.Problems) > 0:
		return errors.New(state.Problems[0])
	case !state.FailedOtherwise && len(state.Failing) == 0:
		fmt.Fprintf(a.log, "The tests passed in %s (%s): %s\n", took, passedBy(state), text.Line(p.Verify, 500))
		return nil
	case state.OutOfMemory:
		return withRemedy(p, errors.New("the tests failed, and a process was killed at the limit on memory"), "limits.memory")
	}
	return testsFailed{state: state, rules: p, took: took, causes: causes.Findings()}
}

func passedBy(state verdict.State) string {
	if !state.Reported {
		return "by the exit code, since no test runner gave a report"
	}
	return text.Count(state.Passed, "test")
}

// noteDisregarded tells of the settings that have changed the result, or that could not.
func (a *app) noteDisregarded(state verdict.State, p policy.Policy) {
	if len(state.Known) > 0 {
		a.notice("These known failures do not count: " + firstNames(state.Known, ", "))
	}
	if len(state.UnusedKnown) > 0 {
		a.notice("These entries of known_failures name no test of this run: " + firstNames(state.UnusedKnown, ", "))
	}
	if len(p.VerifyReports) > 0 && !state.Reported {
		a.notice("The command wrote no test's result to a file of verify_reports, " + whereIs(p, "verify_reports"))
	}
}

// maxKnownFailures is how many failing tests are few enough to be offered as known failures.
const maxKnownFailures = 30

func firstNames(names []string, separator string) string {
	var shown []string
	for _, name := range names[:min(len(names), maxKnownFailures)] {
		shown = append(shown, text.Line(name, 200))
	}
	if len(names) > len(shown) {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-len(shown)))
	}
	return strings.Join(shown, separator)
}

// testsFailed is the error of a run in which tests failed, or something else did.
type testsFailed struct {
	state  verdict.State
	rules  policy.Policy
	took   time.Duration
	causes []diagnose.Finding
}

// areFew reports whether the project's tests work, apart from a few.
func (e testsFailed) areFew() bool {
	count := len(e.state.Failing)
	return !e.state.FailedOtherwise && count <= maxKnownFailures && count <= e.state.Passed
}

func (e testsFailed) tally() string {
	return text.Count(e.state.Passed, "test") + " passed. These failed:\n  " + firstNames(e.state.Failing, "\n  ")
}

func (e testsFailed) Error() string {
	ended := ""
	if e.state.Code != 0 {
		ended = fmt.Sprintf(", with exit code %d", e.state.Code)
	}
	message := fmt.Sprintf("the tests failed after %s%s. The command is verify, %s", e.took, ended, whereIs(e.rules, "verify"))
	if len(e.state.Failing) > 0 {
		message += "\n" + e.tally()
	}
	message += describeFindings(e.causes)
	if e.areFew() {
		message += "\nIf they cannot pass in the sandbox, put this at the top of " + policy.FileName + ":\n" +
			strings.TrimSpace(scaffold.KnownFailures(slices.Concat(e.rules.KnownFailures, e.state.Failing)))
	}
	if len(e.causes) == 0 && !e.areFew() {
		message += "\nIf they pass outside the sandbox, `paddock init --repair` has a model look for what the policy lacks."
	}
	return message
}

func describeFindings(findings []diagnose.Finding) (described string) {
	for _, found := range findings {
		described += fmt.Sprintf("\nA likely cause: %s.\n  %s", found.Cause, indent(found.Remedy, 2))
	}
	return described
}

func rounded(d time.Duration) time.Duration { return d.Round(100 * time.Millisecond) }

// withRemedy adds to an error the line of the policy that can mend it.
func withRemedy(p policy.Policy, err error, key string) error {
	return fmt.Errorf("%w\nThe line to change is %s, %s", err, key, whereIs(p, key))
}

// whereIs says where a key has its value from.
func whereIs(p policy.Policy, key string) string {
	for line := range strings.Lines(p.String()) {
		origin := strings.TrimSpace(line[strings.LastIndex(line, "# ")+1:])
		if strings.HasPrefix(line, key+" = ") && origin != "default" {
			return "at " + origin
		}
	}
	return "which " + policy.FileName + " does not have yet"
}
