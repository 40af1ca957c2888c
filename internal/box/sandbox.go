// Package box runs commands and file tools in a container. A Sandbox keeps the connection to the container, and
// replaces one that is lost. Its workspace says what the container sees of the project.
//
// The container has no capabilities, a read-only root and none of the host's environment. It has no network,
// except for a proxy to the hosts and services that the policy lists. It ends with the process that opened it.
// Nothing ever runs on the host instead.
package box

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/secrets"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// ErrUnavailable is matched by every error that means that no container could be had.
var ErrUnavailable = errors.New("sandbox unavailable")

var errClosed = unavailableError{errors.New("the sandbox is closed")}

// An unavailableError matches ErrUnavailable, and has the words of its cause.
type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{e.error, ErrUnavailable} }

// Fatal tells a delegate's loop that another call would fail as well.
func (unavailableError) Fatal() bool { return true }

// Sandbox is the tools of one delegate. Its methods may be called concurrently.
type Sandbox struct {
	*connection
	// masked collects what was masked, unless Config.Masked does. The delegate is told once what a mark is.
	masked         *secrets.Report
	explainedMarks atomic.Bool
}

// Open checks the directory, the engine and the image, which it builds if needed. It returns while the
// container is still starting; the first call waits for that. The caller must call Close.
func Open(ctx context.Context, h *host.Host, config Config) (*Sandbox, error) {
	config, err := config.checked(h.Env)
	if err != nil {
		return nil, err
	}
	s := &Sandbox{masked: &secrets.Report{}}
	if config.Masked == nil {
		config.Masked = s.masked.Add
	}
	s.connection, err = openConnection(ctx, h, config)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Dir returns the working directory's path inside the sandbox.
func (s *Sandbox) Dir() string { return workdir.Inside(s.config.Dir) }

// Writable reports whether the mode lets the delegate change the working directory.
func (s *Sandbox) Writable() bool { return s.config.Policy.Mode != policy.ReadOnly }

// Online reports whether any host can be reached.
func (s *Sandbox) Online() bool { return s.config.online() }

// Describe says in a few lines, for a system prompt, where the delegate is and what it may do.
func (s *Sandbox) Describe() string { return s.workspace.Describe() }

// Workspace says which kind of workspace was chosen and why, once the container has started.
func (s *Sandbox) Workspace(ctx context.Context) (workspace.Choice, error) {
	if _, err := s.connect(ctx); err != nil {
		return workspace.Choice{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.workspace.Choice(), nil
}

// Name is that under which Config.Layer has what the sandbox wrote to the project, in mode read-write.
func (s *Sandbox) Name() string { return s.workspace.SandboxName() }

// Close ends every process in the sandbox, and returns once its container and those of its services are gone.
func (s *Sandbox) Close() error {
	err := s.close()
	if notice := s.masked.Notice(); notice != "" {
		s.notices.notify(notice)
	}
	return err
}
