package eval

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

//go:embed example.toml
var example []byte

// WriteExample writes a file of tasks in dir, unless there is one, and returns its path.
func WriteExample(dir string) (string, error) {
	path := filepath.Join(dir, shortFile)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return "", fmt.Errorf("%w; edit that file, or remove it first", err)
	}
	_, err = file.Write(example)
	return path, errors.Join(err, file.Close())
}

// shortEntry is a task as the file has it.
type shortEntry struct {
	Name, Prompt, Revision, Solution, Verify, Timeout string
	Hidden                                            []string
}

// A shortTask is a task in the user's own repository, run staged on a checkout that has no history.
type shortTask struct {
	brief
	shortEntry
	options *Options
	project box.Config
	// file is the file of tasks, from the repository's root.
	file string

	prepared sync.Once
	// checkout has the directories "tree" and "hidden", and "solution.patch".
	checkout string
	err      error
}

func (t *shortTask) about() brief { return t.brief }

func loadShort(o *Options, path string) (tasks []task, _ error) {
	var file struct{ Tasks []shortEntry }
	unknown, err := readTOML(path, &file)
	if err != nil {
		return nil, err
	} else if len(unknown) > 0 {
		return nil, fmt.Errorf("%s: unknown key %s; each [[tasks]] takes name, prompt, revision, solution, hidden, verify and timeout", path, unknown[0])
	}
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	repository, found := repo.Find(dir)
	if !found {
		return nil, fmt.Errorf("%s is not in a git repository; its tasks are about the one that holds it", path)
	}
	project, err := o.settings.Sandbox(repository.Root, string(policy.Staged), nil)
	if err != nil {
		return nil, err
	}
	below, _ := filepath.Rel(repository.Root, filepath.Join(dir, filepath.Base(path)))
	for i, e := range file.Tasks {
		e.Name, e.Revision, e.Solution, e.Verify = strings.TrimSpace(e.Name), cmp.Or(strings.TrimSpace(e.Revision), "HEAD"), strings.TrimSpace(e.Solution), cmp.Or(strings.TrimSpace(e.Verify), project.Policy.Verify)
		timeout, err := time.ParseDuration(cmp.Or(strings.TrimSpace(e.Timeout), "0"))
		switch {
		case err != nil || timeout < 0:
			err = fmt.Errorf(`its timeout is %q; write it as "10m"`, e.Timeout)
		case e.Name == "" || slices.ContainsFunc(tasks, func(t task) bool { return t.about().name == e.Name }):
			err = errors.New("it needs a name that no other task has")
		case strings.TrimSpace(e.Prompt) == "":
			err = errors.New("it needs a prompt")
		case e.Verify == "":
			err = errors.New("it needs a verify command, of its own or in the project's policy")
		case slices.ContainsFunc(e.Hidden, func(file string) bool { return !wire.Path(file).Local() || strings.Contains(file, `\`) }):
			err = errors.New("hidden paths start at the repository's root, with / between names and no dots for a directory")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: task %d: %w", path, i+1, err)
		}
		tasks = append(tasks, &shortTask{brief: brief{e.Name, e.Prompt, timeout}, shortEntry: e, options: o, project: box.Config{Sandbox: project}, file: filepath.ToSlash(below)})
	}
	return tasks, nil
}

type shortTrial struct {
	*shortTask
	described box.Config
	sandbox   *box.Sandbox
}

func (t *shortTask) stage(ctx context.Context) (stage, error) {
	if t.prepared.Do(func() { t.checkout, t.err = t.export(ctx) }); t.err != nil {
		return nil, t.err
	}
	config := t.project
	config.Dir, config.Progress = filepath.Join(t.checkout, "tree"), t.options.Progress
	for _, patterns := range []*[]policy.Pattern{&config.Policy.Hide, &config.Policy.Unhide, &config.Policy.Protect, &config.Policy.Unprotect} {
		*patterns = slices.Clone(*patterns)
		for i, p := range *patterns {
			if below, err := filepath.Rel(t.project.Dir, p.Dir); err == nil && filepath.IsLocal(below) {
				(*patterns)[i].Dir = filepath.Join(config.Dir, below)
			}
		}
	}
	self, err := t.options.Host.Owner()
	if err != nil {
		return nil, err
	}
	layer, err := changes.Temporary(t.options.Host.Env, self.ID)
	config.Layer = layer.Dir
	return &shortTrial{shortTask: t, described: config}, err
}

func (t *shortTrial) config() box.Config { return t.described }

func (t *shortTrial) open(ctx context.Context, config box.Config) (_ *box.Sandbox, err error) {
	t.sandbox, err = box.Open(ctx, t.options.Host, config)
	return t.sandbox, err
}

func (t *shortTrial) solve(ctx context.Context) (string, error) {
	solution, err := os.Open(filepath.Join(t.checkout, "solution.patch"))
	if err != nil {
		return "", errors.New("the task has no solution; name the revision that has it")
	}
	defer solution.Close()
	return "", must(ctx, t.sandbox, box.Command{Args: []string{"git", "apply"}, Stdin: solution})
}

// judge verifies in a new sandbox, which has nothing of the agent's but the changes that could be applied.
func (t *shortTrial) judge(ctx context.Context, r *record) (err error) {
	if err := t.sandbox.Close(); err != nil {
		return err
	}
	review, err := changes.At(t.options.Host.Env, t.described.Layer).Review(nil)
	if err != nil {
		return err
	}
	r.Diff = text.Escaped(review.Diff())
	sandbox, err := box.Open(ctx, t.options.Host, box.Rehearsal(t.described))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sandbox.Close()) }()
	err = withArchive(filepath.Join(t.checkout, "hidden"), nil, func(content io.Reader) error {
		return must(ctx, sandbox, box.Command{Args: []string{wire.Self, "unpack", sandbox.Dir()}, Stdin: content})
	})
	if err != nil {
		return err
	}
	var printed text.TailWriter
	exit, err := sandbox.Exec(ctx, box.Command{Args: []string{"sh", "-c", `command -v bash >/dev/null && exec bash -c "$0"; eval "$0"`, t.Verify},
		Stdout: &printed, Stderr: &printed, Timeout: max(defaultTimeout, t.described.Policy.Limits.CommandTimeout)})
	if r.Verifier, r.Reward = printed.String(), new(0.0); exit.Code == 0 {
		*r.Reward = 1
	}
	return err
}

func (t *shortTrial) close() (err error) {
	if t.sandbox != nil {
		err = t.sandbox.Close()
	}
	return errors.Join(err, changes.RemoveAll(t.described.Layer))
}
