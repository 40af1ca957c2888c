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
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/service"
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

// Sandbox is one container at a time: if that is lost, the next call starts another.
// Its methods may be called concurrently.
type Sandbox struct {
	host     *host.Host
	config   Config
	notices  *notices
	services *service.Group
	// masked collects what was masked, unless Config.Masked does. The delegate is told once what a mark is.
	masked         *secrets.Report
	explainedMarks atomic.Bool

	// mu guards the site and its workspace, link, closed and failedStart. It is held while a container starts.
	mu   lock
	site *workspace.Site
	// link is nil while there is no container.
	link   *link.Link
	closed bool
	// failedStart is for the first call to report.
	failedStart error

	// writing lets one call write at a time in mode read-write, where each ends with the end of every process.
	writing lock
	// serving lets one request to Config.Local be held in memory at a time.
	serving sync.Mutex

	// life ends when Close is called, and with it any start.
	life       context.Context
	end        context.CancelCauseFunc
	background sync.WaitGroup
}

// Open checks the directory, the engine and the image, which it builds if needed. It returns while the
// container is still starting; the first call waits for that. The caller must call Close.
func Open(ctx context.Context, h *host.Host, config Config) (*Sandbox, error) {
	config, err := config.checked(h.Env)
	if err != nil {
		return nil, err
	}
	notes := &notices{toCaller: config.Notify}
	masked := &secrets.Report{}
	if config.Masked == nil {
		config.Masked = masked.Add
	}
	site, err := workspace.Open(ctx, h, config.request(h, notes), func() (workspace.Platform, error) {
		platform, err := findPlatform(ctx, h, config)
		if err != nil {
			return platform, unavailableError{err}
		}
		return platform, nil
	})
	if _, isEngines := errors.AsType[workspace.EngineError](err); isEngines && ctx.Err() == nil {
		return nil, unavailableError{err}
	}
	if err != nil {
		return nil, err
	}
	s := &Sandbox{host: h, config: config, notices: notes, masked: masked, site: site, mu: newLock(), writing: newLock()}
	s.services, err = s.startServices(ctx)
	if err != nil {
		site.Leave()
		return nil, errors.Join(unavailableError{err}, site.Close(context.WithoutCancel(ctx)))
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.startSoon(ctx)
	return s, nil
}

// Dir returns the working directory's path inside the sandbox.
func (s *Sandbox) Dir() string { return workdir.Inside(s.config.Dir) }

// Writable reports whether the mode lets the delegate change the working directory.
func (s *Sandbox) Writable() bool { return s.config.Policy.Mode != policy.ReadOnly }

// Online reports whether any host can be reached.
func (s *Sandbox) Online() bool { return s.config.online() }

// Describe says in a few lines, for a system prompt, where the delegate is and what it may do.
func (s *Sandbox) Describe() string { return s.site.Describe() }

// Workspace says which kind of workspace was chosen and why, once the container has started.
func (s *Sandbox) Workspace(ctx context.Context) (workspace.Choice, error) {
	if _, err := s.connect(ctx); err != nil {
		return workspace.Choice{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.site.Choice(), nil
}

// Touched returns what the delegate has changed in mode read-write, as lines of `git status --porcelain`.
// It leaves out ignored files, and takes an edit of the user's during a call for the delegate's.
func (s *Sandbox) Touched() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.site.Workspace().Touched()
}

// Close ends every process in the sandbox, and returns once its container and those of its services are gone.
func (s *Sandbox) Close() error {
	s.end(errClosed)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed = true
	var errServices error
	s.background.Go(func() { errServices = s.services.Close() })
	s.site.Leave()
	err := s.disconnect()
	s.mu.Unlock()
	s.background.Wait()
	if notice := s.masked.Notice(); notice != "" {
		s.notices.notify(notice)
	}
	return errors.Join(err, errServices, s.site.Close(context.Background()))
}
