package box

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/host/env"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// A stage is the private, writable view of one tree, and the layer that keeps what happens in it.
type stage struct {
	tree  *tree
	layer changes.Layer
	// gitDir is set for a linked worktree's git directory, of which nothing is reviewed.
	gitDir bool
	limit  int64

	// These belong to the latest view.
	method method
	// origin is the tree as it was when the view was made, or nil if that is not known.
	origin   *mask.Listing
	class    *classifier
	recorder *changes.Recorder
	// recorded is set if the last attempt to record succeeded, so that the next need only add what is new.
	recorded bool
}

// A method is a way to give a container its view.
type method interface {
	// mounts prepares the view for a new container.
	mounts() ([]engine.Mount, error)
	// fill completes it, once the container runs, as the project without the delegate's changes.
	fill(ctx context.Context, l *link) error
	// unchanged reports, if it can tell cheaply, that nothing was written between the last call of find and the given time.
	unchanged(until time.Time) bool
	// find returns what may have changed since the last record, or unless that succeeded, since the view was made.
	find(ctx context.Context, l *link) (findings, error)
	// size returns the bytes that the delegate's writes take. It may be called at any time.
	size(ctx context.Context, l *link) (int64, error)
	// covers reports whether the running container keeps a secret hidden that needs this mask now.
	covers(needed mask.Mask) bool
	// outdated says why the running container no longer shows the project as it is, or returns "".
	outdated(ctx context.Context, l *link) string
	// release cleans up after the container has gone.
	release(ctx context.Context) error
}

// A staging is the stages of one sandbox.
type staging struct {
	stages    []*stage
	layer     changes.Layer
	temporary bool
	unclaim   func()
	// churning holds the ignored directories for whose replacement a container has been restarted.
	churning map[string]bool
}

func (s *Sandbox) openStaging(ctx context.Context) (_ *staging, err error) {
	st := &staging{layer: changes.At(s.host.Env, s.config.Layer), temporary: s.config.Layer == "", churning: map[string]bool{}}
	if st.temporary {
		st.layer, err = changes.Temporary(s.host.Env, s.owner.ID)
	} else {
		st.layer.Dir, err = filepath.Abs(st.layer.Dir)
	}
	if err = errors.Join(err, st.layer.Create(s.config.Dir)); err != nil {
		return nil, fmt.Errorf("make room for staged changes: %w", err)
	}
	if st.unclaim, err = st.layer.Claim(); err != nil {
		return nil, err
	}
	for i, t := range s.project.trees {
		if !t.stageable {
			continue
		}
		t.stage = &stage{tree: t, layer: st.layer, gitDir: i > 0, limit: s.config.Policy.Limits.Disk}
		if i > 0 {
			t.stage.layer = changes.At(s.host.Env, filepath.Join(st.layer.Dir, "git"))
		}
		st.stages = append(st.stages, t.stage)
		err = errors.Join(err, t.stage.layer.Create(t.dir))
	}
	_ = changes.Recover(s.host.Env) // if that fails for this layer, it still has its journal
	unsettled := false
	err = errors.Join(err, st.layer.Update(func(state *changes.State) error {
		if string(state.Project) != s.config.Dir {
			return fmt.Errorf("the staged changes in %s belong to %s, not to %s", st.layer.Dir, state.Project, s.config.Dir)
		}
		if len(state.Applying) > 0 {
			return fmt.Errorf("an apply of the staged changes in %s was interrupted; apply them again before a follow-up", st.layer.Dir)
		}
		unsettled = state.Unsettled
		state.Protect = s.config.Policy.Protect
		state.Unprotect = s.config.Policy.Unprotect
		return nil
	}))
	if err == nil && unsettled {
		// The container of the process that died may not have gone yet, and still have the layer mounted.
		err = s.engine.Sweep(ctx, s.owner.Scope, s.owner.Alive)
	}
	if err != nil {
		st.unclaim()
		return nil, err
	}
	return st, nil
}

// settle ends every process in the container, and records the last of their writes.
func (st *staging) settle(ctx context.Context, l *link) error {
	if _, err := l.call(ctx, exchange{request: wire.Request{KillAll: &wire.KillAll{}}}); err != nil {
		return err
	}
	for _, stage := range st.stages {
		if err := stage.record(ctx, l, time.Now()); err != nil {
			return err
		}
		if err := stage.layer.Settle(); err != nil {
			return err
		}
	}
	return nil
}

// record saves all that was written up to a time.
func (st *staging) record(ctx context.Context, l *link, until time.Time) (err error) {
	for _, stage := range st.stages {
		err = errors.Join(err, stage.record(ctx, l, until))
	}
	return err
}

func (st *staging) close(ctx context.Context) (err error) {
	for _, stage := range st.stages {
		if stage.method != nil {
			err = errors.Join(err, stage.method.release(ctx))
		}
	}
	st.unclaim()
	if st.temporary {
		err = errors.Join(err, changes.RemoveAll(st.layer.Dir))
	}
	return err
}

// sweepLayers removes the temporary layers of dead processes.
func sweepLayers(ctx context.Context, e env.Env, eng engine.Engine, self *process.Owner, image string) {
	anywhere, err := changes.Named(e, changes.TemporaryPrefix)
	if err != nil {
		return
	}
	entries, _ := os.ReadDir(filepath.Dir(anywhere.Dir))
	for _, entry := range entries {
		name, temporary := strings.CutPrefix(entry.Name(), changes.TemporaryPrefix)
		if id, _, _ := strings.Cut(name, "-"); temporary && !self.Alive(id) {
			dir := filepath.Join(filepath.Dir(anywhere.Dir), entry.Name())
			// The next process tries again.
			_, _ = clearWork(ctx, eng, self, image, dir), clearWork(ctx, eng, self, image, filepath.Join(dir, "git"))
			_ = changes.RemoveAll(dir)
		}
	}
}
