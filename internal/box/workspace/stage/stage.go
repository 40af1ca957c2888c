// Package stage gives a delegate a private, writable view of the project, and records what it changes there in a layer.
//
// Each container's view is made anew, from the project as it is now and the layer's record. A view is an overlay on
// the project itself, an overlay on a mirror of it, or a copy. After each call the view says which paths may have changed,
// the guest says what stands there, and the record takes that. In mode read-write the record is then applied at once.
package stage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/disk"
	"github.com/paddock/paddock/internal/box/workspace/platform"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
	"github.com/paddock/paddock/policy"
)

// The kinds of view. The names are part of the stored format.
const (
	Overlay = "overlay"
	Mirror  = "mirror"
	Copy    = "copy"
)

// A stage is one tree that the delegate can change in private, and the layer that keeps what happens in it.
type stage struct {
	set   *Set
	tree  *trees.Tree
	layer changes.Layer
	// gitDir is set for a linked worktree's git directory, of which nothing is reviewed.
	gitDir bool

	// The rest belongs to the latest container.
	view view
	// origin is the tree as it was when the view was made, or nil if that is not known.
	origin   *mask.Listing
	class    *classifier
	recorder *changes.Recorder
	// restored holds the paths that the record had when the view was made.
	restored map[wire.Path]bool
	// startedWith has the version of each of those.
	startedWith map[wire.Path]changes.Version
	// private is the private files as last recorded.
	private *privateFiles
	// recorded is set if the last attempt to record succeeded, so that the next need only add what is new.
	recorded bool
}

// A view is a way to give one container one stage.
type view interface {
	// inherit takes over what may stay of the last container's private files, and adds their paths to carried.
	inherit(last *lastView, oldUpper string, state *changes.State, carried map[string]bool)
	// mounts prepares the view for a new container.
	mounts() ([]engine.Mount, error)
	// fill completes it, once the container runs, as the project without the delegate's changes.
	fill(ctx context.Context, l *link.Link) error
	// begin is told that the view is complete, and that its masks were found after since.
	begin(since time.Time)
	// unchanged reports, if it can tell cheaply, that nothing was written between the last find and the given time.
	unchanged(until time.Time) bool
	// find returns what may have changed since the last record, or unless that succeeded, since the view was made.
	find(ctx context.Context, l *link.Link) (findings, error)
	// size returns the bytes that the delegate's writes take. It may be called at any time.
	size(ctx context.Context, l *link.Link) (int64, error)
}

// A Set is the stages of one sandbox. In mode read-only it has none. Fill in the first fields, and call Open.
// Its methods are called one at a time.
type Set struct {
	platform.Platform
	Host    *host.Host
	Project *trees.Project
	Policy  policy.Policy
	// Layer is the directory that keeps the changes. If it is empty, they go with the set.
	Layer string
	// Rehearse, if set, is another layer, whose changes each container starts with. Variation makes those differ.
	Rehearse  string
	Variation changes.Variation
	// Notify tells the caller something, and Tell the delegate too, with its next result.
	Notify, Tell func(note string)

	// stages starts with that of the working directory, whose layer holds the other's.
	stages  []*stage
	unclaim func()
	// writer is nil outside mode read-write.
	writer *writer
	// hadOverlay is set once a layer has been mounted. Churning holds the ignored directories for whose replacement
	// a container has been restarted.
	hadOverlay bool
	churning   map[string]bool
	// kind names the latest container's views.
	kind string
	// facts waits for what is being read of the project for that container.
	facts func() projectFacts
}

// Open makes the layer if needed, and takes it.
func (s *Set) Open(ctx context.Context) error {
	layer, err := s.createLayer()
	if err != nil {
		return fmt.Errorf("make room for staged changes: %w", err)
	}
	s.unclaim, err = layer.Claim()
	if err != nil {
		return err
	}
	s.churning = map[string]bool{}
	for i, t := range s.Project.Trees {
		if !t.Staged {
			continue
		}
		st := &stage{set: s, tree: t, layer: layer, gitDir: i > 0}
		if st.gitDir {
			st.layer = changes.At(s.Host.Env, filepath.Join(layer.Dir, changes.GitLayer))
		}
		s.stages = append(s.stages, st)
		if err := st.layer.Create(t.Dir); err != nil {
			return err
		}
	}
	if s.Policy.Mode == policy.ReadWrite {
		s.writer = &writer{stage: s.stages[0], name: changes.NewName(), emptied: map[wire.Path]bool{}}
	}
	return s.takeOver(ctx, layer)
}

func (s *Set) createLayer() (layer changes.Layer, err error) {
	if s.Layer == "" {
		layer, err = changes.Temporary(s.Host.Env, s.Owner.ID)
	} else {
		layer = changes.At(s.Host.Env, s.Layer)
		layer.Dir, err = filepath.Abs(s.Layer)
	}
	if err != nil {
		return layer, err
	}
	return layer, layer.Create(s.Project.Main().Dir)
}

// takeOver checks that a layer is this project's and is whole, and gives it the policy's protected paths.
func (s *Set) takeOver(ctx context.Context, layer changes.Layer) error {
	// If that fails for this layer, it still has its journal.
	s.Host.LogCleanUp("take back interrupted applies", changes.Recover(s.Host.Env))
	unsettled := false
	err := layer.Update(func(state *changes.State) error {
		if dir := s.Project.Main().Dir; string(state.Project) != dir {
			return fmt.Errorf("the staged changes in %s belong to %s, not to %s", layer.Dir, state.Project, dir)
		}
		if len(state.Applying) > 0 {
			return fmt.Errorf("an apply of the staged changes in %s was interrupted; "+
				"apply them again before a follow-up", layer.Dir)
		}
		unsettled = state.Unsettled
		state.Protect = s.Policy.Protect
		state.Unprotect = s.Policy.Unprotect
		return nil
	})
	if err != nil || !unsettled {
		return err
	}
	// The container of the process that died may not have gone yet, and still have the layer mounted.
	return s.Engine.Sweep(ctx, s.Owner.Scope, s.Owner.Alive)
}

func (s *Set) stageOf(t *trees.Tree) *stage {
	return s.stages[slices.IndexFunc(s.stages, func(st *stage) bool { return st.tree == t })]
}

// Mounts returns those of a staged tree, for a new container whose view is an overlay or a copy.
func (s *Set) Mounts(t *trees.Tree) ([]engine.Mount, error) { return s.stageOf(t).view.mounts() }

// Sizes returns how to measure what the running container has written.
func (s *Set) Sizes() (sizes []disk.Measurer) {
	for _, st := range s.stages {
		sizes = append(sizes, st.view.size)
	}
	return sizes
}

// Outdated says why the running container no longer shows the project as it is, or returns "".
func (s *Set) Outdated(ctx context.Context, l *link.Link) (reason string) {
	if s.writer != nil {
		reason = s.writer.outdated()
	}
	if reason == "" && s.kind == Overlay && len(s.stages) > 0 {
		reason = s.stages[0].view.(*overlayView).outdated(ctx, l)
	}
	return reason
}

// Record saves all that was written up to a time, and in mode read-write applies it.
// It returns notes for the delegate on the changes that cannot be applied.
func (s *Set) Record(ctx context.Context, l *link.Link, until time.Time) (notes []string, err error) {
	if s.onlyForRestarts() {
		return nil, nil
	}
	for _, st := range s.stages {
		errRecord := st.record(ctx, l, until)
		marks, errRestore := st.restoreValues(ctx, l)
		notes = append(notes, marks...)
		err = errors.Join(err, errRecord, errRestore)
	}
	if err != nil || s.writer == nil {
		return notes, err
	}
	rejected, err := s.writer.write()
	return append(notes, rejected...), err
}

// onlyForRestarts reports whether the record matters to nobody but another container of this sandbox.
func (s *Set) onlyForRestarts() bool { return s.Layer == "" && s.writer == nil }

// Settle ends every process in a container that is about to go, and records the last of their writes.
// Last is set if no other container will follow.
func (s *Set) Settle(ctx context.Context, l *link.Link, last bool) error {
	if len(s.stages) == 0 || last && s.onlyForRestarts() {
		return nil
	}
	if err := l.KillAll(ctx); err != nil {
		return err
	}
	for _, st := range s.stages {
		if err := st.record(ctx, l, time.Now()); err != nil {
			return err
		}
		if err := st.layer.Settle(); err != nil {
			return err
		}
	}
	if s.writer == nil || s.kind == "" {
		return nil // what is recovered from a lost container is written after the next call
	}
	return s.writer.finish(ctx, l)
}

// RestoreLostViews reports whether the layer's last container was an overlay that ended in mid-call. Only another container
// can read what that wrote. Each stage then has the view that it had there, and Settle completes the record.
func (s *Set) RestoreLostViews() (lost bool, _ error) {
	for _, st := range s.stages {
		err := st.layer.View(func(state *changes.State) error {
			lost = lost || state.Unsettled && state.Staging == Overlay
			if lost {
				st.view = &overlayView{stage: st, since: state.Since, legacy: state.Covered}
				st.class = newClassifier(st, state)
				st.recorder = st.layer.Recorder(st.lastOrigin())
				st.recorded = false
			}
			return nil
		})
		if err != nil || !lost {
			return false, err
		}
	}
	s.kind = ""
	return lost, nil
}

// Close gives up the layer. The last container must be gone.
func (s *Set) Close(ctx context.Context) (err error) {
	if len(s.stages) == 0 {
		return nil
	}
	if s.facts != nil {
		s.facts() // so that nothing outlives the sandbox
	}
	for _, st := range s.stages {
		if s.hadOverlay {
			err = errors.Join(err, s.ClearWork(ctx, st.layer.Dir))
		}
	}
	s.unclaim()
	if s.Layer != "" {
		return err
	}
	if s.writer != nil {
		if errSave := s.writer.saveReplaced(); errSave != nil {
			return errors.Join(err, errSave)
		}
	}
	return errors.Join(err, changes.RemoveAll(s.stages[0].layer.Dir))
}
