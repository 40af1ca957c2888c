package session

import (
	"context"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
	"github.com/paddock/paddock/sandbox"
)

const (
	verifyTimeout = 10 * time.Minute
	verifyTail    = 1500
	summaryLines  = 12
	// maxFileEvents keeps a huge change from flooding the log. The layer has the whole list.
	maxFileEvents = 1000
)

// conclude reports what a staged delegate changed, and gathers the evidence that was asked for.
func conclude(ctx context.Context, p *plan, r *recorder) {
	var review changes.Review
	if layer := (changes.Layer{Dir: p.sandbox.Layer}); layer.Dir != "" && layer.Exists() {
		var err error
		if review, err = layer.Review(nil); err != nil {
			r.notice("The staged changes cannot be read: " + err.Error())
			return
		}
		r.changed(review)
	}
	switch {
	case p.Verify == "" || ctx.Err() != nil:
	case len(review.Files) == 0:
		if p.verifyAsked {
			r.notice("verify was not run, since there are no changes to apply.")
		}
	default:
		p.Progress("Verifying: " + text.Line(p.Verify, 200))
		verification := store.Verification{Command: p.Verify}
		report, code, err := sandbox.Verify(ctx, p.sandbox, p.Verify, max(verifyTimeout, p.sandbox.Policy.Limits.CommandTimeout))
		if err != nil {
			verification.Output = text.Clip("not run: "+err.Error(), verifyTail)
		} else {
			verification.ExitCode, verification.Output = &code, text.Tail(report, verifyTail)
		}
		r.verified(verification)
	}
}

func (r *recorder) changed(review changes.Review) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes = &store.Changes{Revision: review.Revision, Files: len(review.Files), Withheld: len(review.Withheld), Summary: review.Summary(summaryLines)}
	for i, change := range review.Files {
		r.touched = append(r.touched, change.Porcelain())
		if path, _ := change.Path.MarshalText(); i < maxFileEvents {
			r.append(newEvent(store.FileChanged, store.Data{Path: string(path), Change: string(change.Status)}), false)
		}
	}
}

func (r *recorder) verified(verification store.Verification) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verify = &verification
}
