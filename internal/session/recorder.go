package session

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/delegate/report"
	"github.com/paddock/paddock/internal/store"
)

const previewCharacters = 500

// A recorder writes one delegation's log. If the database fails, the delegation goes on without it.
// Its writes take no context: an aborted delegation must still be recorded.
type recorder struct {
	manager  *Manager
	watch    func(store.Event)
	started  time.Time
	oneShot  bool
	supplied *SuppliedSandbox

	mu  sync.Mutex
	log *store.Store
	// backlog holds the entries that the database has not taken.
	backlog []store.Entry
	failed  bool
	// delivering holds the steers that are about to enter the conversation.
	delivering []store.Message
	lastSteer  int64
	row        store.Delegation
	seq        int
	turns      int
	usage      *store.Usage
	notices    []string
	changes    *store.Changes
	touched    []string
	verify     *store.Verification
}

func newEvent(kind store.EventType, data store.Data) store.Event {
	return store.Event{Time: store.Timestamp(time.Now()), Type: kind, Data: data}
}

// append logs an event. It needs mu held.
func (r *recorder) append(event store.Event) { r.write(store.Entry{Event: event}) }

// appendWithRow saves the row in the same step. It needs mu held.
func (r *recorder) appendWithRow(event store.Event) {
	r.write(store.Entry{Event: event, Row: new(r.row)})
}

func (r *recorder) write(entry store.Entry) {
	r.seq++
	entry.Seq = r.seq
	if entry.Data.Steer != "" {
		entry.Delivers = r.delivering[0].ID
		r.delivering = r.delivering[1:]
	}
	r.backlog = append(r.backlog, entry)
	// After a failure only the end is worth another wait for the database.
	if len(r.backlog) == 1 || r.row.EndedAt != nil {
		if err := r.flush(); err != nil && !r.failed {
			r.failed = true
			const notice = "This delegation could not be logged, so it may not be possible to resume it: "
			r.notices = append(r.notices, notice+err.Error())
		}
	}
	if r.watch != nil {
		r.watch(entry.Event)
	}
}

func (r *recorder) flush() error {
	if err := r.log.Append(context.Background(), r.row.ID, r.backlog...); err != nil {
		return err
	}
	last := r.backlog[len(r.backlog)-1]
	r.backlog = nil
	if last.Row != nil && last.Type != store.AgentMessage {
		r.manager.statusChanged.raise()
	}
	r.manager.logged.raise()
	return nil
}

// persist retries what the database refused, so that the session does not look as if it still ran.
func (r *recorder) persist(ctx context.Context) {
	for {
		r.mu.Lock()
		done := r.backlog == nil || r.flush() == nil
		r.mu.Unlock()
		if done {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
	}
}

// steers returns the caller's waiting messages. Each leaves the inbox with the event that it becomes.
func (r *recorder) steers(last bool) (messages []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	seal := last && r.backlog == nil
	// After a failure they wait for the next look.
	r.delivering, _ = r.log.Steers(context.Background(), r.row, r.lastSteer, seal)
	for _, message := range r.delivering {
		messages = append(messages, message.Text)
		r.lastSteer = message.ID
	}
	return messages
}

func (r *recorder) setQuestion(question *store.Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var event store.Event
	switch {
	case question == nil:
		event = newEvent(store.StatusChanged, store.Data{Status: store.Running})
	case question.Kind == store.AuthQuestion:
		event = newEvent(store.AuthAsked, store.Data{Status: store.AuthRequired, Question: question})
	default:
		event = newEvent(store.QuestionAsked, store.Data{Status: store.InputRequired, Question: question})
	}
	r.row.Status = event.Data.Status
	r.row.Question = question
	r.appendWithRow(event)
}

func (r *recorder) setStatus(status store.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.row.Status = status
	r.appendWithRow(newEvent(store.StatusChanged, store.Data{Status: status}))
}

func (r *recorder) notice(notice string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil {
		r.notices = append(r.notices, notice)
		r.append(newEvent(store.StatusChanged, store.Data{Status: r.row.Status, Notice: notice}))
	}
}

func (r *recorder) network(host, refusal string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil {
		decision := &store.Network{Host: host, Allowed: refusal == "", Reason: refusal}
		r.append(newEvent(store.StatusChanged, store.Data{Status: r.row.Status, Network: decision}))
	}
}

// finish logs the end. With capture it keeps the transcript for good.
func (r *recorder) finish(result report.Result, how Ending, failure error, capture bool) Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count(result.Usage)
	r.endRow(result.Answer, how, failure)
	r.appendWithRow(r.lastEvent(result, how))
	if capture && r.backlog == nil {
		if err := r.log.Capture(context.Background(), r.row.ID); err != nil {
			r.notices = append(r.notices, "The transcript could not be captured: "+err.Error())
		}
	}
	return Outcome{
		Delegation:     r.row,
		Ending:         how,
		Answer:         result.Answer,
		Structured:     result.Structured,
		MalformedCalls: result.MalformedCalls,
		Usage:          r.usage,
		Notices:        slices.Clone(r.notices),
		Changes:        r.changes,
		Touched:        r.touched,
		Verify:         r.verify,
	}
}

func (r *recorder) endRow(answer string, how Ending, failure error) {
	switch how {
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
	summary := answer
	if how != Success {
		r.row.Error = failure.Error()
		summary = "Error: " + r.row.Error
	}
	r.row.ResultPreview = new(fmt.Sprintf("%.*s", previewCharacters, summary))
	r.row.EndedAt = new(store.Timestamp(time.Now()))
	r.row.DurationSeconds = new(time.Since(r.started).Round(time.Millisecond).Seconds())
	r.row.Question = nil
	r.row.Owner = ""
}

func (r *recorder) lastEvent(result report.Result, how Ending) store.Event {
	data := store.Data{
		FinalResponse:    result.Answer,
		StructuredOutput: result.Structured,
		Usage:            r.usage,
		Changes:          r.changes,
		Verify:           r.verify,
	}
	if how == Success {
		return newEvent(store.RunCompleted, data)
	}
	data.Message = r.row.Error
	data.Reason = string(how)
	if how == Rejected {
		return newEvent(store.RunRejected, data)
	}
	return newEvent(store.RunFailed, data)
}
