package workspace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/engine"
)

// staged is the part that the kinds share whose writes go to a layer. They differ only in their views.
// In mode read-only there are no stages, and it does what common does.
type staged struct {
	common
	// newView returns the view of a stage for a new container.
	newView func(*stage) view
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

func (w *staged) Prepare(ctx context.Context) (Setup, error) {
	if err := w.scan(ctx); err != nil {
		return Setup{}, err
	}
	if err := w.renew(); err != nil {
		return Setup{}, err
	}
	return w.site.setup(ctx, nil)
}

func (w *staged) Start(ctx context.Context, l *link.Link) error { return w.start(ctx, l) }

// start is given how to measure what is written outside the stages.
func (w *staged) start(ctx context.Context, l *link.Link, sizes ...measurer) error {
	if err := w.completeViews(ctx, l); err != nil {
		return err
	}
	for _, st := range w.site.staging.stages {
		sizes = append(sizes, st.view.size)
	}
	w.begin(ctx, l, sizes...)
	return nil
}

func (w *staged) Checkpoint(ctx context.Context, l *link.Link) {
	notes, _ := w.record(ctx, l, time.Now()) // the end of the call tries again, and reports a failure
	for _, note := range notes {
		w.site.asked.Notify(note)
	}
}

func (w *staged) AfterWrite(ctx context.Context, l *link.Link) ([]string, error) {
	if l.Ended() {
		return nil, nil
	}
	ended := time.Now()
	notes := w.checkDisk(ctx, l)
	marks, err := w.record(ctx, l, ended)
	notes = append(notes, marks...)
	if err != nil {
		notes = append(notes, "The changes could not be recorded: "+err.Error()+".")
	}
	return notes, nil
}

// record saves all that was written up to a time. A temporary layer needs that only before a restart.
// It returns notes on the files that cannot be applied because of a mark.
func (w *staged) record(ctx context.Context, l *link.Link, until time.Time) (notes []string, err error) {
	if w.site.staging.temporary {
		return nil, nil
	}
	for _, st := range w.site.staging.stages {
		errRecord := st.record(ctx, l, until)
		marks, errRestore := st.restoreValues(ctx, l)
		notes = append(notes, marks...)
		err = errors.Join(err, errRecord, errRestore)
	}
	return notes, err
}

func (w *staged) Stop(ctx context.Context, l *link.Link, last bool) error {
	staging := w.site.staging
	// A temporary layer matters only to another container of this sandbox.
	if len(staging.stages) == 0 || staging.temporary && last {
		return nil
	}
	if err := staging.settle(ctx, l); err != nil {
		return fmt.Errorf("record the last staged changes: %w", err)
	}
	return nil
}
