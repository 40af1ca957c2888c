package workcopy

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

// Baseline implements Checker. It remembers the result for an unchanged project.
// In mode read-write the delegate changes the project itself, so the command runs on a copy.
func (s *Stored) Baseline(ctx context.Context, command string, isolated func()) Baseline {
	if !s.writesThrough() {
		isolated()
	}
	defer isolated()
	file, err := s.memoryFile(ctx, command)
	if err != nil {
		s.Host.Log.Debug("verify cannot be run on the unchanged project", "error", err)
		return Baseline{}
	}
	if known, found := recall(file); found {
		return known
	}
	config := box.Rehearsal(s.forChecks(""))
	if s.writesThrough() {
		config = box.OnACopy(config)
	}
	sandbox, err := box.Open(ctx, s.Host, config)
	if err != nil {
		return Baseline{} // the run on the change reports the cause
	}
	defer func() { s.Host.LogCleanUp("close the sandbox of the unchanged project", sandbox.Close()) }()
	if _, err := sandbox.Workspace(ctx); err != nil {
		return Baseline{}
	}
	unchanged := func() bool {
		now, _ := s.memoryFile(ctx, command)
		return now == file
	}
	copyIsTrue := s.writesThrough() && unchanged()
	isolated()
	run, err := sandbox.Test(ctx, command, nil)
	if err != nil {
		return Baseline{}
	}
	baseline := Baseline{ExitCode: &run.Code, Excerpt: run.Excerpt, FoundNone: run.FoundNone}
	if !run.TimedOut && !run.OutOfMemory && (copyIsTrue || unchanged()) {
		s.Host.LogCleanUp("remember how verify ended", remember(file, baseline))
	}
	return baseline
}

// memoryFile returns where the baseline is kept. Its name stands for all that a run depends on.
func (s *Stored) memoryFile(ctx context.Context, command string) (string, error) {
	dir, err := s.Host.Env.StateDir("baselines")
	if err != nil {
		return "", err
	}
	image, err := box.ImageID(ctx, s.Host, s.Config)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %s\n", s.Config.Dir, command, image, s.Config.Policy)
	describeTree(ctx, sum, s.Config.Dir)
	for _, mount := range s.Config.Policy.Mounts {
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
