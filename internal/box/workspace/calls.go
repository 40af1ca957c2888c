package workspace

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/box/link"
	"github.com/paddock/paddock/internal/box/workspace/trees"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/policy"
)

// These methods come before, during and after each call to the running container.

// Uncovered returns what the container should hide by now, and does not.
func (w *Workspace) Uncovered() (trees.Gap, error) { return w.project.Uncovered() }

// CoverLost notes that a container had to go because of that.
func (w *Workspace) CoverLost() { w.chooser.restarts = append(w.chooser.restarts, time.Now()) }

// Outdated says why the container no longer shows the project as it is, or returns "".
func (w *Workspace) Outdated(ctx context.Context, l *link.Link) string {
	return cmp.Or(w.stages.Outdated(ctx, l), w.project.GitMoved())
}

// DiskFull refuses a file tool, which unlike a command cannot free any room.
func (w *Workspace) DiskFull() error { return w.guard.Full() }

// Checkpoint saves what it can of the changes so far, in the middle of a long call.
func (w *Workspace) Checkpoint(ctx context.Context, l *link.Link) {
	notes, _ := w.stages.Record(ctx, l, time.Now()) // the end of the call tries again, and reports a failure
	for _, note := range notes {
		w.asked.Notify(note)
	}
}

// AfterWrite follows a call that can write, however it ended. It returns notes for the delegate.
func (w *Workspace) AfterWrite(ctx context.Context, l *link.Link) (notes []string) {
	// A process that went on could leave half a file to be written to the project.
	if w.asked.Policy.Mode == policy.ReadWrite && !w.asked.Unmasked && l.KillAll(ctx) != nil {
		_ = l.Close() // that ends them too
	}
	if l.Ended() {
		return nil
	}
	ended := time.Now()
	if err := w.guard.AfterCall(ctx); err != nil {
		notes = append(notes, "Stopped: "+err.Error()+".")
	}
	rejected, err := w.stages.Record(ctx, l, ended)
	notes = append(notes, rejected...)
	if err != nil {
		notes = append(notes, "The changes could not be recorded: "+err.Error()+".")
	}
	return notes
}

// Generated returns the ignored files of the user's that the delegate has made again, in mode staged.
func (w *Workspace) Generated(ctx context.Context, l *link.Link) (changes.Generated, error) {
	return w.stages.Generated(ctx, l)
}

// Irreplaceable returns an error if no other container can take the place of one that is lost.
func (w *Workspace) Irreplaceable() error {
	if w.asked.Scratch != nil {
		return errScratchLost
	}
	return nil
}

// Stop comes just before a running container is removed. Last is set if no other will follow.
func (w *Workspace) Stop(ctx context.Context, l *link.Link, last bool) error {
	defer w.kind.stop(ctx)
	if err := w.stages.Settle(ctx, l, last); err != nil {
		return fmt.Errorf("record the last changes: %w", err)
	}
	return nil
}
