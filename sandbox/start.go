package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

const (
	// startAttempts allows for secrets that come and go while a container starts.
	startAttempts = 3
	afterRestart  = "Files in /tmp and $HOME, and background commands, are gone."
	// recordTimeout bounds a copy of the project, or of the delegate's changes.
	recordTimeout = 15 * time.Minute
)

// connect returns a container whose masks are right, and starts one if needed.
func (s *Sandbox) connect(ctx context.Context) (*link, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.failedStart; err != nil {
		s.failedStart = nil
		return nil, err
	}
	return s.connectLocked(ctx)
}

func (s *Sandbox) connectLocked(ctx context.Context) (*link, error) {
	if s.closed {
		return nil, unavailableError{errors.New("the sandbox is closed")}
	}
	if s.link != nil && s.link.mux.IsClosed() {
		s.restart(s.link.fate())
	}
	if s.scratch != nil {
		return s.connectScratch(ctx)
	}
	for attempt := 0; ; attempt++ {
		if s.link != nil {
			missing, _, err := s.project.uncovered()
			if err != nil {
				return nil, unavailableError{errors.Join(err, s.disconnect())}
			}
			if missing == "" {
				return s.link, nil
			}
			s.restart("the hidden or protected file " + missing + " appeared or was replaced")
		}
		if attempt == startAttempts {
			return nil, unavailableError{fmt.Errorf("hidden files in %s keep being replaced; stop what does that, and try again", s.config.Dir)}
		}
		// A start fails if a file vanishes before it is masked.
		if err := s.start(ctx); err != nil && !s.project.masksMoved() {
			return nil, unavailableError{err}
		}
	}
}

// noOverlay holds the engines and directories for which this process has seen an overlay fail.
var noOverlay sync.Map

func (s *Sandbox) start(ctx context.Context) error {
	if s.staging == nil && s.caches == nil || s.config.Staging != "" {
		return s.launch(ctx, s.config.Staging)
	}
	key := [2]string{s.engine.Info().Address, s.config.Dir}
	if _, failed := noOverlay.Load(key); !failed && runtime.GOOS == "linux" {
		err := s.launch(ctx, overlayStaging)
		if err == nil || s.config.Staging != "" || ctx.Err() != nil || s.project.masksMoved() {
			return err
		}
	}
	err := s.launch(ctx, copyStaging)
	if err == nil {
		noOverlay.Store(key, true)
	}
	return err
}

func (s *Sandbox) launch(ctx context.Context, method string) error {
	since := time.Now()
	if err := s.project.scan(); err != nil {
		return err
	}
	if s.staging != nil {
		s.staging.use(method, s)
	}
	spec, err := s.spec(method)
	if err != nil {
		return err
	}
	spec.Load = func(loader engine.Container) error { return s.load(ctx, loader, spec.Mounts) }
	l, err := dial(ctx, s.engine, spec, s.hello())
	if s.warden != nil && s.project.masksMoved() {
		s.warden.removePlaceholders(since)
	}
	if err != nil && s.engine.Info().SELinux && s.config.SELinuxLabel == "" {
		return fmt.Errorf("%w. The engine enforces SELinux, which keeps containers from your files unless you relabel them; or set selinux_label = \"disable\" under [sandbox] in config.toml", err)
	} else if err != nil {
		return err
	}
	s.config.Staging = method
	if s.staging != nil {
		if err := s.beginStages(ctx, l, since); err != nil {
			return errors.Join(err, l.close())
		}
	}
	s.link = l
	s.guardDisk(ctx, l)
	s.background.Go(func() { s.serveProxy(l) })
	s.warn(l)
	for _, m := range s.project.trees[0].masks {
		if m.Kind == mask.Mounted {
			s.notify(m.Path + " is another mount, so the sandbox leaves it out.")
		}
	}
	return nil
}

func (s *Sandbox) warn(l *link) {
	for _, warning := range l.container.Warnings() {
		s.notify("The engine did not apply all of the sandbox's limits: " + warning)
	}
}

func (s *Sandbox) hello() wire.Hello {
	hello := wire.Hello{MaxFile: uint64(s.config.Policy.Limits.Disk)}
	if s.scratch != nil {
		hello.Scratch, hello.User = true, s.scratch.User
	} else if s.config.Kubernetes != nil {
		hello.MaxProcesses = uint64(s.config.Policy.Limits.Pids)
	}
	return hello
}

func (s *Sandbox) beginStages(ctx context.Context, l *link, since time.Time) error {
	bounded, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	for _, stage := range s.staging.stages {
		if err := stage.begin(bounded, l, s.config.Staging, since, stage.tree.scanner.Listing()); err != nil {
			return err
		}
	}
	if s.config.rehearse != nil {
		if err := l.unpack(bounded, wire.Unpack{Root: wire.Path(s.Dir())}, s.config.rehearse.Rehearse); err != nil {
			return err
		}
	}
	s.staging.stages[0].skipHidden(bounded, l)
	return nil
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
	if s.staging != nil && !s.staging.temporary && !s.link.mux.IsClosed() {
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
	s.restarted = fmt.Sprintf("The sandbox was restarted, because %s. %s", text.Line(reason, 300), afterRestart)
	s.notify(s.restarted)
}
