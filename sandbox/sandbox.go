// Package sandbox runs commands and file tools in a container that sees one directory of the host.
//
// The container has no capabilities, a read-only root and none of the host's environment. It has no network,
// except for a proxy to the hosts that the policy lists. It ends with the process that opened it.
// Nothing ever runs on the host instead.
package sandbox

import (
	"cmp"
	"context"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/host"
)

// ErrUnavailable is matched by every error that means that no container could be had.
var ErrUnavailable = box.ErrUnavailable

// Sandbox is one container at a time: if that is lost, the next call starts another.
// Its methods may be called concurrently.
type Sandbox struct {
	inner *box.Sandbox
}

// Open checks the directory, the engine and the image, which it builds if needed. It returns while the
// container is still starting; the first call waits for that. The caller must call Close.
func Open(ctx context.Context, config Config) (*Sandbox, error) {
	inner, err := box.Open(ctx, host.Default(), config.inner())
	if err != nil {
		return nil, err
	}
	return &Sandbox{inner: inner}, nil
}

// Close ends every process in the sandbox, and returns once its container is gone.
func (s *Sandbox) Close() error { return s.inner.Close() }

// Dir returns the working directory's path inside the sandbox.
func (s *Sandbox) Dir() string { return s.inner.Dir() }

// Writable reports whether the mode lets the delegate change the working directory.
func (s *Sandbox) Writable() bool { return s.inner.Writable() }

// Online reports whether any host can be reached.
func (s *Sandbox) Online() bool { return s.inner.Online() }

// Describe says in a few lines, for a system prompt, where the delegate is and what it may do.
func (s *Sandbox) Describe() string { return s.inner.Describe() }

// Guidance returns the instructions for agents that govern the working directory, or "" if there are none: its own
// AGENTS.md or CLAUDE.md, and those above it in its repository. A link to a hidden file or out of the project gives nothing.
func (s *Sandbox) Guidance(ctx context.Context) (string, error) { return s.inner.Guidance(ctx) }

// GuidanceFor returns the further instructions that govern a path below the working directory, the outermost first.
// The first line of each names its file.
func (s *Sandbox) GuidanceFor(ctx context.Context, path string) ([]string, error) {
	return s.inner.GuidanceFor(ctx, path)
}

// Diff returns the changes that wait in a Config.Layer, as a patch for `git apply`, and the revision that
// names them. It leaves out ignored files, and those that would be withheld or that conflict.
func Diff(layer string) (patch, revision string, err error) {
	review, err := changes.At(host.Default().Env, layer).Review(nil)
	return review.Diff(), review.Revision, err
}

// Apply writes the changes that Diff returned to their project, merged with the edits made there since:
// all of them, or on a conflict or a stale revision none.
func Apply(layer, revision string) error {
	_, err := changes.At(host.Default().Env, layer).Apply(nil, revision)
	return err
}

// Verify runs a script in a new sandbox, on the project as it would be after Apply of config.Layer, or in another
// mode as it is. Nothing else of the delegate's is there, and what the script writes is thrown away.
// The results are Shell's, except that a test runner which finds no tests gets exit code 1.
func Verify(ctx context.Context, config Config, script string, timeout time.Duration) (report string, exitCode int, err error) {
	described := config.inner()
	described.Policy.Limits.CommandTimeout = cmp.Or(timeout, described.Policy.Limits.CommandTimeout)
	result, err := box.Verify(ctx, host.Default(), described, box.TestRun{Script: script})
	return result.Report, result.Code, err
}
