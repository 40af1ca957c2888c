package workspace

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/wire"
)

// A stage is one tree that the delegate can change in private, and the layer that keeps what happens in it.
type stage struct {
	site  *Site
	tree  *tree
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
	// recorded is set if the last attempt to record succeeded, so that the next need only add what is new.
	recorded bool
}

// A staging is the stages of one site. Outside mode staged it has none.
type staging struct {
	// stages starts with that of the working directory, whose layer holds the other's.
	stages []*stage
	// temporary is set if the layer goes with the site.
	temporary bool
	unclaim   func()
}

func (s *Site) openStaging(ctx context.Context) error {
	layer, err := s.createLayer()
	if err != nil {
		return fmt.Errorf("make room for staged changes: %w", err)
	}
	unclaim, err := layer.Claim()
	if err != nil {
		return err
	}
	s.staging = &staging{temporary: s.asked.Layer == "", unclaim: unclaim}
	if err := s.addStages(layer); err != nil {
		return err
	}
	return s.takeOver(ctx, layer)
}

func (s *Site) createLayer() (changes.Layer, error) {
	layer, err := s.findLayer()
	if err != nil {
		return layer, err
	}
	return layer, layer.Create(s.asked.Dir)
}

func (s *Site) findLayer() (changes.Layer, error) {
	if s.asked.Layer == "" {
		return changes.Temporary(s.host.Env, s.Owner.ID)
	}
	dir, err := filepath.Abs(s.asked.Layer)
	return changes.At(s.host.Env, dir), err
}

func (s *Site) addStages(layer changes.Layer) error {
	for i, t := range s.project.trees {
		if !t.stageable {
			continue
		}
		t.stage = &stage{site: s, tree: t, layer: layer, gitDir: i > 0}
		if t.stage.gitDir {
			t.stage.layer = changes.At(s.host.Env, filepath.Join(layer.Dir, changes.GitLayer))
		}
		s.staging.stages = append(s.staging.stages, t.stage)
		if err := t.stage.layer.Create(t.dir); err != nil {
			return err
		}
	}
	return nil
}

// takeOver checks that a layer is this project's and is whole, and gives it the policy's protected paths.
func (s *Site) takeOver(ctx context.Context, layer changes.Layer) error {
	// If that fails for this layer, it still has its journal.
	s.host.LogCleanUp("take back interrupted applies", changes.Recover(s.host.Env))
	unsettled := false
	err := layer.Update(func(state *changes.State) error {
		if string(state.Project) != s.asked.Dir {
			return fmt.Errorf("the staged changes in %s belong to %s, not to %s", layer.Dir, state.Project, s.asked.Dir)
		}
		if len(state.Applying) > 0 {
			return fmt.Errorf("an apply of the staged changes in %s was interrupted; "+
				"apply them again before a follow-up", layer.Dir)
		}
		unsettled = state.Unsettled
		state.Protect = s.asked.Policy.Protect
		state.Unprotect = s.asked.Policy.Unprotect
		return nil
	})
	if err != nil || !unsettled {
		return err
	}
	// The container of the process that died may not have gone yet, and still have the layer mounted.
	return s.Engine.Sweep(ctx, s.Owner.Scope, s.Owner.Alive)
}

// settle ends every process in the container, and records the last of their writes.
func (s *staging) settle(ctx context.Context, l *link.Link) error {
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
	return nil
}

func (s *staging) close() error {
	if len(s.stages) == 0 {
		return nil
	}
	s.unclaim()
	if s.temporary {
		return changes.RemoveAll(s.stages[0].layer.Dir)
	}
	return nil
}
