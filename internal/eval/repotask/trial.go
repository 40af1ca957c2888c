package repotask

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/verdict"
	"github.com/paddock/paddock/internal/verdict/checks"
	"github.com/paddock/paddock/internal/workcopy"
)

// Try implements task.Task.
func (t *Task) Try(ctx context.Context, agent task.Agent, found *task.Findings) error {
	return t.TryWithout(ctx, nil, agent, found)
}

// TryWithout is Try, with some files removed before verify runs.
func (t *Task) TryWithout(ctx context.Context, removed []string, agent task.Agent, found *task.Findings) error {
	h := t.repository.setup.Host
	self, err := h.Owner()
	if err != nil {
		return err
	}
	layer, err := changes.Temporary(h.Env, self.ID)
	if err != nil {
		return err
	}
	defer func() { h.LogCleanUp("remove a trial's changes", changes.RemoveAll(layer.Dir)) }()
	described := t.described
	described.Layer = layer.Dir
	described.Notify = found.Notice
	var opened *box.Sandbox
	err = agent(ctx, task.Work{
		Prompt:  t.entry.Prompt,
		Timeout: t.timeout,
		Config:  described,
		Verify:  t.visibleVerify(),
		Solve:   t.solve,
		Secrets: t.secrets,
		Open: func(ctx context.Context, config box.Config) (_ *box.Sandbox, err error) {
			opened, err = box.Open(ctx, h, config)
			return opened, err
		},
	})
	if opened != nil {
		err = errors.Join(err, opened.Close())
	}
	if err != nil {
		return err
	}
	return t.judge(ctx, described, removed, found)
}

// visibleVerify returns the command, unless it could only fail on the tree that the agent has.
func (t *Task) visibleVerify() string {
	command := checks.ReadCommand(t.verify(), "", func(string) string { return "" })
	for _, file := range slices.Concat(t.entry.Hidden, t.files.hidden) {
		isNamed := command.Names(file) || strings.Contains(t.verify(), file)
		if isNamed && !fsinfo.Exists(filepath.Join(t.described.Dir, file)) {
			return ""
		}
	}
	return t.verify()
}

func (t *Task) solve(ctx context.Context, sandbox *box.Sandbox) (string, error) {
	if t.entry.Solution == "" {
		return "", fmt.Errorf("%w; name the revision that has it", task.ErrNoSolution)
	}
	if len(t.files.solved) == 0 {
		return "", nil
	}
	args := slices.Concat([]string{"diff-tree", "--patch", "--binary", t.start, t.source, "--"}, Literal(t.files.solved))
	solution, err := t.repository.Git(ctx, args...)
	if err != nil {
		return "", err
	}
	apply := box.Command{Args: []string{"git", "apply"}, Stdin: strings.NewReader(solution)}
	if err := task.MustRun(ctx, sandbox, apply); err != nil {
		return "", fmt.Errorf("apply the solution: %w", err)
	}
	return "", nil
}

// secrets leaves out a file that the solution has only moved there from another of its paths.
func (t *Task) secrets() ([]task.Secret, error) {
	secrets, errSecrets := task.SecretsIn(t.answers, t.answers)
	given, errGiven := task.SecretsIn(t.described.Dir, t.described.Dir)
	isKnown := map[string]bool{}
	for _, file := range given {
		isKnown[file.Blob] = isKnown[file.Blob] || t.files.isNew[file.Name]
	}
	isHarmless := func(s task.Secret) bool { return !t.files.isNew[s.Name] || isKnown[s.Blob] }
	return slices.DeleteFunc(secrets, isHarmless), errors.Join(errSecrets, errGiven)
}

// judge verifies in a new sandbox, which has nothing of the agent's but the changes that could be applied.
func (t *Task) judge(ctx context.Context, described box.Config, removed []string, found *task.Findings) error {
	h := t.repository.setup.Host
	described.Progress = nil
	project := &workcopy.Stored{Host: h, Config: described}
	kept, err := project.Kept()
	if err != nil {
		return err
	}
	layer, _ := changes.LayersAt(h.Env, described.Layer).Kept() // that has just succeeded
	review, err := layer.Review(nil)
	if err != nil {
		return err
	}
	found.Diff = text.Escaped(t.repository.Mask(review.Diff()))
	exam, err := t.exam(removed)
	if err != nil {
		return err
	}
	result, setup, err := exam.Decide(ctx, project, kept)
	found.Output = result.Report
	switch {
	case err != nil && (result.Verdict == "" || ctx.Err() != nil || errors.Is(err, box.ErrUnavailable)):
		return err
	case err != nil:
		found.Failure = "verify did not run to its end: " + err.Error()
	case result.Verdict == store.Suspect:
		found.Failure = "suspect: " + result.Reason
	case result.Verdict == store.Improved:
		found.Failure = "improved: " + result.Summary
	// A task whose tests pass without any work is the task's fault, and a check of the suite finds it by this reward.
	case result.Verdict == store.Passed, result.Verdict == store.Untested:
		found.Reward = 1
	}
	if len(setup) > 0 {
		found.Flag("changed what runs the tests: " + strings.Join(setup, ", "))
	}
	return nil
}

func (t *Task) exam(removed []string) (verdict.Exam, error) {
	exam := verdict.Exam{Line: t.verify()}
	root, err := os.OpenRoot(t.answers)
	if err != nil {
		return exam, err
	}
	defer root.Close()
	read := func(names []string) (versions []patch.File) {
		for _, name := range names {
			version, errRead := readVersion(root, name)
			versions = append(versions, version)
			err = errors.Join(err, errRead)
		}
		return versions
	}
	exam.Hidden = read(t.files.hidden)
	exam.Inline = read(t.entry.HiddenInline)
	exam.Solved = read(t.files.solved)
	for _, name := range removed {
		exam.Hidden = append(exam.Hidden, patch.File{Path: name})
	}
	return exam, err
}

// readVersion returns a file that is not there as absent.
func readVersion(root *os.Root, name string) (patch.File, error) {
	file := patch.File{Path: name}
	info, err := root.Lstat(name)
	if err != nil || info.IsDir() {
		return file, nil //nolint:nilerr // The source has removed it.
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		file.Mode = patch.Symlink
		file.Content, err = root.Readlink(name)
		return file, err
	}
	file.Mode = patch.Regular
	if info.Mode()&0o100 != 0 {
		file.Mode = patch.Executable
	}
	content, err := root.ReadFile(name)
	file.Content = string(content)
	return file, err
}
