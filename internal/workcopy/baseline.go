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
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/text/jsonx"
)

// remembered is how long a baseline holds. Tests may depend on the date, or on a host that the policy allows.
const remembered = 24 * time.Hour

// Baseline implements Checker. It remembers the result for an unchanged project.
// In mode read-write the delegate changes the project itself, so the command runs on a copy.
func (s *Stored) Baseline(ctx context.Context, command string, with []patch.File, isolated func()) (Baseline, error) {
	if !s.writesThrough() {
		isolated()
	}
	defer isolated()
	config := box.Rehearsal(s.forChecks())
	config.Variation.With = lastVersions(s.borrowed, with)
	file, err := s.memoryFile(ctx, config, command)
	if err != nil {
		return Baseline{}, err
	}
	forget := func() { _ = os.Remove(file) } // another delegation may have been first
	if known, found := recall(file); found {
		return Baseline{Verification: known, Forget: forget}, nil
	}
	if s.writesThrough() {
		config = box.OnACopy(config)
	}
	sandbox, err := box.Open(ctx, s.Host, config)
	if err != nil {
		return Baseline{}, err
	}
	defer func() { s.Host.LogCleanUp("close the sandbox of the unchanged project", sandbox.Close()) }()
	if _, err := sandbox.Workspace(ctx); err != nil {
		return Baseline{}, err
	}
	unchanged := func() bool {
		now, _ := s.memoryFile(ctx, config, command)
		return now == file
	}
	copyIsTrue := s.writesThrough() && unchanged()
	isolated()
	run, err := sandbox.Test(ctx, s.testRun(Check{Command: command}))
	if err == nil && !run.TimedOut && !run.OutOfMemory && !run.Install.Failed && (copyIsTrue || unchanged()) {
		s.Host.LogCleanUp("remember how verify ended", remember(file, run))
	}
	return Baseline{Verification: run, Forget: forget}, err
}

// memoryFile returns where the baseline is kept. Its name stands for all that a run depends on.
func (s *Stored) memoryFile(ctx context.Context, config box.Config, command string) (string, error) {
	dir, err := s.Host.Env.StateDir("baselines")
	if err != nil {
		return "", err
	}
	image, err := box.ImageID(ctx, s.Host, config)
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	fmt.Fprintf(sum, "%q %q %q %#v %s\n", config.Dir, command, image, config.Variation.With, config.Policy)
	describeTree(ctx, sum, config.Dir)
	for _, mount := range config.Policy.Mounts {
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

func recall(file string) (_ box.Verification, found bool) {
	if !isFresh(file) {
		return box.Verification{}, false
	}
	content, _ := os.ReadFile(file) // nothing is no JSON
	run, err := jsonx.Lenient[box.Verification](content)
	return run, err == nil
}

// remember also forgets those that no longer hold.
func remember(file string, run box.Verification) error {
	dir := filepath.Dir(file)
	entries, _ := os.ReadDir(dir) // the write reports a fault
	for _, entry := range entries {
		if old := filepath.Join(dir, entry.Name()); !isFresh(old) {
			os.RemoveAll(old)
		}
	}
	return atomicwriter.WriteFile(file, jsonx.Raw(run), 0o600)
}

func isFresh(file string) bool {
	info, err := os.Stat(file)
	return err == nil && time.Since(info.ModTime()) < remembered
}
