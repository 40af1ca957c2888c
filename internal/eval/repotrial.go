package eval

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/image"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/session"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// A repoTrial is one try at a task in the user's repository.
type repoTrial struct {
	*repoTask
	described box.Config
	sandbox   *box.Sandbox
}

func (t *repoTask) newTrial(ctx context.Context) (trialSandbox, error) {
	t.prepared.Do(func() { t.checkout, t.err = t.export(ctx) })
	if t.err != nil {
		return nil, t.err
	}
	self, err := t.setup.host.Owner()
	if err != nil {
		return nil, err
	}
	layer, err := changes.Temporary(t.setup.host.Env, self.ID)
	if err != nil {
		return nil, err
	}
	described := t.project
	described.Dir = filepath.Join(t.checkout, "tree")
	described.CopyOf = t.project.Dir
	described.Layer = layer.Dir
	described.Progress = t.setup.Progress
	rules := &described.Policy
	rules.Verify = ""
	for _, patterns := range []*[]policy.Pattern{&rules.Hide, &rules.Unhide, &rules.Protect, &rules.Unprotect} {
		*patterns = movePatterns(*patterns, t.project.Dir, described.Dir)
	}
	return &repoTrial{repoTask: t, described: described}, nil
}

// movePatterns returns a copy in which the patterns that start inside one directory start at the same place in another.
func movePatterns(patterns []policy.Pattern, from, to string) []policy.Pattern {
	moved := slices.Clone(patterns)
	for i, p := range moved {
		if below, err := filepath.Rel(from, p.Dir); err == nil && filepath.IsLocal(below) {
			moved[i].Dir = filepath.Join(to, below)
		}
	}
	return moved
}

func (t *repoTrial) config() box.Config { return t.described }

func (t *repoTrial) open(ctx context.Context, config box.Config) (_ *box.Sandbox, err error) {
	t.sandbox, err = box.Open(ctx, t.setup.host, config)
	return t.sandbox, err
}

// supply lets the delegation run verify on the tree as the agent has it, which lacks the hidden files.
func (t *repoTrial) supply(request *session.Request) {
	command := checks.ReadCommand(t.Verify, "", func(string) string { return "" })
	for _, file := range t.Hidden {
		isNamed := command.Names(file) || strings.Contains(t.Verify, file)
		if isNamed && !fsinfo.Exists(filepath.Join(t.described.Dir, file)) {
			return // it could only fail, whatever the agent did
		}
	}
	request.Verify = t.Verify
}

func (t *repoTrial) solve(ctx context.Context) (string, error) {
	solution, err := os.Open(filepath.Join(t.checkout, "solution.patch"))
	if err != nil {
		return "", errors.New("the task has no solution; name the revision that has it")
	}
	defer solution.Close()
	return "", mustRun(ctx, t.sandbox, box.Command{Args: []string{"git", "apply"}, Stdin: solution})
}

// judge verifies in a new sandbox, which has nothing of the agent's but the changes that could be applied.
func (t *repoTrial) judge(ctx context.Context, r *record) (err error) {
	if t.sandbox != nil {
		if err := t.sandbox.Close(); err != nil {
			return err
		}
	}
	review, err := changes.At(t.setup.host.Env, t.described.Layer).Review(nil)
	if err != nil {
		return err
	}
	r.Diff = text.Escaped(review.Diff())
	sandbox, err := box.Open(ctx, t.setup.host, box.Rehearsal(t.described))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	unpack := func(content io.Reader) error {
		return mustRun(ctx, sandbox, box.Command{Args: []string{wire.Self, "unpack", sandbox.Dir()}, Stdin: content})
	}
	if err := image.WithArchive(filepath.Join(t.checkout, "hidden"), nil, unpack); err != nil {
		return err
	}
	var printed text.TailWriter
	exit, err := sandbox.Exec(ctx, box.Command{
		Args:    []string{"sh", "-c", `command -v bash >/dev/null && exec bash -c "$0"; eval "$0"`, t.Verify},
		Stdout:  &printed,
		Stderr:  &printed,
		Timeout: max(defaultTimeout, t.described.Policy.Limits.CommandTimeout),
	})
	r.Verifier = printed.String()
	r.Reward = new(0.0)
	if exit.Code == 0 {
		r.Reward = new(1.0)
	}
	return err
}

func (t *repoTrial) close() (err error) {
	if t.sandbox != nil {
		err = t.sandbox.Close()
	}
	return errors.Join(err, changes.RemoveAll(t.described.Layer))
}
