package workcopy

import (
	"cmp"
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/fsinfo"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

func (s *Stored) writesThrough() bool { return s.Config.Policy.Mode == policy.ReadWrite }

// forChecks describes the sandbox of a check, without any changes.
func (s *Stored) forChecks() box.Config {
	config := s.Config
	config.Layer = ""
	config.Dir = cmp.Or(s.VerifyDir, config.Dir)
	config.Policy.Limits.CommandTimeout = box.VerifyTimeout(config.Policy)
	return config
}

// Rules implements Checker.
func (s *Stored) Rules() Rules {
	config := s.forChecks()
	below, _ := filepath.Rel(config.Dir, s.Config.Dir) // both are absolute
	return Rules{
		Dir:           workdir.Inside(config.Dir),
		Below:         filepath.ToSlash(below),
		HidesOutside:  below != "." && !config.Policy.MountRepository,
		KnownFailures: config.Policy.KnownFailures,
	}
}

// ReadFile implements Checker. It follows no link.
func (s *Stored) ReadFile(name string) string {
	if file, isBorrowed := fileAt(s.borrowed, name); isBorrowed {
		return file.Content
	}
	root, err := os.OpenRoot(s.forChecks().Dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	info, err := root.Lstat(name)
	if err != nil || !fsinfo.IsFile(info.Mode()) || info.Size() > changes.MaxEdit {
		return ""
	}
	content, _ := root.ReadFile(name) // what cannot be read is as good as missing
	return string(content)
}

// Test implements Checker.
func (s *Stored) Test(ctx context.Context, of Copy, check Check) (box.Verification, error) {
	config := s.forChecks()
	variation := check.Variation
	variation.Below = s.Rules().Below
	if of != nil {
		config.Layer = of.(*storedCopy).layer.Dir
	}
	// The project has the changes already, so to leave one out is to put the earlier version back.
	if s.writesThrough() && len(variation.Without) > 0 {
		work, err := of.Work()
		if err != nil {
			return box.Verification{}, err
		}
		var earlier []patch.File
		for _, edit := range work.Edits {
			isKnown := !edit.Opaque || edit.Before.Mode == patch.Absent
			edit.Before.Path = path.Join(variation.Below, edit.Path)
			if isKnown && variation.Without[wire.Path(edit.Before.Path)] {
				earlier = append(earlier, edit.Before)
			}
		}
		variation.With = slices.Concat(earlier, variation.With)
	}
	isChanged := func(file patch.File) bool { return !variation.Without[wire.Path(file.Path)] }
	variation.With = slices.Concat(slices.DeleteFunc(slices.Clone(s.borrowed), isChanged), variation.With)
	config.Variation = variation
	config.InstallAnyway = check.InstallAnyway
	run := s.testRun(check)
	run.MayWarm = of == nil && check.Command == config.Policy.Verify && !check.InstallAnyway && len(variation.With) == 0
	return box.Verify(ctx, s.Host, config, run)
}

func (s *Stored) testRun(check Check) box.TestRun {
	// In mode read-write the project also has all that the delegate's own runs have compiled.
	tests := wire.Tests{Only: check.Only, Watch: check.Watch, Renew: s.writesThrough(), Reports: s.Config.Policy.VerifyReports}
	return box.TestRun{Script: check.Command, Tests: &tests, Live: check.Live}
}

// FlagChecks implements Checker.
func (s *Stored) FlagChecks(of Copy, files []wire.Path) error {
	return of.(*storedCopy).layer.MarkChecks(files)
}

// BeginCheck implements Checker. After a failure no verdict is on record, so that an apply checks again.
func (s *Stored) BeginCheck(of Copy) func(changes.Checked, changes.Generated) {
	if s.writesThrough() {
		return func(changes.Checked, changes.Generated) {}
	}
	layer := of.(*storedCopy).layer
	subject, err := layer.Subject(s.forChecks().Dir)
	return func(checked changes.Checked, generated changes.Generated) {
		if err == nil {
			checked.Subject = subject
			err = layer.RecordCheck(checked, generated)
		}
		s.Host.LogCleanUp("record what a verdict is about", err)
	}
}

// Mask implements Checker.
func (s *Stored) Mask(of Copy, text string) string {
	if stored, isStored := of.(*storedCopy); isStored && stored.sandbox != nil {
		return stored.sandbox.Masker().Mask(text, "a test")
	}
	s.findSecrets.Do(func() {
		s.masker = secrets.For(secrets.Project{Env: s.Host.Env, Dir: s.Config.Dir, Policy: s.Config.Policy})
	})
	return s.masker.Mask(text, "a test")
}

func (c *storedCopy) Generated(ctx context.Context) (changes.Generated, error) {
	if c.writer() != "" {
		return c.layer.GeneratedBy(c.writer())
	}
	return c.sandbox.Generated(ctx)
}
