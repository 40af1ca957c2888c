package session

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/store"
)

const (
	previewCharacters = 500
	// maxFileEvents keeps a huge change from flooding the log. The layer has the whole list.
	maxFileEvents = 1000
)

// finish logs the end, with the try that is kept. With capture it keeps the transcript for good.
func (r *recorder) finish(kept *try, failure error, capture bool) Outcome {
	if kept.verdict != nil && kept.verdict.Reason == noChange {
		r.notice("verify was not run, since no file changed.")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	o := Outcome{
		Ending:       ending(failure),
		Cause:        failure,
		NeedsAnother: kept.needsAnother(),
		Answer:       kept.result.Answer,
		Structured:   kept.result.Structured,
		Agent:        kept.agent,
		Changes:      kept.change.summary,
		Touched:      kept.change.touched,
	}
	for _, line := range o.Touched[:min(len(o.Touched), maxFileEvents)] {
		r.append(newEvent(store.FileChanged, store.Data{Change: strings.TrimSpace(line[:2]), Path: line[3:]}))
	}
	if kept.verdict != nil {
		o.Verify = new(kept.verdict.Verification)
		o.Verify.Repairs = kept.repairs
	}
	for _, t := range r.tries {
		o.MalformedCalls += t.result.MalformedCalls
	}
	settings := r.promote(kept)
	r.count()
	o.Usage = r.usage
	r.endRow(o, failure)
	r.write(store.Entry{Event: r.lastEvent(o), Row: new(r.row), Settings: settings})
	if capture && r.backlog == nil {
		if err := r.log.Capture(context.Background(), r.row.ID); err != nil {
			r.notices = append(r.notices, "The transcript could not be captured: "+err.Error())
		}
	}
	o.Delegation = r.row
	o.Notices = slices.Clone(r.notices)
	return o
}

func (r *recorder) endRow(o Outcome, failure error) {
	switch o.Ending {
	case Success:
		r.row.Status = store.Completed
		r.row.Success = 1
	case Aborted:
		r.row.Status = store.Cancelled
	case Rejected:
		r.row.Status = store.Rejected
	default:
		r.row.Status = store.Failed
	}
	summary := o.Answer
	if o.Ending != Success {
		r.row.Error = failure.Error()
		summary = "Error: " + r.row.Error
	}
	if o.Verify != nil {
		r.row.Verdict = o.Verify.Verdict
	}
	if o.Changes != nil && !o.Changes.Direct && r.session != nil {
		r.row.StagedFiles = o.Changes.Files
	}
	r.row.ResultPreview = new(fmt.Sprintf("%.*s", previewCharacters, summary))
	r.row.EndedAt = new(store.Timestamp(time.Now()))
	r.row.DurationSeconds = new(time.Since(r.started).Round(time.Millisecond).Seconds())
	r.row.Question = nil
	r.row.Owner = ""
}

func (r *recorder) lastEvent(o Outcome) store.Event {
	data := store.Data{
		FinalResponse:    o.Answer,
		StructuredOutput: o.Structured,
		Usage:            o.Usage,
		Changes:          o.Changes,
		Verify:           o.Verify,
		Tries:            r.row.Tries,
	}
	if o.Ending == Success {
		return newEvent(store.RunCompleted, data)
	}
	data.Message = r.row.Error
	data.Reason = string(o.Ending)
	if o.Ending == Rejected {
		return newEvent(store.RunRejected, data)
	}
	return newEvent(store.RunFailed, data)
}
