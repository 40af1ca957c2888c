package session

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/agent"
	"github.com/paddock/paddock/internal/store"
)

const previewCharacters = 500

// A recorder writes one delegation's log. If the database fails, the delegation goes on without it.
// Its writes take no context: an aborted delegation must still be recorded.
type recorder struct {
	manager *Manager
	watch   func(store.Event)
	started time.Time
	oneShot bool
	// metered is set if turns and usage come from a broker, not with the steps.
	metered bool
	loan    *SuppliedSandbox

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

// append needs mu held. With save it writes the row as well.
func (r *recorder) append(event store.Event, save bool) {
	r.seq++
	event.Seq = r.seq
	entry := store.Entry{Event: event}
	if event.Data.Steer != "" {
		entry.Delivers, r.delivering = r.delivering[0].ID, r.delivering[1:]
	}
	if save {
		entry.Row = new(r.row)
	}
	// After a failure only the end is worth another wait for the database.
	if r.backlog = append(r.backlog, entry); len(r.backlog) == 1 || r.row.EndedAt != nil {
		if err := r.flush(); err != nil && !r.failed {
			r.failed = true
			r.notices = append(r.notices, fmt.Sprintf("This delegation could not be logged, so it may not be possible to resume it: %v", err))
		}
	}
	if r.watch != nil {
		r.watch(event)
	}
}

func (r *recorder) flush() error {
	if err := r.log.Append(context.Background(), r.row.ID, r.backlog...); err != nil {
		return err
	}
	last := r.backlog[len(r.backlog)-1]
	if r.backlog = nil; last.Row != nil && last.Type != store.AgentMessage {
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
	r.delivering, _ = r.log.Steers(context.Background(), r.row, r.lastSteer, last && r.backlog == nil) // they wait for the next look
	for _, message := range r.delivering {
		messages, r.lastSteer = append(messages, message.Text), message.ID
	}
	return messages
}

func (r *recorder) setQuestion(question *store.Question) {
	r.mu.Lock()
	defer r.mu.Unlock()
	event := newEvent(store.QuestionAsked, store.Data{Status: store.InputRequired, Question: question})
	if question == nil {
		event = newEvent(store.StatusChanged, store.Data{Status: store.Running})
	} else if question.Kind == store.AuthQuestion {
		event.Type, event.Data.Status = store.AuthAsked, store.AuthRequired
	}
	r.row.Status, r.row.Question = event.Data.Status, question
	r.append(event, true)
}

func (r *recorder) setStatus(status store.Status) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.row.Status = status
	r.append(newEvent(store.StatusChanged, store.Data{Status: status}), true)
}

func (r *recorder) notice(notice string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil {
		r.notices = append(r.notices, notice)
		r.append(newEvent(store.StatusChanged, store.Data{Status: r.row.Status, Notice: notice}), false)
	}
}

func (r *recorder) network(host, refusal string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil {
		r.append(newEvent(store.StatusChanged, store.Data{Status: r.row.Status, Network: &store.Network{Host: host, Allowed: refusal == "", Reason: refusal}}), false)
	}
}

func (r *recorder) finish(result agent.Result, how Ending, failure error, capture bool) Outcome {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count(result.Usage)
	r.row.Question = nil
	kind, data := store.RunCompleted, store.Data{FinalResponse: result.Answer, StructuredOutput: result.Structured, Usage: r.usage, Changes: r.changes, Verify: r.verify}
	switch how {
	case Success:
		r.row.Status, r.row.Success = store.Completed, 1
	case Aborted:
		r.row.Status, r.row.Error = store.Cancelled, failure.Error()
	case Rejected:
		r.row.Status, r.row.Error = store.Rejected, failure.Error()
	default:
		r.row.Status, r.row.Error = store.Failed, failure.Error()
	}
	summary := result.Answer
	if how != Success {
		kind, data.Message, data.Reason = store.RunFailed, r.row.Error, string(how)
		if summary = "Error: " + r.row.Error; how == Rejected {
			kind = store.RunRejected
		}
	}
	r.row.EndedAt, r.row.DurationSeconds = new(store.Timestamp(time.Now())), new(time.Since(r.started).Round(time.Millisecond).Seconds())
	r.row.ResultPreview, r.row.Owner = new(fmt.Sprintf("%.*s", previewCharacters, summary)), ""
	r.append(newEvent(kind, data), true)
	if capture && r.backlog == nil {
		if err := r.log.Capture(context.Background(), r.row.ID); err != nil {
			r.notices = append(r.notices, "The transcript could not be captured: "+err.Error())
		}
	}
	return Outcome{Delegation: r.row, Ending: how, Answer: result.Answer, Structured: result.Structured, MalformedCalls: result.MalformedCalls, Usage: r.usage, Notices: slices.Clone(r.notices),
		Changes: r.changes, Touched: r.touched, Verify: r.verify}
}
