package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/repair"
	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// maxRepairs is how often a model is asked in one run of init.
const maxRepairs = 3

// repairPolicy has a model mend the policy until the tests pass, and then shows that they can fail.
// Failure is the error of the run so far, or nil.
func (a *app) repairPolicy(ctx context.Context, f *initFlags, failure error) error {
	for round := 0; failure != nil; round++ {
		_, isNoFaultOfThePolicy := errors.AsType[exitError](failure)
		if round == maxRepairs || isNoFaultOfThePolicy || ctx.Err() != nil {
			return failure
		}
		fmt.Fprintf(a.log, "%s\n\nAsking a model to mend the policy.\n", text.Printable(failure.Error()))
		if err := a.repairOnce(ctx, f, failure); err != nil {
			return err
		}
		failure = a.buildAndTest(ctx, f.place)
	}
	return a.showThatTestsCanFail(ctx, f.place)
}

func (a *app) repairOnce(ctx context.Context, f *initFlags, failure error) error {
	described, err := a.sandboxAt(f.place)
	if err != nil {
		return err
	}
	path := filepath.Join(described.Dir, policy.FileName)
	current, err := fsinfo.ReadText(path, maxPolicy)
	if err != nil {
		return err
	}
	job := repair.Job{Manager: a.manager, Sandbox: described, Content: current, Failure: failure.Error()}
	job.HasImage = !errors.As(failure, new(image.KeyError))
	if tests, ran := errors.AsType[testsFailed](failure); ran {
		job.Failure = tests.state.Excerpt + "\n\n" + job.Failure
	}
	job.Request.Backend = f.backend
	job.Request.Model = f.model
	job.Request.Progress = a.progress
	job.Request.Watch = func(event store.Event) {
		if line := history.ProgressLine(event); line != "" {
			a.progress(line)
		}
	}
	proposal, err := job.Propose(ctx)
	if err != nil {
		return fmt.Errorf("the policy stays as it is: %w", err)
	}
	file := func(content string) patch.File {
		return patch.File{Path: policy.FileName, Mode: patch.Regular, Content: content}
	}
	fmt.Fprintf(a.out, "\nThe model says: %s\n%s\n", text.Line(proposal.Reason, 600),
		patch.ForTerminal(patch.Make(file(current), file(proposal.Content)).Text, false))
	return a.offerRepair(described.Dir, current, proposal.Content)
}

// offerRepair replaces the policy, and trusts the new one only if a person says so. The model's commands would have the network.
func (a *app) offerRepair(dir, current, proposed string) error {
	canAsk := isTerminal(os.Stdin) && isTerminal(os.Stderr)
	if canAsk && !a.confirm("Trust this change, build its image with the network, and run the tests?") {
		return errors.New("the policy stays as it is")
	}
	path := filepath.Join(dir, policy.FileName)
	if now, err := fsinfo.ReadText(path, maxPolicy); err != nil || now != current {
		return fmt.Errorf("%s has changed meanwhile, and stays as it is; run this again", path)
	}
	keptIn, err := a.host.Env.StateDir("replaced-policies")
	if err != nil {
		return err
	}
	kept, err := repair.Keep(keptIn, current)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path, []byte(proposed), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(a.out, "Wrote %s. The earlier one is in %s.\n", path, kept)
	if !canAsk {
		return usage(errors.New("a model has written that change, so it needs your own trust; " +
			"read it, and then run: paddock policy trust && paddock init --repair"))
	}
	settings, err := a.host.Config()
	if err != nil {
		return err
	}
	proposal, err := settings.Propose(dir)
	if err != nil {
		return err
	}
	return a.trustDraft(proposal)
}

// showThatTestsCanFail keeps a policy from counting as mended if it passes whatever the code is.
func (a *app) showThatTestsCanFail(ctx context.Context, where place) error {
	described, err := a.sandboxAt(where)
	if err != nil {
		return err
	}
	project, err := a.checkerFor(described)
	if err != nil {
		return err
	}
	files, err := mask.Visible(a.host.Env, project.VerifyDir, described.Policy)
	if err != nil {
		return err
	}
	a.progress("Running the tests on broken code, in a private copy")
	tried, err := repair.TryBroken(ctx, project, described.Policy.Verify, files)
	if err != nil {
		return err
	}
	var missed []string
	for _, run := range tried {
		if run.Noticed {
			fmt.Fprintf(a.out, "With %s of %s broken, the tests fail, as they must.\n",
				text.Count(run.Files, "file"), run.Language)
		} else {
			missed = append(missed, run.Language)
		}
	}
	problem := "the tests pass although all of the project's " + strings.Join(missed, " and ") + " is broken"
	switch {
	case len(tried) == 0:
		a.notice("The project has no code in a language that Paddock can break, so nothing shows that the tests can fail.")
	case len(missed) == len(tried):
		return withRemedy(described.Policy, errors.New(problem+", so they show nothing"), "verify")
	case len(missed) > 0:
		a.notice("Beware: " + problem + ".")
	}
	return nil
}
