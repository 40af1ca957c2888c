package session

import (
	"cmp"
	"strings"

	"github.com/paddock/paddock/internal/box"
	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/store"
	"github.com/paddock/paddock/internal/text"
)

const (
	verifyTail   = 1500
	summaryLines = 12
	// maxFileEvents keeps a huge change from flooding the log. The layer has the whole list.
	maxFileEvents = 1000
)

// conclude reports what a delegate changed, and gathers the evidence that was asked for.
// For mode read-write, touched lists the changes.
func (r *Run) conclude(touched []string) {
	var summary store.Changes
	if r.plan.sandbox.Layer == "" {
		list := text.Clip(strings.Join(touched, "\n"), verifyTail)
		summary = store.Changes{
			Files:   len(touched),
			Direct:  true,
			Summary: text.Count(len(touched), "file") + " changed\n" + list,
		}
	} else {
		review, err := r.reviewLayer()
		if err != nil {
			r.notice("The staged changes cannot be read: " + err.Error())
			return
		}
		summary = store.Changes{
			Revision: review.Revision,
			Files:    len(review.Files),
			Withheld: len(review.Withheld),
			Summary:  review.Summary(summaryLines),
		}
		for _, change := range review.Files {
			touched = append(touched, change.Porcelain())
		}
	}
	r.changed(summary, touched)
	command := cmp.Or(r.plan.Verify, r.plan.sandbox.Policy.Verify)
	if command == "" || r.ctx.Err() != nil {
		return
	}
	if len(touched) > 0 {
		r.verified(r.runVerify(command))
	} else if r.plan.Verify != "" {
		r.notice("verify was not run, since no file changed.")
	}
}

func (r *Run) reviewLayer() (changes.Review, error) {
	layer := changes.At(r.manager.host.Env, r.plan.sandbox.Layer)
	review, err := layer.Review(nil)
	if err == nil && layer.Unsettled() {
		r.notice("The container was lost, so the last call's changes may be missing here. A review looks for them again.")
	}
	return review, err
}

func (r *Run) runVerify(command string) store.Verification {
	r.plan.Progress("Verifying: " + text.Line(command, 200))
	verification := store.Verification{Command: text.Clip(command, verifyTail)}
	timeout := box.VerifyTimeout(r.plan.sandbox.Policy)
	result, err := box.Verify(r.ctx, r.manager.host, r.plan.sandbox, command, timeout, nil)
	if err != nil {
		verification.Output = text.Clip("not run: "+err.Error(), verifyTail)
		return verification
	}
	verification.ExitCode = &result.Code
	verification.Output = text.Tail(result.Report, verifyTail)
	return verification
}

func (r *recorder) changed(summary store.Changes, touched []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.changes = &summary
	r.touched = touched
	for _, line := range touched[:min(len(touched), maxFileEvents)] {
		r.append(newEvent(store.FileChanged, store.Data{Change: strings.TrimSpace(line[:2]), Path: line[3:]}))
	}
}

func (r *recorder) verified(verification store.Verification) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verify = &verification
}
