package sandbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/reserved"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// Diff returns the changes that wait in a Config.Layer, as a patch for `git apply`, and the revision that
// names them. It leaves out ignored files, and those that would be withheld or that conflict.
func Diff(layer string) (patch, revision string, err error) {
	review, err := changes.Layer{Dir: layer}.Review(nil)
	return review.Diff(), review.Revision, err
}

// Apply writes the changes that Diff returned to their project, merged with the edits made there since:
// all of them, or on a conflict or a stale revision none.
func Apply(layer, revision string) error {
	_, err := changes.Layer{Dir: layer}.Apply(nil, revision)
	return err
}

// rehearsal describes a sandbox that starts with the changes of config's, and keeps none.
func rehearsal(config Config) Config {
	config.rehearse, config.Layer, *reserved.Of(&config) = &changes.Layer{Dir: config.Layer}, "", reserved.Config{}
	if config.Policy.Mode != policy.Staged {
		config.rehearse, config.Policy.Mode, config.Policy.MaxMode = nil, policy.Staged, policy.Staged
	}
	return config
}

// Verify runs a script in a new sandbox, on the project as it would be after Apply of config.Layer, or in another
// mode as it is. Nothing else of the delegate's is there, and what the script writes is thrown away. The results are Shell's.
func Verify(ctx context.Context, config Config, script string, timeout time.Duration) (report string, exitCode int, err error) {
	config.Policy.Limits.CommandTimeout = cmp.Or(timeout, config.Policy.Limits.CommandTimeout)
	s, err := Open(ctx, rehearsal(config))
	if err != nil {
		return "", 0, err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	return s.Shell(ctx, script, timeout)
}

func (s *Sandbox) stagingMethod(ctx context.Context) (string, error) {
	if _, err := s.connect(ctx); err != nil {
		return "", err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.config.Staging, nil
}

// WriteFile replaces a file's content in one step, or creates the file and its directories.
func (s *Sandbox) WriteFile(ctx context.Context, path, content string) (string, error) {
	return s.tool(ctx, wire.Request{Write: &wire.Write{Path: path, Content: content}})
}

// EditFile replaces, in one step, text that occurs once in a file, or with all everywhere. The file keeps its
// mode, its line endings and any bytes that are not UTF-8. If the text is not there, the error shows the nearest.
func (s *Sandbox) EditFile(ctx context.Context, path, oldText, newText string, all bool) (string, error) {
	return s.tool(ctx, wire.Request{Edit: &wire.Edit{Path: path, Old: oldText, New: newText, All: all}})
}
