package box

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/repo"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// Each container's view is made anew, from the project as it is now and the layer's record. An overlay's upper
// directory is only a cache: it means something only over the project that it was made on.

// originFile holds the project's listing from when the latest view was made.
const originFile = "origin"

// renewStages brings each record up to the project, before a container starts.
func (s *Sandbox) renewStages(method string, facts func() projectFacts) error {
	var git string // as it was for the last view
	for i, st := range s.staging.stages {
		err := st.layer.Update(func(state *changes.State) error {
			if i == 0 {
				git = state.Git
			}
			last := st.lastView(state, func() bool { return git == "" || git != facts().git })
			conflicts, err := s.renew(st, i, method, state, last)
			s.reportRenewal(conflicts, last.droppedCommits)
			return err
		})
		if err != nil {
			return fmt.Errorf("bring the staged changes up to date: %w", err)
		}
	}
	return nil
}

func (s *Sandbox) renew(st *stage, index int, method string, state *changes.State, last *lastView) ([]wire.Path, error) {
	st.class = newClassifier(st, state)
	st.recorded = false
	carried := last.carryRecorded(state)
	o := &overlay{stage: st, sandbox: s}
	c := &copied{stage: st, index: index, project: s.project, restored: map[wire.Path]bool{}}
	old, err := o.setUpperAside()
	if err != nil {
		return nil, err
	}
	defer o.removeOldUppers()
	st.method = c
	if method == overlayStaging {
		st.method = o
		last.carryUpper(o, old, state, carried)
	}
	conflicts, err := st.layer.Renew(state, changes.NewView{
		Hides: st.tree.hides,
		Keeps: func(file wire.Path) bool { return within(carried, string(file)) },
	})
	for _, f := range state.Files {
		c.restored[f.Path] = true
	}
	state.Unsettled = false // a copy takes its last writes with it, and an overlay has been recovered
	return conflicts, err
}

func (s *Sandbox) reportRenewal(conflicts []wire.Path, droppedCommits bool) {
	var names []string
	for _, file := range conflicts {
		names = append(names, patch.Quote(string(file)))
	}
	if len(names) > 0 {
		s.tell("These staged changes conflict with edits made in the project since, and cannot be applied: " +
			text.Line(strings.Join(names, ", "), 500) + ".")
	}
	if droppedCommits {
		s.notify("Git in the sandbox starts again from the project's own commit and index, " +
			"without the delegate's commits and stashes. Its staged files are kept.")
	}
}

// beginStages makes the views of a container that has just started, and whose masks were found after since.
func (s *Sandbox) beginStages(ctx context.Context, l *link, method string, since time.Time, facts projectFacts) error {
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	main := s.staging.stages[0]
	for _, st := range s.staging.stages {
		if err := st.method.fill(ctx, l); err != nil {
			return err
		}
	}
	if s.config.rehearse != "" {
		rehearsed := changes.At(s.host.Env, s.config.rehearse)
		write := func(archive *tar.Writer) error { return rehearsed.Rehearse(archive, main.tree.hides) }
		if err := l.unpack(ctx, wire.Unpack{Root: main.root()}, write); err != nil {
			return err
		}
	}
	for i, st := range s.staging.stages {
		if err := l.unpack(ctx, wire.Unpack{Root: st.root()}, st.layer.Restore); err != nil {
			return fmt.Errorf("put the staged changes into the sandbox: %w", err)
		}
		st.origin = facts.listings[i]
		st.recorder = st.layer.Recorder(st.origin)
		if o, isOverlay := st.method.(*overlay); isOverlay {
			o.begin(since)
		}
		if !s.staging.temporary {
			if err := st.saveOrigin(); err != nil {
				return err
			}
		}
		err := st.layer.Update(func(state *changes.State) error {
			state.Staging = method
			state.Since = since
			state.Unsettled = true
			state.Git = facts.git
			state.Reached = facts.reached
			return nil
		})
		if err != nil {
			return err
		}
	}
	main.skipHidden(ctx, l)
	return nil
}

func (st *stage) saveOrigin() error {
	var encoded bytes.Buffer
	if err := st.origin.Write(&encoded); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(st.layer.Dir, originFile), encoded.Bytes(), 0o600)
}

// lastOrigin returns the project's listing from when the last view was made, or nil if that is not known.
func (st *stage) lastOrigin() *mask.Listing {
	if st.origin == nil {
		saved, _ := os.ReadFile(filepath.Join(st.layer.Dir, originFile))
		st.origin, _ = mask.ReadListing(bytes.NewReader(saved))
	}
	return st.origin
}

// recoverLayer records what a container wrote that ended in mid-call. Only an overlay still has that, and only
// another container can read it. It is judged by the view that the lost container had.
func (s *Sandbox) recoverLayer(ctx context.Context) error {
	if s.staging == nil {
		return nil
	}
	needed := false
	for _, st := range s.staging.stages {
		err := st.layer.View(func(state *changes.State) error {
			needed = needed || state.Unsettled && state.Staging == overlayStaging
			if needed {
				st.method = &overlay{stage: st, sandbox: s, since: state.Since, legacy: state.Covered}
				st.class = newClassifier(st, state)
				st.recorder = st.layer.Recorder(st.lastOrigin())
				st.recorded = false
			}
			return nil
		})
		if err != nil || !needed {
			return err
		}
	}
	if info := s.engine.Info(); info.Remote {
		return fmt.Errorf("the session was interrupted, and only the engine on this machine can read its last changes, not %s at %s", info.Name, info.Address)
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	if err := s.project.scan(); err != nil {
		return err
	}
	l, err := s.dial(ctx, overlayStaging)
	if err != nil {
		return err
	}
	return errors.Join(s.staging.settle(ctx, l), l.close())
}

// newClassifier reads the project's ignore rules anew. What waits for review stays there, whatever they say now.
func newClassifier(st *stage, state *changes.State) *classifier {
	c := &classifier{reviewed: map[string]bool{}}
	if !st.gitDir {
		c.ignores = repo.NewIgnores(st.tree.dir, nil)
	}
	for _, f := range state.Files {
		if f.Pending() {
			addWithParents(c.reviewed, string(f.Path))
		}
	}
	return c
}
