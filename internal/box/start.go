package box

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/box/inside"
	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace"
	"github.com/paddock/paddock/internal/text"
)

// startAttempts allows for secrets that come and go while a container starts.
const startAttempts = 5

// startSoon starts the first container in the background. It takes the lock at once, so that the first call waits.
func (s *Sandbox) startSoon(ctx context.Context) {
	platform := s.site.Platform
	remote := platform.Engine.Info().Remote
	// A remote start may wait for minutes, so it ends with ctx, and the first call starts anew.
	if !remote {
		ctx = context.WithoutCancel(ctx)
	}
	s.mu.Lock()
	s.background.Go(func() {
		_, err := s.connectLocked(ctx)
		// With an engine on this machine, the first call just tries again.
		if remote && ctx.Err() == nil {
			s.failedStart = err
		}
		s.mu.Unlock()
		sweep(s.life, s.host, platform)
	})
}

// connect returns a container whose masks are right, and starts one if needed.
func (s *Sandbox) connect(ctx context.Context) (*link.Link, error) {
	if err := s.mu.LockContext(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Unlock()
	return s.connectLocked(ctx)
}

func (s *Sandbox) connectLocked(ctx context.Context) (*link.Link, error) {
	if err := s.failedStart; err != nil {
		s.failedStart = nil
		return nil, err
	}
	if s.life.Err() != nil {
		return nil, errClosed
	}
	if s.link != nil && s.link.Ended() {
		fate := s.link.Fate()
		s.restart(fate)
		if err := s.site.Workspace().Irreplaceable(); err != nil {
			return nil, unavailableError{fmt.Errorf("%w: %s", err, fate)}
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(errClosed) })()
	s.site.CallBegins()
	s.restartIfOutdated(ctx)
	for attempt := 0; ; attempt++ {
		if err := s.restartIfUncovered(); err != nil {
			return nil, err
		}
		if s.link != nil {
			return s.link, nil
		}
		if attempt == startAttempts {
			return nil, fmt.Errorf("this call was not run, since hidden files in %s keep being replaced; try it again",
				s.config.Dir)
		}
		if err := s.start(ctx); err != nil && !errors.Is(err, workspace.ErrMasksMoved) {
			return nil, err
		}
	}
}

func (s *Sandbox) start(ctx context.Context) error {
	if project := s.config.Compose; project != nil {
		if err := s.services.Await(ctx, project.Main.After); err != nil {
			return unavailableError{err}
		}
	}
	l, err := s.site.Start(ctx, s.dial)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		return unavailableError{err}
	}
	s.link = l
	s.services.Join(l)
	s.checkGit(ctx, l)
	s.background.Go(func() { s.serveProxy(l) })
	return nil
}

// dial starts a container, and refuses it unless it is seen from inside to be as isolated as was asked.
func (s *Sandbox) dial(ctx context.Context, setup workspace.Setup) (*link.Link, error) {
	eng := s.site.Engine
	expected := inside.Expected{
		Spec:    s.config.spec(s.site.Platform, setup),
		Engine:  eng.Info(),
		Volumes: s.site.Image.Volumes,
		Pod:     s.config.Kubernetes != nil,
	}
	hello := s.config.hello(s.host, setup)
	if !s.config.unchecked {
		hello.Inspect = expected.Inspect()
	}
	l, err := link.Dial(ctx, eng, expected.Spec, hello)
	if err != nil && eng.Info().SELinux && s.config.SELinuxLabel == "" && !setup.Installs {
		return nil, fmt.Errorf("%w. The engine enforces SELinux, which keeps containers from your files "+
			`unless you relabel them; or set selinux_label = "disable" under [sandbox] in config.toml`, err)
	}
	if err != nil {
		return nil, err
	}
	if !s.config.unchecked {
		err = s.judge(expected, l)
	}
	if err == nil && expected.Spec.Routed {
		err = s.route(ctx, l)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

// judge refuses a container with a hole in its isolation, and tells the caller what else it lacks.
func (s *Sandbox) judge(expected inside.Expected, l *link.Link) error {
	notices, err := expected.Judge(l.Report())
	if err != nil {
		return err
	}
	for _, warning := range l.Container().Warnings() {
		notices = append(notices, "The engine did not apply all of the sandbox's limits: "+warning)
	}
	for _, notice := range notices {
		s.notices.notify(notice)
		if s.config.NotifyOfEngine != nil {
			s.config.NotifyOfEngine(notice)
		}
	}
	return nil
}

// restartIfUncovered drops a container that fails to hide or protect a file.
func (s *Sandbox) restartIfUncovered() error {
	if s.link == nil {
		return nil
	}
	gap, err := s.site.Workspace().Uncovered()
	if err != nil {
		return unavailableError{errors.Join(err, s.disconnect())}
	}
	if gap.Path != "" {
		s.site.CoverLost()
		s.restart("the hidden or protected file " + gap.Path + " appeared or was replaced")
	}
	return nil
}

// restartIfOutdated drops a container that no longer shows the project as it is.
func (s *Sandbox) restartIfOutdated(ctx context.Context) {
	if s.link == nil {
		return
	}
	reason := s.site.Workspace().Outdated(ctx, s.link)
	if reason == "" {
		return
	}
	// A program that talks to Local keeps its state in the container.
	if s.config.Local != nil {
		s.notices.notify("Parts of the project may have looked empty or old to the delegate, because " + reason +
			". A follow-up sees it as it is.")
		return
	}
	s.restart(reason)
}

// restart drops the container, so that the next call starts another. The next result says so.
func (s *Sandbox) restart(reason string) {
	reason = text.Line(reason, 300)
	s.host.Log.Debug("restarting a sandbox", "dir", s.config.Dir, "reason", reason)
	// Its stream is closed, so it ends whatever the engine said, and the next start settles the layer.
	s.host.LogCleanUp("remove a container for a restart", s.disconnect())
	s.notices.tellOnly("The sandbox was restarted, because " + reason +
		". Files in /tmp and $HOME, and background commands, are gone.")
}

// disconnect removes the container, once the workspace has all that was written in it.
func (s *Sandbox) disconnect() (err error) {
	if s.link == nil {
		return nil
	}
	if !s.link.Ended() {
		ctx, cancel := context.WithTimeout(context.Background(), workspace.RecordTimeout)
		defer cancel()
		err = s.site.Workspace().Stop(ctx, s.link, s.closed)
	}
	err = errors.Join(err, s.link.Close())
	s.link = nil
	return err
}
