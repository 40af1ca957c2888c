package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/diagnose"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/policy"
)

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
	building := startHeartbeat(a.log, "Building the image")
	_, err = images.Resolve(ctx, p, building.progress)
	building.stop()
	if failure, isKeys := errors.AsType[image.KeyError](err); isKeys && ctx.Err() == nil {
		causes := diagnose.Reader{OfBuild: true}
		for line := range strings.Lines(err.Error()) {
			causes.Add(line)
		}
		return withRemedy(p, fmt.Errorf("%w%s", err, describeFindings(causes.Findings())), sourceKey(p, failure.Key))
	}
	if err != nil {
		return err
	}
	fmt.Fprintf(a.log, "The image was ready in %s.\n", rounded(time.Since(began)))
	return a.runTests(ctx, described)
}

// finishSetUp builds the image and runs the tests. With --repair it goes on until they pass, and shows that they can fail.
// Draft is the policy if init has written that, and else empty.
func (a *app) finishSetUp(ctx context.Context, f *initFlags, draft scaffold.Draft) error {
	began := time.Now()
	err := a.buildAndTest(ctx, f.place)
	for errors.As(err, new(image.KeyError)) {
		next, found := draft.After(err.Error())
		if !found {
			break
		}
		if errWrite := a.replaceDraft(f.place, draft, next); errWrite != nil {
			return errors.Join(err, errWrite)
		}
		draft = next
		err = a.buildAndTest(ctx, f.place)
	}
	if f.repair {
		err = a.repairPolicy(ctx, f, err)
	}
	if err == nil {
		fmt.Fprintf(a.out, "The project is set up, after %s. Commit %s; `paddock verify` runs the tests again.\n",
			rounded(time.Since(began)), policy.FileName)
	}
	return err
}

// replaceDraft writes and trusts a policy that differs from init's own only in the version of an image.
func (a *app) replaceDraft(where place, old, next scaffold.Draft) error {
	settings, dir, err := a.settingsAt(where.dir)
	if err != nil {
		return err
	}
	path := filepath.Join(dir, policy.FileName)
	if now, _ := fsinfo.ReadFile(path, maxPolicy); string(now) != old.Content {
		return fmt.Errorf("%s has changed meanwhile, and stays as it is", path)
	}
	for _, note := range next.Notes {
		a.notice(note)
	}
	if err := os.WriteFile(path, []byte(next.Content), 0o666); err != nil {
		return err
	}
	proposal, err := settings.Propose(dir)
	if err != nil {
		return err
	}
	if err := refuseOthers(proposal, dir, true); err != nil {
		return err
	}
	return a.trustDraft(proposal)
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
