package sandbox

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
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/owner"
	"github.com/paddock/paddock/internal/wire"
)

// A stage is the private, writable view of one tree, and the layer that keeps what happens in it.
type stage struct {
	tree  *tree
	layer changes.Layer
	// gitDir is set for a linked worktree's git directory, of which nothing is reviewed.
	gitDir bool
	limit  int64

	method method
	// origin is the tree as it was when the view was made, unless the process that made it died.
	origin *mask.Listing
	// recorded is set if the last attempt to record succeeded.
	recorded bool
	// fetched spares a second transfer of a file that has not changed in this container.
	fetched map[wire.Path]fetched
}

// A method is a way to give a container its view.
type method interface {
	// mounts prepares the view for a new container.
	mounts() ([]engine.Mount, error)
	// fill completes it, once the container runs.
	fill(ctx context.Context, l *link) error
	// unchanged reports, if it can tell cheaply, that nothing was written since the last call of touched.
	unchanged() bool
	// touched returns every path that may differ from the project, and updates the state's summary.
	touched(ctx context.Context, l *link, state *changes.State, class *classifier) ([]candidate, error)
	// size returns the bytes that the delegate's writes take. It may be called at any time.
	size(ctx context.Context, l *link) (int64, error)
	// covers reports whether the running container keeps a secret hidden that needs this mask now.
	covers(needed mask.Mask) bool
	// release cleans up after the container has gone.
	release(ctx context.Context) error
}

// A staging is the stages of one sandbox.
type staging struct {
	stages    []*stage
	layer     changes.Layer
	temporary bool
	unclaim   func()
}

func (s *Sandbox) openStaging(ctx context.Context) (_ *staging, err error) {
	st := &staging{layer: changes.Layer{Dir: s.config.Layer}, temporary: s.config.Layer == ""}
	if st.temporary {
		st.layer, err = changes.Temporary(s.owner.ID)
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
			t.stage.layer = changes.Layer{Dir: filepath.Join(st.layer.Dir, "git")}
		}
		st.stages = append(st.stages, t.stage)
		err = errors.Join(err, t.stage.layer.Create(t.dir))
	}
	unsettled := false
	err = errors.Join(err, st.layer.Update(func(state *changes.State) error {
		if string(state.Project) != s.config.Dir {
			return fmt.Errorf("the staged changes in %s belong to %s, not to %s", st.layer.Dir, state.Project, s.config.Dir)
		}
		if state.Staging != "" {
			s.config.Staging = state.Staging
		}
		if err := s.adaptToRemote(); err != nil {
			return err
		}
		unsettled, state.Protect, state.Unprotect = state.Unsettled, s.config.Policy.Protect, s.config.Policy.Unprotect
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

func (st *staging) use(name string, s *Sandbox) {
	for i, stage := range st.stages {
		if name == overlayStaging {
			stage.method = &overlay{stage: stage, sandbox: s}
		} else {
			stage.method = &copied{stage: stage, index: i, project: s.project}
		}
	}
}

// begin makes the view of a container that has just started, and whose masks were found after since.
func (st *stage) begin(ctx context.Context, l *link, name string, since time.Time, origin *mask.Listing) error {
	st.fetched, st.recorded = map[wire.Path]fetched{}, false
	if err := st.method.fill(ctx, l); err != nil {
		return err
	}
	unsettled := false
	if err := st.layer.View(func(state *changes.State) error { unsettled = state.Unsettled; return nil }); err != nil {
		return err
	}
	// The last container ended in mid-call. What it wrote must be judged by the view that it had.
	if unsettled && name == overlayStaging {
		if err := st.record(ctx, l); err != nil {
			return err
		}
	}
	st.origin = origin
	return st.layer.Update(func(state *changes.State) error {
		state.Staging, state.Since, state.Unsettled = name, since, true
		return nil
	})
}

// skipHidden keeps git from showing tracked files that the policy hides as deleted, and from committing that.
func (st *stage) skipHidden(ctx context.Context, l *link) {
	args := []string{"sh", "-c", `git --literal-pathspecs ls-files -vz -- "$@" | grep -z ^H | cut -zc3- | git update-index -z --skip-worktree --stdin`, "sh"}
	for _, m := range st.tree.masks {
		if m.Tracked {
			args = append(args, m.Path)
		}
	}
	if len(args) > 4 {
		// The image may have no git, or the project.
		_, _ = l.call(ctx, exchange{request: wire.Request{Exec: &wire.Exec{Args: args, Timeout: wire.FileTimeout}}, stdin: strings.NewReader("")})
	}
}

// settle ends every process in the container, and records the last of their writes.
func (st *staging) settle(ctx context.Context, l *link) error {
	if _, err := l.call(ctx, exchange{request: wire.Request{KillAll: &wire.KillAll{}}}); err != nil {
		return err
	}
	for _, stage := range st.stages {
		if err := stage.record(ctx, l); err != nil {
			return err
		}
		if err := stage.layer.Update(func(state *changes.State) error { state.Unsettled = false; return nil }); err != nil {
			return err
		}
	}
	return nil
}

func (st *staging) record(ctx context.Context, l *link) (err error) {
	for _, stage := range st.stages {
		err = errors.Join(err, stage.record(ctx, l))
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
func sweepLayers(ctx context.Context, eng engine.Engine, self *owner.Owner, image string) {
	anywhere, err := changes.Named(changes.TemporaryPrefix)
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
