package repotask

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/scaffold"
	"github.com/paddock/paddock/internal/project/trust"
	"github.com/paddock/paddock/policy"
)

// maxUntracked bounds an input that git does not have.
const maxUntracked = 64 << 20

// An ImageError says that no image could be made from a revision's files.
type ImageError struct{ Cause error }

func (e ImageError) Error() string {
	return "make the image from that revision's image.inputs: " + e.Cause.Error()
}

// describe exports a tree, and returns its sandbox, whose image has nothing that came after that revision.
func (r *Repository) describe(ctx context.Context, tree checkout) (described box.Config, _ error) {
	dir, err := r.export(ctx, tree)
	if err != nil {
		return described, err
	}
	withUntracked := tree
	withUntracked.extra, err = r.untrackedInputs(ctx)
	if err != nil {
		return described, err
	}
	described, err = r.describeUnder(ctx, r.project.Policy, withUntracked, dir)
	if !errors.As(err, new(ImageError)) || ctx.Err() != nil {
		return described, err
	}
	rules, found := r.asOf(dir)
	if !found {
		return described, err
	}
	// These steps were never shown to the user, so they get only what that revision has.
	return r.describeUnder(ctx, rules, tree, dir)
}

// describeUnder is describe under one policy, for a tree that is in dir.
func (r *Repository) describeUnder(
	ctx context.Context, given policy.Policy, tree checkout, dir string,
) (described box.Config, _ error) {
	source, err := r.sourceOf(ctx, given, tree)
	if err != nil {
		return described, err
	}
	sourceDir, err := r.export(ctx, source)
	if err != nil {
		return described, err
	}
	described = r.project
	described.Policy = given
	described.Dir = dir
	described.Checkout = &box.Checkout{Project: r.Root(), Source: sourceDir, Verify: r.enterScope + given.Verify}
	rules := &described.Policy
	rules.Verify = ""
	for _, patterns := range []*[]policy.Pattern{&rules.Hide, &rules.Unhide, &rules.Unmask, &rules.Protect, &rules.Unprotect} {
		*patterns = r.movePatterns(*patterns, slices.Compact([]string{dir, sourceDir}))
	}
	rules.Image = r.moveImage(rules.Image, sourceDir)
	key := fmt.Sprintf("%q %q", sourceDir, given.Image.Setup)
	if failure, failed := r.failedImages.Load(key); failed {
		return described, failure.(error)
	}
	if _, err := box.ImageID(ctx, r.setup.Host, described); err != nil {
		r.failedImages.Store(key, ImageError{err})
		return described, ImageError{err}
	}
	return described, nil
}

// sourceOf returns the checkout that a tree's image is made from: that of the last commit, up to the tree's own,
// which changed any of image.inputs. So the tasks between two such commits share one image, as a user's sessions would.
func (r *Repository) sourceOf(ctx context.Context, p policy.Policy, tree checkout) (checkout, error) {
	image := p.Image
	// Git's globs have no braces.
	if len(image.Inputs) == 0 || strings.Contains(strings.Join(image.Inputs, ""), "{") {
		return tree, nil
	}
	args := []string{"rev-list", "--max-count=1", "--first-parent", tree.commit, "--"}
	for _, input := range image.Inputs {
		glob := path.Join(below(r.Root(), image.Dir), input)
		args = append(args, ":(glob)"+glob, ":(glob)"+path.Join(glob, "**"))
	}
	last, err := r.Git(ctx, args...)
	if last != "" {
		tree.commit = strings.TrimSpace(last)
	}
	return tree, err
}

func isGlob(input string) bool { return strings.ContainsAny(input, `*?[{\`) }

// untrackedInputs returns the files that image.inputs names one by one, and that git does not have, such as a lock file.
func (r *Repository) untrackedInputs(ctx context.Context) (map[string][]byte, error) {
	p := r.project.Policy
	paths, errInputs := mask.Inputs(r.setup.Host.Env, p)
	if len(paths) == 0 {
		return nil, errInputs
	}
	tracked, err := r.Files(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	untracked := map[string][]byte{}
	for _, file := range paths {
		name := below(r.Root(), file)
		isIt := func(input string) bool { return path.Clean(input) == below(p.Image.Dir, file) }
		if _, isTracked := slices.BinarySearch(tracked, name); isTracked || !slices.ContainsFunc(p.Image.Inputs, isIt) {
			continue
		}
		if changed, err := trust.Changed(r.setup.Host.Env, []string{file}); err != nil || len(changed) > 0 {
			return nil, errors.Join(err, fmt.Errorf("a delegate changed %s; review it, and run `paddock policy trust`", file))
		}
		if info, err := os.Lstat(file); err != nil || !info.Mode().IsRegular() {
			continue // a link could lead to a hidden file
		}
		untracked[filepath.FromSlash(name)], err = fsinfo.ReadFile(file, maxUntracked)
		if err != nil {
			return nil, err
		}
	}
	return untracked, nil
}

// moved returns the same place in a checkout, for a path in the repository. It leaves any other as it is.
func (r *Repository) moved(dir, to string) string {
	if inside, err := filepath.Rel(r.Root(), dir); err == nil && filepath.IsLocal(inside) {
		return filepath.Join(to, inside)
	}
	return dir
}

// movePatterns returns patterns that hold in each of the checkouts.
func (r *Repository) movePatterns(patterns []policy.Pattern, checkouts []string) (moved []policy.Pattern) {
	for _, pattern := range patterns {
		for _, dir := range checkouts {
			moved = append(moved, policy.Pattern{Dir: r.moved(pattern.Dir, dir), Glob: pattern.Glob})
		}
	}
	return slices.Compact(moved)
}

// moveImage lets an image be made from a checkout, which may not have all of today's inputs.
func (r *Repository) moveImage(image policy.Image, source string) policy.Image {
	image.Dir = r.moved(image.Dir, source)
	image.Context = r.moved(image.Context, source)
	image.Inputs = slices.DeleteFunc(slices.Clone(image.Inputs), func(input string) bool {
		return !isGlob(input) && !fsinfo.Exists(filepath.Join(image.Dir, input))
	})
	// Sources are no part of an image's name, so this one would be taken for that of a later revision.
	if image.Sources && len(image.Setup) > 0 {
		image.Setup = append(slices.Clone(image.Setup), ": "+filepath.Base(source))
	}
	return image
}

// asOf returns the policy with the steps that `paddock init` would write for a checkout. Today's steps may name
// a group of dependencies, or a package manager, that the project did not have then.
// Steps that the user has written are never replaced: only init's own have been trusted as init's.
// The user has not seen the old steps, so those get no secret.
func (r *Repository) asOf(checkout string) (_ policy.Policy, found bool) {
	rules := r.project.Policy
	today, err := scaffold.StepsFor(r.setup.Host.Env, rules.Image.Dir)
	if err != nil || len(today.Setup) == 0 || !slices.Equal(today.Setup, rules.Image.Setup) {
		return rules, false
	}
	then, err := scaffold.StepsFor(r.setup.Host.Env, r.moved(rules.Image.Dir, checkout))
	if err != nil || then.Verify == "" || slices.Equal(then.Setup, today.Setup) {
		return rules, false
	}
	// A build has the network, so only the user can let it have the sources.
	if then.Sources && !rules.Image.Sources {
		return rules, false
	}
	rules.Image.Secrets = nil
	rules.Image.Setup = then.Setup
	rules.Image.Inputs = then.Inputs
	rules.Image.Caches = then.Caches
	rules.Image.Sources = then.Sources
	if rules.Verify == today.Verify {
		rules.Verify = then.Verify
	}
	rules.Env = map[string]string{}
	maps.Copy(rules.Env, then.Env)
	for name, value := range r.project.Policy.Env {
		if value != today.Env[name] {
			rules.Env[name] = value
		}
	}
	// The user's own settings can give every build a login, and have no exception for this one.
	build, err := r.setup.Settings.Build(rules.Env)
	return rules, err == nil && len(build.Secrets) == 0
}
