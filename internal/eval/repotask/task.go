package repotask

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/eval/task"
	"github.com/paddock/paddock/internal/text/jsonx"
	"github.com/paddock/paddock/policy"
)

// A Task is one entry of a file, which has been checked.
type Task struct {
	entry      Entry
	timeout    time.Duration
	repository *Repository

	resolved   sync.Once
	errCommits error
	// start and source are commits. The hidden files are the source's, which is the solution if there is one.
	start, source string

	prepared sync.Once
	err      error
	// described is the sandbox, but for its layer. Its Dir is the checkout.
	described box.Config
	// answers is a directory with the source's version of the hidden and the solved files, unless it lacks them.
	answers string
	files   files
}

// files lists the paths that matter to a task, each of one file.
type files struct {
	hidden, solved []string
	// concealed lists the hidden entries that have no older version, and so are left out of the checkout.
	concealed []string
	// inSource lists those of hidden and solved that the source has, and isNew those of them that the agent does not get.
	inSource []string
	isNew    map[string]bool
}

// About implements task.Task.
func (t *Task) About() task.Info {
	notes := slices.Clone(t.entry.Notes)
	if t.entry.WrittenBy != "" {
		notes = append(notes, "model-written, by "+t.entry.WrittenBy)
	}
	return task.Info{Name: t.entry.Name, Prompt: t.entry.Prompt, Notes: notes}
}

// findCommits settles what the revisions mean, on its first call.
func (t *Task) findCommits(ctx context.Context) error {
	t.resolved.Do(func() {
		t.start, t.errCommits = t.repository.Commit(ctx, t.entry.Revision)
		t.source = t.start
		// HEAD is named only if it is used, so that a new commit does not make the task another.
		if t.errCommits == nil && (t.entry.Solution != "" || len(t.entry.Hidden) > 0) {
			t.source, t.errCommits = t.repository.Commit(ctx, cmp.Or(t.entry.Solution, "HEAD"))
		}
	})
	return t.errCommits
}

// Hash implements task.Task. It goes by the files of a commit, and leaves out the file of tasks,
// so that an edit of one task changes no other.
func (t *Task) Hash(ctx context.Context) (string, error) {
	if err := t.findCommits(ctx); err != nil {
		return "", err
	}
	e := t.entry
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %q %d %s\n", e.Prompt, e.Verify, e.Hidden, e.HiddenInline, t.timeout, t.repository.PolicyHash())
	listings := [][]string{{t.start}}
	if e.Solution != "" {
		listings = append(listings, []string{t.source})
	} else if len(e.Hidden) > 0 {
		listings = append(listings, append([]string{t.source, "--"}, Literal(e.Hidden)...))
	}
	for _, args := range listings {
		lines, err := t.repository.Names(ctx, append([]string{"ls-tree", "-r", "-z"}, args...)...)
		if err != nil {
			return "", err
		}
		isTasks := func(line string) bool { return strings.HasSuffix(line, "\t"+t.repository.file) }
		fmt.Fprintf(sum, "%q\n", slices.DeleteFunc(lines, isTasks))
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil)), nil
}

// PolicyHash differs whenever the policy would run the tests differently. It is the same in every clone.
func (r *Repository) PolicyHash() string {
	p := r.project.Policy
	p.Image.Dir = ""
	p.Image.Context = ""
	var patterns []string
	for _, list := range [][]policy.Pattern{p.Hide, p.Unhide, p.Protect, p.Unprotect} {
		for _, pattern := range list {
			patterns = append(patterns, pattern.Glob)
		}
		patterns = append(patterns, "")
	}
	described := fmt.Sprintf("%q %q %q %v %v %v %v %s",
		patterns, p.Tools, p.Allow, p.Env, p.Limits, p.Services, p.Mounts, jsonx.Raw(p.Image))
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(described)))
}

// Prepare implements task.Task.
func (t *Task) Prepare(ctx context.Context) error {
	t.prepared.Do(func() { t.err = t.prepare(ctx) })
	return t.err
}

func (t *Task) prepare(ctx context.Context) (err error) {
	if err := t.findCommits(ctx); err != nil {
		return err
	}
	if err := t.listFiles(ctx); err != nil {
		return err
	}
	r := t.repository
	t.answers, err = r.export(ctx, checkout{script: filesScript, commit: t.source, input: t.files.inSource})
	if err != nil {
		return err
	}
	leftOut := t.files.concealed
	if r.file != "" {
		leftOut = append(leftOut, r.file)
	}
	t.described, err = r.describe(ctx, checkout{script: treeScript, commit: t.start, args: leftOut})
	return err
}

// verify returns the task's own command, or else the policy's for its revision.
func (t *Task) verify() string {
	if t.entry.Verify == t.repository.Verify {
		return t.described.Checkout.Verify
	}
	return t.entry.Verify
}

// listFiles keeps a hidden file's old version for the agent. One that has not changed has none.
func (t *Task) listFiles(ctx context.Context) error {
	r := t.repository
	changed, errChanged := r.Names(ctx,
		"diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules", t.start, t.source)
	present, errPresent := r.Files(ctx, t.source)
	if err := cmp.Or(errChanged, errPresent); err != nil {
		return err
	}
	f := files{isNew: map[string]bool{}}
	for _, entry := range t.entry.Hidden {
		changedHere := within(changed, entry)
		here := slices.Concat(within(present, entry), changedHere)
		if len(here) == 0 {
			return fmt.Errorf("hidden names %s, which %s does not have; correct it, or commit it",
				entry, cmp.Or(t.entry.Solution, "HEAD"))
		}
		f.hidden = append(f.hidden, here...)
		if len(changedHere) == 0 {
			f.concealed = append(f.concealed, entry)
			changedHere = here
		}
		for _, file := range changedHere {
			f.isNew[file] = true
		}
	}
	slices.Sort(f.hidden)
	f.hidden = slices.Compact(f.hidden)
	for _, file := range changed {
		if _, isHidden := slices.BinarySearch(f.hidden, file); t.entry.Solution != "" && !isHidden && file != r.file {
			f.solved = append(f.solved, file)
			f.isNew[file] = true
		}
	}
	for _, file := range t.entry.HiddenInline {
		if _, found := slices.BinarySearch(present, file); !found || !slices.Contains(f.solved, file) {
			return fmt.Errorf("hidden_inline names %s, which is no file that the solution changes", file)
		}
	}
	for _, file := range slices.Concat(f.hidden, f.solved) {
		if _, found := slices.BinarySearch(present, file); found {
			f.inSource = append(f.inSource, file)
		}
	}
	t.files = f
	return nil
}

// within returns the files that are at or below a path.
func within(all []string, path string) (found []string) {
	path = strings.TrimSuffix(path, "/")
	for _, file := range all {
		if file == path || strings.HasPrefix(file, path+"/") {
			found = append(found, file)
		}
	}
	return found
}

// Files returns those of a commit, sorted, without its submodules.
func (r *Repository) Files(ctx context.Context, commit string) (names []string, _ error) {
	lines, err := r.Names(ctx, "ls-tree", "-r", "-z", commit)
	for _, line := range lines {
		if about, name, _ := strings.Cut(line, "\t"); strings.Contains(about, " blob ") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// Discard removes the task's own checkouts, which a later run makes again.
func (t *Task) Discard() error {
	if t.described.Checkout == nil || t.described.Checkout.Source == t.described.Dir {
		return os.RemoveAll(t.answers)
	}
	return errors.Join(os.RemoveAll(t.answers), os.RemoveAll(t.described.Dir))
}
