package stage

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/project/protect"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// projectFacts is what a start reads of the project while the engine works.
type projectFacts struct {
	// listings holds one for each stage.
	listings []*mask.Listing
	git      string
	reached  []wire.Path
}

// readFacts starts to read them, just after a scan. The function that it returns waits for the result.
func (s *Set) readFacts() func() projectFacts {
	dir := s.Project.Main().Dir
	replaced := s.Project.GitDigest()
	var facts projectFacts
	for _, st := range s.stages {
		facts.listings = append(facts.listings, st.tree.Scanner.Listing())
	}
	read := sync.OnceValue(func() projectFacts {
		// The delegate's own copy of git's files would show a version that is hidden only now.
		if state := trees.GitState(dir); state != "" {
			facts.git = state + replaced
		}
		rules := protect.New(dir, s.Policy.Protect, s.Policy.Unprotect)
		for _, file := range rules.Reached(s.Host.Env, dir, facts.listings[0].Links, facts.listings[0].Repositories) {
			facts.reached = append(facts.reached, wire.Path(file))
		}
		return facts
	})
	go read()
	return read
}

// Renew brings each record up to the project, just after a scan and before a container starts with views of a kind.
func (s *Set) Renew(kind string) error {
	if len(s.stages) == 0 {
		return nil
	}
	s.kind = kind
	s.facts = s.readFacts()
	var git string // as it was for the last view
	gitMoved := func() bool { return git == "" || git != s.facts().git }
	for _, st := range s.stages {
		err := st.layer.Update(func(state *changes.State) error {
			if !st.gitDir {
				git = state.Git
			}
			last := st.lastView(state, gitMoved)
			conflicts, err := st.renew(st.newView(kind), state, last)
			s.reportRenewal(conflicts, last.droppedCommits)
			return err
		})
		if err != nil {
			return fmt.Errorf("bring the staged changes up to date: %w", err)
		}
	}
	return nil
}

func (st *stage) newView(kind string) view {
	switch kind {
	case Overlay:
		return &overlayView{stage: st}
	case Mirror:
		return &mirrorView{copyView: copyView{stage: st}}
	}
	return &copyView{stage: st}
}

func (st *stage) renew(next view, state *changes.State, last *lastView) (conflicts []wire.Path, _ error) {
	st.class = newClassifier(st, state)
	st.recorded = false
	carried := last.carryRecorded(state)
	oldUpper, err := st.setUpperAside()
	if err != nil {
		return nil, err
	}
	defer st.removeOldUppers()
	st.view = next
	next.inherit(last, oldUpper, state, carried)
	conflicts, err = st.layer.Renew(state, changes.NewView{
		Hides: st.tree.Hides,
		Keeps: func(file wire.Path) bool { return within(carried, string(file)) },
	})
	st.restored = map[wire.Path]bool{}
	st.startedWith = map[wire.Path]changes.Version{}
	for _, f := range state.Files {
		st.restored[f.Path] = true
		st.startedWith[f.Path] = f.Ours
	}
	state.Unsettled = false // a copy takes its last writes with it, and an overlay has been recovered
	return conflicts, err
}

func (s *Set) reportRenewal(conflicts []wire.Path, droppedCommits bool) {
	var names []string
	for _, file := range conflicts {
		names = append(names, patch.Quote(string(file)))
	}
	if len(names) > 0 {
		s.Tell("These staged changes conflict with edits made in the project since, and cannot be applied: " +
			text.Line(strings.Join(names, ", "), 500) + ".")
	}
	if droppedCommits {
		s.Notify("Git in the sandbox starts again from the project's own commit and index, " +
			"without the delegate's commits and stashes. Its staged files are kept.")
	}
}

// Complete puts the project and the staged changes into a container that has just started, and whose masks were found
// after since. It calls between once the project is there.
func (s *Set) Complete(ctx context.Context, l *link.Link, since time.Time, between func() error) error {
	if len(s.stages) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, link.TransferTimeout)
	defer cancel()
	for _, st := range s.stages {
		if err := st.view.fill(ctx, l); err != nil {
			return err
		}
	}
	if err := between(); err != nil {
		return err
	}
	if err := s.rehearse(ctx, l); err != nil {
		return err
	}
	for i, st := range s.stages {
		if err := l.Unpack(ctx, wire.Unpack{Root: st.root()}, st.layer.Restore); err != nil {
			return fmt.Errorf("put the staged changes into the sandbox: %w", err)
		}
		st.origin = s.facts().listings[i]
		st.recorder = st.layer.Recorder(st.origin)
		st.view.begin(since)
		if err := s.saveStart(st, since); err != nil {
			return err
		}
	}
	if s.writer == nil {
		return nil
	}
	return s.writer.begin(ctx, l, since)
}

// rehearse adds the changes of another layer, if that was asked for.
func (s *Set) rehearse(ctx context.Context, l *link.Link) error {
	if s.Rehearse == "" && len(s.Variation.With) == 0 && len(s.Variation.Generated) == 0 {
		return nil
	}
	main := s.stages[0]
	other := changes.At(s.Host.Env, s.Rehearse)
	write := func(archive *tar.Writer) error { return s.Variation.Write(archive, other, main.tree.Hides) }
	return l.Unpack(ctx, wire.Unpack{Root: main.root()}, write)
}

// saveStart stores what a later process must know of this view, should this one die.
func (s *Set) saveStart(st *stage, since time.Time) error {
	if !s.onlyForRestarts() {
		if err := st.saveOrigin(); err != nil {
			return err
		}
	}
	return st.layer.Update(func(state *changes.State) error {
		state.Staging = s.kind
		state.Since = since
		state.Unsettled = true
		state.Git = s.facts().git
		state.Reached = s.facts().reached
		if s.writer != nil {
			state.Git = "" // no later container gets git's directories as this one has them
		}
		return nil
	})
}

func (st *stage) saveOrigin() error {
	var encoded bytes.Buffer
	if err := st.origin.Write(&encoded); err != nil {
		return err
	}
	return os.WriteFile(st.dir(changes.OriginFile), encoded.Bytes(), 0o600)
}

// lastOrigin returns the project's listing from when the last view was made, or nil if that is not known.
func (st *stage) lastOrigin() *mask.Listing {
	if st.origin == nil {
		saved, _ := os.ReadFile(st.dir(changes.OriginFile))
		st.origin, _ = mask.ReadListing(bytes.NewReader(saved))
	}
	return st.origin
}

// dir returns a path in the stage's layer.
func (st *stage) dir(name string) string { return filepath.Join(st.layer.Dir, name) }
