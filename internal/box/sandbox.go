// Package box runs commands and file tools in a container that sees one directory of the host.
//
// The container has no network but a proxy for the hosts that the policy lists, no capabilities, a read-only root and none of the host's environment.
// It ends with the process that opened it. Nothing ever runs on the host instead.
package box

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box/egress"
	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/project/workdir"
	"github.com/paddock/paddock/policy"
)

// ErrUnavailable is matched by every error that means that no container could be had.
var ErrUnavailable = errors.New("sandbox unavailable")

var errClosed = unavailableError{errors.New("the sandbox is closed")}

type unavailableError struct{ error }

func (e unavailableError) Unwrap() []error { return []error{e.error, ErrUnavailable} }

// Fatal tells package agent that another call would fail as well.
func (unavailableError) Fatal() bool { return true }

// Config describes a sandbox.
type Config struct {
	config.Sandbox
	// Layer is the directory that keeps the changes in mode staged, for Diff, Apply and later sandboxes.
	// It is made if needed. If it is empty, the changes go with the sandbox.
	Layer string
	// Network, if set, is told of each request to the proxy: the host, and why it was refused, or "".
	Network func(host, refusal string)
	// Progress, if set, is told about pulls and builds.
	Progress func(line string)
	// Notify, if set, is told once each what the caller should know, such as a limit that the engine
	// dropped or a write that the mode refused. It may be called from any goroutine.
	Notify func(notice string)

	// Scratch, if set, asks for a container that has nothing of the host. Dir is then a directory of the image.
	Scratch *Scratch
	// Local, if set, answers HTTP requests to wire.LocalURL in the sandbox.
	// They are untrusted, have up to 32 MiB and come one at a time.
	Local http.Handler

	rehearse string         // the layer whose changes the sandbox starts with
	warming  []engine.Mount // in place of the caches

	// For boundary tests and their controls.
	adjust      func(*engine.Spec)
	wrapEngine  func(engine.Engine) engine.Engine
	adjustProxy func(*egress.Proxy)
	unmasked    bool
}

// Sandbox is one container at a time: if that is lost, the next call starts another.
// Its methods may be called concurrently.
type Sandbox struct {
	host     *host.Host
	config   Config
	scratch  *Scratch // nil unless it has nothing of the host
	engine   engine.Engine
	owner    *process.Owner
	image    engine.Image
	project  *project
	staging  *staging // nil unless staged
	warden   *warden  // nil unless read-write
	tally    *tally   // likewise
	caches   []cache
	refusals refusals

	// mu guards link, closed, untold and the project's scanners. It is held while a container starts.
	mu          lock
	link        *link
	closed      bool
	failedStart error
	untold      []string // what the next result must say about a restart
	// started is set once there has been a container, and lostCovers holds when one last had to go for a hidden file.
	started    bool
	lostCovers []time.Time

	// life ends when Close is called, and with it any start.
	life context.Context
	end  context.CancelCauseFunc

	local      sync.Mutex
	told       sync.Map
	background sync.WaitGroup
}

// Open checks the directory, the engine and the image, which it builds if needed. It returns while the
// container is still starting; the first call waits for that. The caller must call Close.
func Open(ctx context.Context, h *host.Host, config Config) (*Sandbox, error) {
	if err := config.Policy.Validate(); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"", overlayStaging, copyStaging}, config.Staging) {
		return nil, fmt.Errorf("unknown staging %q; use overlay or copy", config.Staging)
	}
	if config.Scratch != nil {
		return openScratch(ctx, h, config)
	}
	var err error
	if config.Dir, err = workdir.Resolve(h.Env, config.Dir); err != nil {
		return nil, err
	}
	s := newSandbox(h, config)
	if s.project, err = openProject(h, config.Dir, config.Policy); err != nil {
		return nil, err
	}
	s.project.unmasked = config.unmasked
	var scanning sync.WaitGroup
	scanning.Go(func() { _ = s.project.scan() }) // the start scans again, which is then quick, and reports a failure
	err = s.prepare(ctx)
	scanning.Wait()
	if err != nil {
		s.project.close()
		return nil, unavailableError{err}
	}
	err = s.adaptToRemote()
	if err == nil {
		err = s.adaptToCase()
	}
	if err == nil {
		err = s.openCaches(ctx)
	}
	if err == nil && config.Policy.Mode == policy.Staged {
		s.staging, err = s.openStaging(ctx)
	}
	if err != nil {
		s.project.close()
		return nil, err
	}
	if main := s.project.trees[0]; main.writable && !config.unmasked {
		s.warden, s.tally = &warden{env: h.Env, tree: main, turn: make(chan struct{}, 1)}, &tally{env: h.Env, tree: main, touched: map[string]bool{}}
	}
	for _, notice := range s.project.notices {
		s.notify(notice)
	}
	s.startSoon(ctx)
	return s, nil
}

func newSandbox(h *host.Host, config Config) *Sandbox {
	s := &Sandbox{host: h, config: config, scratch: config.Scratch, project: &project{}, mu: newLock()}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

func (s *Sandbox) startSoon(ctx context.Context) {
	starting := context.WithoutCancel(ctx)
	if s.engine.Info().Remote {
		starting = ctx // it may wait for minutes, and the first call starts anew
	}
	s.mu.Lock()
	s.background.Go(func() {
		if _, err := s.connectLocked(starting); s.engine.Info().Remote && starting.Err() == nil {
			s.failedStart = err // for the first call to report. With an engine on this machine, that just tries again
		}
		s.mu.Unlock()
		s.sweep()
	})
}

// sweep removes, once in each process, what dead ones left behind. After a failure the next process tries again.
func (s *Sandbox) sweep() {
	if !s.host.FirstToSweep(s.owner, s.engine) {
		return
	}
	ctx, cancel := withGrace(s.life)
	defer cancel()
	if s.engine.Sweep(ctx, s.owner.Scope, s.owner.Alive) == nil {
		sweepLayers(ctx, s.host.Env, s.engine, s.owner, s.image.ID)
	}
}

func (s *Sandbox) prepare(ctx context.Context) (err error) {
	if s.engine, err = Engine(ctx, s.host, s.config.Sandbox); err != nil {
		return err
	}
	if s.owner, err = s.host.Owner(); err != nil {
		return err
	}
	if s.config.wrapEngine != nil {
		s.engine = s.config.wrapEngine(s.engine)
	}
	images, err := s.host.Images(ctx)
	if err != nil {
		return err
	}
	s.image, err = images.Resolve(ctx, s.config.Policy, s.config.Progress)
	return err
}

// Dir returns the working directory's path inside the sandbox.
func (s *Sandbox) Dir() string { return workdir.Inside(s.config.Dir) }

// Writable reports whether the mode lets the delegate change the working directory.
func (s *Sandbox) Writable() bool { return s.config.Policy.Mode != policy.ReadOnly }

// Close ends every process in the sandbox, and returns once its container is gone.
func (s *Sandbox) Close() error {
	s.end(errClosed)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed = true
	s.project.close() // first, so that the next sandbox can have its listings
	err := s.disconnect()
	s.mu.Unlock()
	s.background.Wait()
	if s.staging != nil {
		err = errors.Join(err, s.staging.close(context.Background()))
	}
	return errors.Join(err, s.closeCaches(context.Background()))
}

func (s *Sandbox) notify(notice string) {
	if _, told := s.told.LoadOrStore(notice, true); !told && s.config.Notify != nil {
		s.config.Notify(notice)
	}
}
