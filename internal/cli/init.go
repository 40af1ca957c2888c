package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/policy"
)

func (a *app) initPolicy() *cobra.Command {
	var where place
	var yes bool
	const short = "Write a " + policy.FileName + " with which the project's tests run offline"
	command := withoutArguments("init", short, func(ctx context.Context) error {
		return a.setUpProject(ctx, where, yes)
	})
	command.Long = "Write a " + policy.FileName + " with which the project's tests run offline.\n" +
		"On a terminal it then offers to trust the file, build the image and run the tests."
	command.Flags().BoolVar(&yes, "yes", false, "also trust it, build the image and run the tests, without asking")
	where.addDir(command)
	return command
}

func (a *app) setUpProject(ctx context.Context, where place, yes bool) error {
	settings, dir, err := a.settingsAt(where.dir)
	if err != nil {
		return err
	}
	draft, err := scaffold.Policy(a.host.Env, dir)
	if err != nil {
		return err
	}
	path := filepath.Join(where.dir, policy.FileName)
	goesOn := yes || isTerminal(os.Stdin) && isTerminal(os.Stderr)
	isOurs := true
	if yes && fsinfo.Exists(path) {
		existing, _ := fsinfo.ReadFile(path, 1<<20) // the policy's reader reports a failure
		isOurs = string(existing) == draft.Content
		fmt.Fprintf(a.out, "%s exists already, and stays as it is.\n", path)
	} else if err := a.writeDraft(settings, dir, path, draft); err != nil {
		return err
	}
	if !goesOn {
		fmt.Fprintln(a.out, "Read it, and then run: "+nextSteps)
		return nil
	}
	proposal, err := settings.Propose(dir)
	if err != nil {
		return err
	}
	if err := refuseOthers(proposal, dir, isOurs); err != nil {
		return err
	}
	if isOurs {
		fmt.Fprintf(a.out, "\n%s\n", draft.Content)
	}
	if !yes && !a.confirm("Trust this file, build its image with the network, and run the tests?") {
		fmt.Fprintln(a.out, "When you are ready, run: "+nextSteps)
		return nil
	}
	if err := a.trustDraft(proposal); err != nil {
		return err
	}
	err = a.buildAndTest(ctx, where)
	if failure, isFailure := errors.AsType[testsFailed](err); isFailure && failure.areFew() && !yes {
		return a.offerKnownFailures(failure, path)
	}
	return err
}

// offerKnownFailures lets the user say that the few tests which fail do not count.
func (a *app) offerKnownFailures(failure testsFailed, path string) error {
	fmt.Fprintln(a.log, failure.tally())
	if !a.confirm("Write them to known_failures, so that they do not count for a verdict?") {
		return failure
	}
	// The user may have edited the file meanwhile.
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	extended := scaffold.WithKnownFailures(string(content), failure.state.Failing)
	if err := os.WriteFile(path, []byte(extended), 0o666); err != nil {
		return err
	}
	fmt.Fprintf(a.out, "The project is set up. Commit %s; `paddock verify` runs the tests again.\n", policy.FileName)
	return nil
}

const nextSteps = "paddock policy trust && paddock verify"

// writeDraft never replaces a file, and leaves none that Paddock would refuse.
func (a *app) writeDraft(settings *config.Config, dir, path string, draft scaffold.Draft) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists already; edit it, or remove it to start again", path)
	}
	if err != nil {
		return err
	}
	_, err = file.WriteString(draft.Content)
	err = errors.Join(err, file.Close())
	if err == nil {
		_, err = settings.Propose(dir)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("no policy was written: %w", err), os.Remove(path))
	}
	fmt.Fprintf(a.out, "Wrote %s for %s.\n", path, draft.Found)
	for _, note := range draft.Notes {
		a.notice(note)
	}
	return nil
}

// refuseOthers keeps --yes from trusting a file that came with the repository. The user agreed only to what init writes.
func refuseOthers(p config.Proposal, dir string, isOurs bool) error {
	resolved, _ := filepath.EvalSymlinks(dir)
	for _, widenings := range p.Untrusted {
		if file := widenings[0].File; !isOurs || filepath.Dir(file) != resolved {
			return usage(fmt.Errorf("%s is not one that init wrote, and is not trusted; read it, and then run: %s",
				file, nextSteps))
		}
	}
	return nil
}

func (a *app) trustDraft(p config.Proposal) error {
	// What a delegate changed is not in the file that was shown.
	if len(p.Changed) > 0 {
		return usage(fmt.Errorf("a delegate changed %s, from which the image is built; read it, and then run: %s",
			p.Changed[0], nextSteps))
	}
	if !p.NeedsTrust() {
		return nil
	}
	p.ChangedSources = nil
	return a.grant(p)
}

// buildAndTest builds the image and runs the tests.
func (a *app) buildAndTest(ctx context.Context, where place) error {
	described, err := a.sandboxAt(where)
	if err != nil {
		return err
	}
	p := described.Policy
	if p.Verify == "" {
		return withRemedy(p, errors.New("no tests were found, so nothing shows that the sandbox can run them"), "verify")
	}
	images, err := a.host.Images(ctx)
	if err != nil {
		return exitError{exitUnavailable, err}
	}
	began := time.Now()
	_, err = images.Resolve(ctx, p, a.progress)
	if failure, isKeys := errors.AsType[image.KeyError](err); isKeys && ctx.Err() == nil {
		return withRemedy(p, err, sourceKey(p, failure.Key))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(a.log, "The image was ready in %s.\n", rounded(time.Since(began)))
	if err := a.runTests(ctx, described); err != nil {
		return err
	}
	fmt.Fprintf(a.out, "The project is set up, after %s. Commit %s; `paddock verify` runs the tests again.\n",
		rounded(time.Since(began)), policy.FileName)
	return nil
}

// sourceKey returns, for image.name, whichever key says where this policy's image comes from.
func sourceKey(p policy.Policy, key string) string {
	for _, other := range []string{"image.devcontainer", "image.dockerfile"} {
		if key == "image.name" && strings.HasPrefix(whereIs(p, other), "at ") {
			return other
		}
	}
	return key
}
