package workspace

import (
	"context"
	"errors"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/policy"
)

// ErrMasksMoved is matched when a start failed because a hidden file came or went meanwhile. Another may succeed.
var ErrMasksMoved = errors.New("a hidden file appeared while the project was being copied")

// launchAttempts lets a workspace fail, find the fault, and start with that mended.
const launchAttempts = 3

// A Dialer starts a container.
type Dialer func(context.Context, Setup) (*link.Link, error)

// Start returns a new container, with its view of the project complete. It may choose another workspace first.
func (s *Site) Start(ctx context.Context, dial Dialer) (*link.Link, error) {
	if err := s.adaptToChurn(ctx); err != nil {
		return nil, err
	}
	copied, err := s.adaptToCaches()
	if copied {
		err = s.considerMirror(ctx)
	}
	if err != nil {
		return nil, err
	}
	l, err := s.start(ctx, dial)
	if err == nil {
		s.started = true
		return l, nil
	}
	if ctx.Err() == nil && s.failedForMasks(err) {
		s.CoverLost()
		return nil, errors.Join(ErrMasksMoved, err)
	}
	return nil, err
}

// failedForMasks reports whether a start may have failed because a file appeared, or vanished before it was masked.
func (s *Site) failedForMasks(err error) bool {
	return errors.Is(err, ErrMasksMoved) || s.project.masksMoved()
}

// start falls back on a mirror or a copy if the engine mounts no overlay. The next sandbox tries an overlay again.
func (s *Site) start(ctx context.Context, dial Dialer) (*link.Link, error) {
	if err := s.recoverLayer(ctx, dial); err != nil {
		return nil, err
	}
	// A read-only bind has one over the git directory, if that has hidden files.
	overlaysGit := s.asked.Policy.Mode == policy.ReadOnly && s.asked.Workspace != BindKind && s.project.hasGitFiles()
	wantsOverlays := s.noOverlays == "" && (len(s.staging.stages) > 0 || len(s.caches) > 0 || overlaysGit)
	if !wantsOverlays || s.started || s.asked.Staging == OverlayKind {
		return s.launch(ctx, dial)
	}
	var refusal error
	// The first failure may be a passing one of the engine's.
	for range 2 {
		l, err := s.launch(ctx, dial)
		if err == nil || ctx.Err() != nil || s.failedForMasks(err) {
			return l, err
		}
		refusal = err
	}
	s.noOverlays = "the engine did not mount an overlay: " + text.Line(refusal.Error(), 300)
	if overlaysGit {
		s.copyTrees(s.noOverlays, s.project.trees...)
	}
	var l *link.Link
	err := s.considerMirror(ctx)
	if err == nil {
		l, err = s.launch(ctx, dial)
	}
	if err != nil {
		s.noOverlays = ""
		return nil, err
	}
	s.asked.Notify("The sandbox uses a " + s.chosen + ", which is slower, since " + s.noOverlays +
		`. If it never does, set workspace = "mirror" under [sandbox] in config.toml.`)
	return l, nil
}

func (s *Site) launch(ctx context.Context, dial Dialer) (*link.Link, error) {
	s.choose()
	for attempt := 1; ; attempt++ {
		l, err := launch(ctx, s.workspace, dial)
		if err == nil {
			return l, nil
		}
		s.host.Log.Debug("a container did not start", "dir", s.asked.Dir, "workspace", s.chosen, "error", err)
		tryAgain := s.workspace.Abandon()
		if !tryAgain || attempt == launchAttempts || ctx.Err() != nil || errors.Is(err, ErrMasksMoved) {
			return nil, err
		}
	}
}

func launch(ctx context.Context, w Workspace, dial Dialer) (*link.Link, error) {
	setup, err := w.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	l, err := dial(ctx, setup)
	if err != nil {
		return nil, err
	}
	if err := w.Start(ctx, l); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}
