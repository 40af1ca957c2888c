package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/policy"
)

// initFlags are those of init.
type initFlags struct {
	place
	yes, repair    bool
	backend, model string
}

// maxPolicy is the size of the largest file that is read as one.
const maxPolicy = 1 << 20

func (a *app) initPolicy() *cobra.Command {
	f := &initFlags{}
	const short = "Write a " + policy.FileName + " with which the project's tests run offline"
	command := withoutArguments("init", short, func(ctx context.Context) error { return a.setUpProject(ctx, f) })
	command.Long = "Write a " + policy.FileName + " with which the project's tests run offline.\n" +
		"On a terminal it then offers to trust the file, build the image and run the tests."
	flags := command.Flags()
	flags.BoolVar(&f.yes, "yes", false, "also trust it, build the image and run the tests, without asking")
	flags.BoolVar(&f.repair, "repair", false, "if the tests fail, have a model mend the policy; you see its change and decide")
	flags.StringVar(&f.backend, "backend", "", "the backend for --repair")
	flags.StringVar(&f.model, "model", "", "the model for --repair")
	f.addDir(command)
	return command
}

func (a *app) setUpProject(ctx context.Context, f *initFlags) error {
	where := f.place
	yes := f.yes
	if !f.repair && f.backend+f.model != "" {
		return usage(errors.New("--backend and --model are for --repair; add that, or leave them out"))
	}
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
	// To mend a policy that the user has trusted needs no further consent, until the model has answered.
	if _, errPolicy := a.sandboxAt(where); f.repair && errPolicy == nil && fsinfo.Exists(path) {
		return a.finishSetUp(ctx, f, scaffold.Draft{})
	}
	if (yes || f.repair) && fsinfo.Exists(path) {
		existing, _ := fsinfo.ReadFile(path, maxPolicy) // the policy's reader reports a failure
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
	if !isOurs {
		draft = scaffold.Draft{}
	}
	err = a.finishSetUp(ctx, f, draft)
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
