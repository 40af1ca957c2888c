package verdict

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// remembered is how long a baseline holds. Tests may depend on the date, or on a host that the policy allows.
const remembered = 24 * time.Hour

// Baseline is how the command ends on the project without the delegate's changes.
type Baseline struct {
	// ExitCode is nil if it could not be run.
	ExitCode *int   `json:"exit_code"`
	Excerpt  string `json:"excerpt"`
	// FoundNone is set if there were no tests.
	FoundNone bool `json:"found_none,omitempty"`
}

// Failed reports whether the command is known to fail, for another reason than that it finds no tests.
func (b Baseline) Failed() bool { return b.ExitCode != nil && *b.ExitCode != 0 && !b.FoundNone }

// Baseline returns it if its run has ended.
func (j *Judge) Baseline() (_ Baseline, ended bool) {
	select {
	case <-j.baselineKnown:
		return j.baseline, true
	default:
		return Baseline{}, false
	}
}

// AwaitBaseline waits for it, for as long as ctx lasts.
func (j *Judge) AwaitBaseline(ctx context.Context) Baseline {
	select {
	case <-j.baselineKnown:
	case <-ctx.Done():
	}
	baseline, _ := j.Baseline()
	return baseline
}

// findBaseline remembers or runs. It calls copied once a change of the project can no longer affect the result.
func (j *Judge) findBaseline(ctx context.Context, copied func()) Baseline {
	defer copied()
	file, err := j.memoryFile(ctx)
	if err != nil {
		j.host.Log.Debug("verify cannot be run on the unchanged project", "error", err)
		return Baseline{}
	}
	if known, found := recall(file); found {
		return known
	}
	config := box.Rehearsal(j.config)
	if j.direct() {
		config = box.OnACopy(config)
	}
	sandbox, err := box.Open(ctx, j.host, config)
	if err != nil {
		return Baseline{} // the run on the change reports the cause
	}
	defer func() { j.host.LogCleanUp("close the sandbox of the unchanged project", sandbox.Close()) }()
	if _, err := sandbox.Workspace(ctx); err != nil {
		return Baseline{}
	}
	unchanged := func() bool {
		now, _ := j.memoryFile(ctx)
		return now == file
	}
	copyIsTrue := j.direct() && unchanged()
	copied()
	run, err := sandbox.Test(ctx, j.line, nil)
	if err != nil {
		return Baseline{}
	}
	baseline := Baseline{ExitCode: &run.Code, Excerpt: run.Excerpt, FoundNone: run.FoundNone}
	if !run.TimedOut && !run.OutOfMemory && (copyIsTrue || unchanged()) {
		j.host.LogCleanUp("remember how verify ended", remember(file, baseline))
	}
	return baseline
}

// memoryFile returns where the baseline is kept. Its name stands for all that a run depends on.
func (j *Judge) memoryFile(ctx context.Context) (string, error) {
	dir, err := j.host.Env.StateDir("baselines")
	if err != nil {
		return "", err
	}
	image, err := box.ImageID(ctx, j.host, j.config)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %s\n", j.config.Dir, j.line, image, j.config.Policy)
	describeTree(ctx, sum, j.config.Dir)
	for _, mount := range j.config.Policy.Mounts {
		describeTree(ctx, sum, mount.Source)
	}
	return filepath.Join(dir, fmt.Sprintf("%.16x.json", sum.Sum(nil))), ctx.Err()
}

// describeTree writes something that differs whenever a file does. Of git's data it takes only the history of HEAD.
func describeTree(ctx context.Context, to io.Writer, root string) {
	describe := func(file string) {
		if info, err := os.Lstat(file); err == nil {
			fmt.Fprintf(to, "%q %d %d %d\n", file, info.Size(), info.ModTime().UnixNano(), fsinfo.Changed(info).UnixNano())
		}
	}
	// What cannot be read here cannot be read by the tests either.
	_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case !entry.IsDir():
			describe(file)
		case entry.Name() == ".git":
			describe(filepath.Join(file, "logs", "HEAD"))
			return fs.SkipDir
		default:
			fmt.Fprintf(to, "%q\n", file)
		}
		return ctx.Err()
	})
}

func recall(file string) (_ Baseline, found bool) {
	if !isFresh(file) {
		return Baseline{}, false
	}
	content, _ := os.ReadFile(file) // nothing is no JSON
	baseline, err := jsonx.Lenient[Baseline](content)
	return baseline, err == nil && baseline.ExitCode != nil
}

// remember also forgets those that no longer hold.
func remember(file string, baseline Baseline) error {
	dir := filepath.Dir(file)
	entries, _ := os.ReadDir(dir) // the write reports a fault
	for _, entry := range entries {
		if old := filepath.Join(dir, entry.Name()); !isFresh(old) {
			os.RemoveAll(old)
		}
	}
	return atomicwriter.WriteFile(file, jsonx.Raw(baseline), 0o600)
}

func isFresh(file string) bool {
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()) < remembered
}
