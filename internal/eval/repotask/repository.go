// Package repotask runs tasks in the user's own repository, each staged on a checkout that has no history.
package repotask

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// maxGitOutput bounds what the host holds of one git command.
const maxGitOutput = 256 << 20

// A Repository is the one that a file of tasks is about. The caller must call Close.
type Repository struct {
	setup *task.Setup
	// project is at the repository's root, with the policy of the file's directory.
	project box.Config
	path    string
	// file is the path from the root, or "" for a file that lies elsewhere.
	file string
	// Scope is the directory, from the root, that the policy's verify is for. Verify runs that from the root.
	Scope, Verify string
	// enterScope is the start of Verify that changes to that directory, or "".
	enterScope string

	// sandbox is where git runs, since a repository's configuration can name programs. It is nil until it is needed.
	mu      sync.Mutex
	sandbox *box.Sandbox
	// exporting lets one checkout at a time take up the sandbox's memory.
	exporting sync.Mutex
	// failedImages has the error of each source whose image could not be made.
	failedImages sync.Map
	masker       func() *secrets.Masker
}

// Open finds the repository that holds a file of tasks, which need not exist. For a file in none, it is that of workDir.
func Open(s *task.Setup, path, workDir string) (*Repository, error) {
	dir, err := filepath.EvalSymlinks(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	r := &Repository{setup: s, path: filepath.Join(dir, filepath.Base(path))}
	repository, holdsFile := repo.Find(dir)
	if holdsFile {
		r.file = below(repository.Root, r.path)
	} else {
		dir, _ = filepath.EvalSymlinks(workDir) // one that is missing is in no repository
		var found bool
		repository, found = repo.Find(dir)
		if !found || dir == "" {
			return nil, fmt.Errorf("%s is not in a git repository, nor is the working directory; its tasks are about one", path)
		}
	}
	r.project.Sandbox, err = s.Settings.Sandbox(dir, string(policy.Staged), nil)
	if err != nil {
		return nil, err
	}
	r.project.Dir = repository.Root
	r.project.Progress = s.Progress
	if !s.Settings.InRoots(repository.Root) {
		return nil, fmt.Errorf("tasks get the whole repository, and %s is outside the roots in config.toml; add it",
			repository.Root)
	}
	r.findScope(dir)
	project := secrets.Project{Env: s.Host.Env, Dir: repository.Root, Policy: r.project.Policy}
	r.masker = sync.OnceValue(func() *secrets.Masker { return secrets.For(project) })
	return r, nil
}

// below returns a path from a directory above it, with slashes.
func below(root, path string) string {
	relative, _ := filepath.Rel(root, path) // both are absolute
	return filepath.ToSlash(relative)
}

// findScope goes up from dir for as long as the policy has the same verify.
func (r *Repository) findScope(dir string) {
	verify := r.project.Policy.Verify
	for dir != r.project.Dir && dir != filepath.Dir(dir) {
		above, err := r.setup.Settings.Policy(filepath.Dir(dir), r.setup.Settings.Trusted)
		if err != nil || above.Verify != verify {
			r.enterScope = "cd " + text.ShellWord("./"+below(r.project.Dir, dir)) + " || exit\n"
			break
		}
		dir = filepath.Dir(dir)
	}
	r.Scope = below(r.project.Dir, dir)
	if verify != "" {
		r.Verify = r.enterScope + verify
	}
}

// Root returns the repository's top directory.
func (r *Repository) Root() string { return r.project.Dir }

// Close ends the sandbox in which git runs.
func (r *Repository) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sandbox == nil {
		return nil
	}
	return r.sandbox.Close()
}

func (r *Repository) gitSandbox(ctx context.Context) (_ *box.Sandbox, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sandbox != nil {
		return r.sandbox, nil
	}
	described := r.project
	described.WholeHistory = true
	described.Policy.Mode = policy.ReadOnly
	described.Policy.Image.Caches = nil
	described.Policy.Services = nil
	described.Policy.Allow = nil
	described.Policy.Limits.Memory = max(described.Policy.Limits.Memory, 8<<30) // a quarter of it holds a checkout
	r.sandbox, err = box.Open(ctx, r.setup.Host, described)
	return r.sandbox, err
}

func (r *Repository) run(ctx context.Context, args []string, in io.Reader, out io.Writer) error {
	sandbox, err := r.gitSandbox(ctx)
	if err != nil {
		return err
	}
	return task.MustRun(ctx, sandbox, box.Command{Args: args, Stdin: in, Stdout: out})
}

// Git runs git in the repository, and returns its output.
func (r *Repository) Git(ctx context.Context, args ...string) (string, error) {
	var out boundedBuffer
	err := r.run(ctx, append([]string{"git"}, args...), nil, &out)
	return out.content.String(), err
}

// Mask returns text from the repository as a model may see it, with marks in place of secret values.
func (r *Repository) Mask(text string) string { return r.masker().Mask(text, "the repository") }

// Names is Git for a command that ends each name with a NUL.
func (r *Repository) Names(ctx context.Context, args ...string) ([]string, error) {
	out, err := r.Git(ctx, args...)
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 }), err
}

// Commit returns the id of a revision.
func (r *Repository) Commit(ctx context.Context, revision string) (string, error) {
	id, err := r.Git(ctx, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil && !errors.Is(err, box.ErrUnavailable) {
		return "", fmt.Errorf("find the revision %q: %w; in CI, fetch the whole history", revision, err)
	}
	return strings.TrimSpace(id), err
}

// Literal returns paths as pathspecs that match only themselves and what lies below them.
func Literal(paths []string) (specs []string) {
	for _, path := range paths {
		specs = append(specs, ":(literal)"+path)
	}
	return specs
}

// A boundedBuffer refuses more than maxGitOutput.
type boundedBuffer struct{ content bytes.Buffer }

func (b *boundedBuffer) Write(p []byte) (int, error) {
	if b.content.Len()+len(p) > maxGitOutput {
		return 0, errors.New("git printed more than 256 MiB")
	}
	return b.content.Write(p)
}
