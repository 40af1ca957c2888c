package history

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/changes"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/session/tries"
	"github.com/paddock/paddock/internal/store"
)

const (
	previewCharacters = 500
	// maxFileEvents keeps a huge change from flooding the log. The layer has the whole list.
	maxFileEvents = 1000
)

// Outcome is a delegation that has ended.
type Outcome struct {
	store.Delegation
	Ending ending.Name
	// Cause is the error that ended it, or nil.
	Cause error
	// NeedsAnother is set if a further backend would have taken over.
	NeedsAnother bool
	// Answer is the final answer, or else what the delegate had learned.
	Answer string
	// Structured is the answer as JSON, if a schema was given.
	Structured     json.RawMessage
	Usage          *store.Usage
	Notices        []string
	MalformedCalls int
	Agent          string
	// Changes and Verify are nil unless there were any.
	Changes *store.Changes
	Files   []changes.Change
	Verify  *store.Verification
}

// Finish logs the end. With capture it keeps the transcript for good.
func (r *Recorder) Finish(result tries.Result, capture bool) Outcome {
	o := Outcome{
		Ending:         ending.Of(result.Err),
		Cause:          result.Err,
		NeedsAnother:   result.NeedsAnother,
		Answer:         result.Answer.Answer,
		Structured:     result.Answer.Structured,
		MalformedCalls: result.MalformedCalls,
		Agent:          result.Worker.Agent,
		Changes:        result.Changes.Summary,
		Files:          result.Changes.Files,
		Verify:         result.Verify,
	}
	r.mu.Lock()
	for _, file := range o.Files[:min(len(o.Files), maxFileEvents)] {
		data := store.Data{Change: strings.TrimSpace(file.Code()), Path: file.Name()}
		r.add(store.Entry{Event: newEvent(store.FileChanged, data)})
	}
	o.Usage = r.usage
	r.endRow(o, result.Err)
	r.Row.ReadBytes = len(o.Answer) + len(Evidence(o.Changes, o.Verify)) + result.Changes.DiffBytes
	r.add(store.Entry{Event: r.lastEvent(o), Row: new(r.Row)})
	o.Delegation = r.Row
	o.Notices = slices.Clone(r.notices)
	r.mu.Unlock()
	if err := r.save(); err != nil {
		o.Notices = append(o.Notices, "This delegation could not be logged, so it may not be possible to resume it: "+err.Error())
		return o
	}
	if !capture {
		return o
	}
	if err := r.Home.Capture(context.Background(), o.ID); err != nil {
		o.Notices = append(o.Notices, "The transcript could not be captured: "+err.Error())
	}
	return o
}

func (r *Recorder) endRow(o Outcome, failure error) {
	switch o.Ending {
	case ending.Success:
		r.Row.Status = store.Completed
		r.Row.Success = 1
	case ending.Aborted:
		r.Row.Status = store.Cancelled
	case ending.Rejected:
		r.Row.Status = store.Rejected
	default:
		r.Row.Status = store.Failed
	}
	if !r.OneShot && r.Row.Iterations == nil {
		r.Row.Iterations = new(0)
	}
	summary := o.Answer
	if o.Ending != ending.Success {
		r.Row.Error = failure.Error()
		summary = "Error: " + r.Row.Error
	}
	if o.Verify != nil {
		r.Row.Verdict = o.Verify.Verdict
	}
	if o.Changes != nil && !o.Changes.Direct && r.Session != nil {
		r.Row.StagedFiles = o.Changes.Files
	}
	r.Row.ResultPreview = new(fmt.Sprintf("%.*s", previewCharacters, summary))
	r.Row.EndedAt = new(store.Timestamp(time.Now()))
	r.Row.DurationSeconds = new(time.Since(r.started).Round(time.Millisecond).Seconds())
	r.Row.Question = nil
	r.Row.Owner = ""
}

func (r *Recorder) lastEvent(o Outcome) store.Event {
	data := store.Data{
		FinalResponse:    o.Answer,
		StructuredOutput: o.Structured,
		Usage:            o.Usage,
		Changes:          o.Changes,
		Verify:           o.Verify,
		Tries:            r.Row.Tries,
	}
	if o.Ending == ending.Success {
		return newEvent(store.RunCompleted, data)
	}
	data.Message = r.Row.Error
	data.Reason = string(o.Ending)
	if o.Ending == ending.Rejected {
		return newEvent(store.RunRejected, data)
	}
	return newEvent(store.RunFailed, data)
}
