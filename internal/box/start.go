package box

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// startAttempts allows for secrets that come and go while a container starts.
	startAttempts = 5
	afterRestart  = "Files in /tmp and $HOME, and background commands, are gone."
	// recordTimeout bounds a copy of the project, or of the delegate's changes.
	recordTimeout = 15 * time.Minute
)

// connect returns a container whose masks are right, and starts one if needed.
func (s *Sandbox) connect(ctx context.Context) (*link, error) {
	if err := s.mu.LockContext(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	if err := s.failedStart; err != nil {
		s.failedStart = nil
		return nil, err
	}
	return s.connectLocked(ctx)
}

func (s *Sandbox) connectLocked(ctx context.Context) (*link, error) {
	if s.life.Err() != nil {
		return nil, errClosed
	}
	if s.link != nil && s.link.mux.IsClosed() {
		s.restart(s.link.fate())
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errClosed) })()
	if s.scratch != nil {
		return s.connectScratch(ctx)
	}
	began := time.Now()
	s.project.lateSockets = time.Time{}
	s.refreshView(ctx)
	for attempt := 0; ; attempt++ {
		if s.link != nil {
			missing, _, err := s.project.uncovered()
			if err != nil {
				return nil, unavailableError{errors.Join(err, s.disconnect())}
			}
			if missing == "" {
				return s.link, nil
			}
			s.lostCovers = append(s.lostCovers, time.Now())
			s.restart("the hidden or protected file " + missing + " appeared or was replaced")
		}
		if attempt == startAttempts {
			return nil, fmt.Errorf("this call was not run, since hidden files in %s keep being replaced; try it again", s.config.Dir)
		}
		s.adaptToChurn(began)
		switch err := s.start(ctx); {
		case err == nil:
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case s.failedForMasks(err):
			s.lostCovers = append(s.lostCovers, time.Now())
		default:
			return nil, unavailableError{err}
		}
	}
}

// failedForMasks reports whether a start may have failed because a file appeared, or vanished before it was masked.
func (s *Sandbox) failedForMasks(err error) bool {
	return errors.Is(err, errMasksMoved) || s.config.Staging != copyStaging && s.project.masksMoved()
}

// start chooses between an overlay and a copy, unless that is settled. The next sandbox chooses anew.
func (s *Sandbox) start(ctx context.Context) error {
	if err := s.recoverLayer(ctx); err != nil {
		return err
	}
	switch {
	case s.staging == nil && s.caches == nil, s.config.Staging != "":
		return s.launch(ctx, s.config.Staging)
	case runtime.GOOS != "linux":
		return s.launch(ctx, copyStaging)
	}
	var err error
	// The first failure may be a passing one of the engine's.
	for range 2 {
		if err = s.launch(ctx, overlayStaging); err == nil || ctx.Err() != nil || s.failedForMasks(err) {
			return err
		}
	}
	if err := s.launch(ctx, copyStaging); err != nil {
		return err
	}
	s.notify("The sandbox uses a copy, which is slower, since the engine did not mount an overlay: " + text.Line(err.Error(), 300) +
		`. If it never does, set staging = "copy" under [sandbox] in config.toml.`)
	return nil
}

func (s *Sandbox) launch(ctx context.Context, method string) error {
	since := time.Now()
	if err := s.project.scan(); err != nil {
		return err
	}
	if err := s.project.checkSpellings(); err != nil {
		return err
	}
	// What the start needs to know of the project is read while the engine works.
	facts := s.readFacts()
	defer facts()
	if s.staging != nil {
		if err := s.renewStages(method, facts); err != nil {
			return err
		}
	}
	l, err := s.dial(ctx, method)
	if s.warden != nil && s.project.masksMoved() {
		s.warden.removePlaceholders(since)
	}
	if err != nil {
		return err
	}
	if s.staging != nil {
		if err := s.beginStages(ctx, l, method, since, facts()); err != nil {
			return errors.Join(err, l.close())
		}
	}
	s.config.Staging = method
	s.link = l
	s.guardDisk(ctx, l)
	s.background.Go(func() { s.serveProxy(l) })
	s.warn(l)
	for _, notice := range facts().notices {
		s.notify(notice)
	}
	return nil
}

func (s *Sandbox) dial(ctx context.Context, method string) (*link, error) {
	spec, err := s.spec(method)
	if err != nil {
		return nil, err
	}
	spec.Load = func(loader engine.Container) error { return s.load(ctx, loader, spec.Mounts) }
	l, err := dial(ctx, s.engine, spec, s.hello())
	if err != nil && s.engine.Info().SELinux && s.config.SELinuxLabel == "" {
		return nil, fmt.Errorf("%w. The engine enforces SELinux, which keeps containers from your files unless you relabel them; "+
			"or set selinux_label = \"disable\" under [sandbox] in config.toml", err)
	}
	return l, err
}

func (s *Sandbox) warn(l *link) {
	for _, warning := range l.container.Warnings() {
		s.notify("The engine did not apply all of the sandbox's limits: " + warning)
	}
}

func (s *Sandbox) hello() wire.Hello {
	hello := wire.Hello{MaxFile: uint64(s.config.Policy.Limits.Disk)}
	if s.scratch != nil {
		hello.Scratch = true
		hello.User = s.scratch.User
		return hello
	}
	if s.config.Kubernetes != nil {
		hello.MaxProcesses = uint64(s.config.Policy.Limits.Pids)
	}
	hello.Git = gitSettings(s.host.Env, s.config.Dir)
	return hello
}

func (s *Sandbox) guardDisk(ctx context.Context, l *link) {
	guard := &diskGuard{link: l, limit: s.config.Policy.Limits.Disk}
	for _, t := range s.project.trees {
		if t.stage != nil {
			guard.sizes = append(guard.sizes, t.stage.method.size)
		}
	}
	for _, c := range s.caches {
		if s.config.Staging == overlayStaging {
			guard.sizes = append(guard.sizes, c.size)
		}
	}
	if s.scratch != nil {
		guard.sizes = append(guard.sizes, rootSize())
	}
	if guard.sizes != nil {
		l.guard = guard
		guard.allowed, _ = guard.measure(ctx)
		s.background.Go(func() { guard.watch(context.WithoutCancel(ctx)) })
	}
}

// disconnect removes the container, once the layer has all that was written in it.
func (s *Sandbox) disconnect() (err error) {
	if s.link == nil {
		return nil
	}
	// A temporary layer matters only to another container of this sandbox.
	if s.staging != nil && (!s.staging.temporary || !s.closed) && !s.link.mux.IsClosed() {
		ctx, cancel := context.WithTimeout(context.Background(), recordTimeout)
		defer cancel()
		if err = s.staging.settle(ctx, s.link); err != nil {
			err = fmt.Errorf("record the last staged changes: %w", err)
		}
	}
	err = errors.Join(err, s.link.close())
	s.link = nil
	return err
}

// restart drops the container. The next result says so.
func (s *Sandbox) restart(reason string) {
	_ = s.disconnect() // its stream is closed, so it ends whatever the engine said, and the next start settles the layer
	s.untold = nil
	s.tell(fmt.Sprintf("The sandbox was restarted, because %s. %s", text.Line(reason, 300), afterRestart))
}

// tell gives a note to the caller, and to the delegate with its next result.
func (s *Sandbox) tell(note string) {
	if !slices.Contains(s.untold, note) {
		s.untold = append(s.untold, note)
	}
	s.notify(note)
}
