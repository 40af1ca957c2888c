package workcopy

import (
	"context"
	"os"
	"slices"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

func (s *Stored) writesThrough() bool { return s.Config.Policy.Mode == policy.ReadWrite }

// forChecks describes the sandbox whose changes a check runs on.
func (s *Stored) forChecks(layer string) box.Config {
	config := s.Config
	config.Layer = layer
	config.Policy.Limits.CommandTimeout = box.VerifyTimeout(config.Policy)
	return config
}

// Dir implements Checker.
func (s *Stored) Dir() string { return workdir.Inside(s.Config.Dir) }

// ReadFile implements Checker. It follows no link.
func (s *Stored) ReadFile(name string) string {
	root, err := os.OpenRoot(s.Config.Dir)
	if err != nil {
		return ""
	}
	defer root.Close()
	info, err := root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > changes.MaxEdit {
		return ""
	}
	content, _ := root.ReadFile(name) // what cannot be read is as good as missing
	return string(content)
}

// Test implements Checker.
func (s *Stored) Test(ctx context.Context, of Copy, command string, variation changes.Variation) (box.Verification, error) {
	config := s.forChecks(of.(*storedCopy).layer.Dir)
	config.Variation = variation
	// The project has the changes already, so to leave one out is to put the earlier version back.
	if s.writesThrough() && len(variation.Without) > 0 {
		work, err := of.Work()
		if err != nil {
			return box.Verification{}, err
		}
		var earlier []patch.File
		for _, edit := range work.Edits {
			isKnown := !edit.Opaque || edit.Before.Mode == patch.Absent
			if isKnown && variation.Without[wire.Path(edit.Path)] {
				earlier = append(earlier, edit.Before)
			}
		}
		config.Variation.With = slices.Concat(earlier, variation.With)
	}
	return box.Verify(ctx, s.Host, config, command, 0, nil)
}

// FlagChecks implements Checker.
func (s *Stored) FlagChecks(of Copy, files []wire.Path) error {
	return of.(*storedCopy).layer.MarkChecks(files)
}
