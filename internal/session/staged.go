package session

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	verifyTimeout = 10 * time.Minute
	verifyTail    = 1500
	summaryLines  = 12
	// maxFileEvents keeps a huge change from flooding the log. The layer has the whole list.
	maxFileEvents = 1000
)

// conclude reports what a delegate changed, and gathers the evidence that was asked for.
// For mode read-write, touched lists the changes.
func conclude(ctx context.Context, p *plan, r *recorder, touched []string) {
	summary := store.Changes{Files: len(touched), Direct: true}
	if layer := changes.At(p.manager.host.Env, p.sandbox.Layer); layer.Dir != "" {
		review, err := layer.Review(nil)
		if err != nil {
			r.notice("The staged changes cannot be read: " + err.Error())
			return
		}
		if layer.Unsettled() {
			r.notice("The container was lost, so the last call's changes may be missing here. A review looks for them again.")
		}
		summary = store.Changes{Revision: review.Revision, Files: len(review.Files), Withheld: len(review.Withheld), Summary: review.Summary(summaryLines)}
		for _, change := range review.Files {
			touched = append(touched, change.Porcelain())
		}
	} else {
		summary.Summary = text.Count(len(touched), "file") + " changed\n" + text.Clip(strings.Join(touched, "\n"), verifyTail)
	}
	r.changed(summary, touched)
	verify := cmp.Or(p.Verify, p.sandbox.Policy.Verify)
	switch {
	case verify == "" || ctx.Err() != nil:
	case len(touched) == 0:
		if p.Verify != "" {
			r.notice("verify was not run, since no file changed.")
		}
	default:
		p.Progress("Verifying: " + text.Line(verify, 200))
		verification := store.Verification{Command: text.Clip(verify, verifyTail)}
		report, code, err := box.Verify(ctx, p.manager.host, p.sandbox, verify, max(verifyTimeout, p.sandbox.Policy.Limits.CommandTimeout))
		if err != nil {
			verification.Output = text.Clip("not run: "+err.Error(), verifyTail)
		} else {
			verification.ExitCode, verification.Output = &code, text.Tail(report, verifyTail)
		}
		r.verified(verification)
	}
}

func (r *recorder) changed(summary store.Changes, touched []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes, r.touched = &summary, touched
	for _, line := range touched[:min(len(touched), maxFileEvents)] {
		r.append(newEvent(store.FileChanged, store.Data{Change: strings.TrimSpace(line[:2]), Path: line[3:]}), false)
	}
}

func (r *recorder) verified(verification store.Verification) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verify = &verification
}
