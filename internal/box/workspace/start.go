package workspace

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/text"
)

// ErrMasksMoved is described in package trees.
var ErrMasksMoved = trees.ErrMasksMoved

// launchAttempts lets a workspace fail, find the fault, and start with that mended.
const launchAttempts = 3

// A Dialer starts a container.
type Dialer func(context.Context, ContainerSpec) (*link.Link, error)

// Start returns a new container, with its view of the project complete. It may choose another kind first.
func (w *Workspace) Start(ctx context.Context, dial Dialer) (*link.Link, error) {
	if err := w.chooser.reexamine(ctx); err != nil {
		return nil, err
	}
	l, err := starter{Workspace: w, dial: dial}.start(ctx)
	if err == nil {
		w.started = true
		return l, nil
	}
	if ctx.Err() == nil && w.failedForMasks(err) {
		w.CoverLost()
		return nil, errors.Join(ErrMasksMoved, err)
	}
	return nil, err
}

// failedForMasks reports whether a start may have failed because a file appeared, or vanished before it was masked.
func (w *Workspace) failedForMasks(err error) bool {
	return errors.Is(err, ErrMasksMoved) || w.project.MasksMoved()
}

// A starter is one call of Start.
type starter struct {
	*Workspace
	dial Dialer
}

// start falls back on a mirror or a copy if the engine mounts no overlay. The next sandbox tries an overlay again.
func (s starter) start(ctx context.Context) (*link.Link, error) {
	if err := s.recoverLayer(ctx); err != nil {
		return nil, err
	}
	c := s.chooser
	if s.started || s.asked.Scratch != nil || c.noOverlays != "" {
		return s.launch(ctx)
	}
	// A read-only bind has one over the git directory, if that has hidden files.
	staged := s.project.Main().Staged
	overlaysGit := !staged && s.asked.Workspace != BindKind && s.project.HasGitFiles()
	if !staged && !overlaysGit && len(s.asked.Caches) == 0 {
		return s.launch(ctx)
	}
	var refusal error
	// The first failure may be a passing one of the engine's.
	for range 2 {
		l, err := s.launch(ctx)
		if err == nil || ctx.Err() != nil || s.failedForMasks(err) {
			return l, err
		}
		refusal = err
	}
	c.noOverlays = "the engine did not mount an overlay: " + text.Line(refusal.Error(), 300)
	if overlaysGit {
		c.copyTrees(c.noOverlays, s.project.Trees...)
	}
	var l *link.Link
	err := c.considerMirror(ctx)
	if err == nil {
		l, err = s.launch(ctx)
	}
	if err != nil {
		c.noOverlays = ""
		return nil, err
	}
	s.asked.Notify("The sandbox uses a " + s.chosen + ", which is slower, since " + c.noOverlays +
		`. If it never does, set workspace = "mirror" under [sandbox] in config.toml.`)
	return l, nil
}

func (s starter) launch(ctx context.Context) (*link.Link, error) {
	s.choose(ctx)
	for attempt := 1; ; attempt++ {
		l, err := s.launchOnce(ctx)
		if err == nil {
			return l, nil
		}
		s.host.Log.Debug("a container did not start", "dir", s.asked.Dir, "workspace", s.chosen, "error", err)
		tryAgain := s.kind.abandon()
		if !tryAgain || attempt == launchAttempts || ctx.Err() != nil || errors.Is(err, ErrMasksMoved) {
			return nil, err
		}
	}
}

func (s starter) launchOnce(ctx context.Context) (*link.Link, error) {
	spec, err := s.kind.prepare(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.dial(ctx, spec)
	if err != nil {
		return nil, err
	}
	sizes, err := s.kind.start(ctx, l)
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	s.guard = disk.Watch(ctx, &s.background, l, s.asked.Policy.Limits.Disk, sizes)
	return l, nil
}

// recoverLayer records what a container wrote that ended in mid-call. Only an overlay still has that, and only
// another container can read it. It is judged by the view that the lost container had, whatever is chosen now.
func (s starter) recoverLayer(ctx context.Context) error {
	needed, err := s.stages.RestoreLostViews()
	if err != nil || !needed {
		return err
	}
	if info := s.Engine.Info(); info.Remote {
		return fmt.Errorf("the session was interrupted, and only the engine on this machine can read its last changes, "+
			"not %s at %s", info.Name, info.Address)
	}
	s.host.Log.Debug("recovering the last changes of a lost container", "dir", s.asked.Dir)
	ctx, cancel := context.WithTimeout(ctx, link.TransferTimeout)
	defer cancel()
	if err := s.project.Scan(ctx); err != nil {
		return err
	}
	overlay := &mounted{basic: basic{s.Workspace}}
	spec, err := overlay.spec(ctx)
	if err != nil {
		return err
	}
	l, err := s.dial(ctx, spec)
	if err != nil {
		return err
	}
	return errors.Join(s.stages.Settle(ctx, l, false), l.Close(), overlay.close(ctx))
}
