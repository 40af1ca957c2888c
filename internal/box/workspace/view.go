package workspace

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/changes/patch"
	"github.com/paddock/paddock/internal/project/mask"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/internal/wire"
)

// Each container's view is made anew, from the project as it is now and the layer's record. An overlay's upper
// directory is only a cache: it means something only over the project that it was made on.

// renew brings each record up to the project, before a container starts.
func (w *staged) renew() error {
	var git string // as it was for the last view
	gitMoved := func() bool { return git == "" || git != w.facts().git }
	for _, st := range w.site.staging.stages {
		err := st.layer.Update(func(state *changes.State) error {
			if !st.gitDir {
				git = state.Git
			}
			last := st.lastView(state, gitMoved)
			conflicts, err := st.renew(w.newView(st), state, last)
			w.reportRenewal(conflicts, last.droppedCommits)
			return err
		})
		if err != nil {
			return fmt.Errorf("bring the staged changes up to date: %w", err)
		}
	}
	return nil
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
		Hides: st.tree.hides,
		Keeps: func(file wire.Path) bool { return within(carried, string(file)) },
	})
	st.restored = map[wire.Path]bool{}
	for _, f := range state.Files {
		st.restored[f.Path] = true
	}
	state.Unsettled = false // a copy takes its last writes with it, and an overlay has been recovered
	return conflicts, err
}

func (w *staged) reportRenewal(conflicts []wire.Path, droppedCommits bool) {
	var names []string
	for _, file := range conflicts {
		names = append(names, patch.Quote(string(file)))
	}
	if len(names) > 0 {
		w.site.asked.Tell("These staged changes conflict with edits made in the project since, and cannot be applied: " +
			text.Line(strings.Join(names, ", "), 500) + ".")
	}
	if droppedCommits {
		w.site.asked.Notify("Git in the sandbox starts again from the project's own commit and index, " +
			"without the delegate's commits and stashes. Its staged files are kept.")
	}
}

// completeViews puts the project and the staged changes into a container that has just started.
func (w *staged) completeViews(ctx context.Context, l *link.Link) error {
	stages := w.site.staging.stages
	if len(stages) == 0 {
		return nil
	}
	facts := w.facts()
	ctx, cancel := context.WithTimeout(ctx, RecordTimeout)
	defer cancel()
	for _, st := range stages {
		if err := st.view.fill(ctx, l); err != nil {
			return err
		}
	}
	if err := stages[0].rehearse(ctx, l); err != nil {
		return err
	}
	for i, st := range stages {
		if err := l.Unpack(ctx, wire.Unpack{Root: st.root()}, st.layer.Restore); err != nil {
			return fmt.Errorf("put the staged changes into the sandbox: %w", err)
		}
		st.origin = facts.listings[i]
		st.recorder = st.layer.Recorder(st.origin)
		st.view.begin(w.since)
		if err := w.saveStart(st, facts); err != nil {
			return err
		}
	}
	return nil
}

// rehearse adds the changes of another layer, if that was asked for.
func (st *stage) rehearse(ctx context.Context, l *link.Link) error {
	asked := st.site.asked
	if asked.Rehearse == "" && len(asked.Variation.With) == 0 {
		return nil
	}
	other := changes.At(st.site.host.Env, asked.Rehearse)
	write := func(archive *tar.Writer) error { return asked.Variation.Write(archive, other, st.tree.hides) }
	return l.Unpack(ctx, wire.Unpack{Root: st.root()}, write)
}

// saveStart stores what a later process must know of this view, should this one die.
func (w *staged) saveStart(st *stage, facts projectFacts) error {
	if !w.site.staging.temporary {
		if err := st.saveOrigin(); err != nil {
			return err
		}
	}
	return st.layer.Update(func(state *changes.State) error {
		state.Staging = w.site.chosen
		state.Since = w.since
		state.Unsettled = true
		state.Git = facts.git
		state.Reached = facts.reached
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
