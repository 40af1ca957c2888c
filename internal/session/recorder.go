package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/store"
)

// A recorder writes one delegation's log. If the database fails, the delegation goes on without it.
// Its writes take no context: an aborted delegation must still be recorded.
type recorder struct {
	manager  *Manager
	watch    func(store.Event)
	started  time.Time
	oneShot  bool
	supplied *SuppliedSandbox
	// session is nil if there is none, and numbered is set if even the first try's events carry its number.
	session  *store.Session
	numbered bool

	mu  sync.Mutex
	log *store.Store
	// backlog holds the entries that the database has not taken.
	backlog []store.Entry
	failed  bool
	// steers holds all that have been fetched, since each try hears them all.
	steers []store.Message
	// tries holds those that have started, and lead is the one whose changes are in the session's layer.
	tries   []*try
	lead    *try
	row     store.Delegation
	seq     int
	usage   *store.Usage
	notices []string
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

// steersFor returns the caller's messages that a try has not heard. Each leaves the inbox with the first event that it becomes.
func (r *recorder) steersFor(t *try, last bool) (messages []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var latest int64
	if len(r.steers) > 0 {
		latest = r.steers[len(r.steers)-1].ID
	}
	seal := last && r.backlog == nil && t.heard == len(r.steers)
	fetched, _ := r.log.Steers(context.Background(), r.row, latest, seal) // after a failure they wait for the next look
	r.steers = append(r.steers, fetched...)
	t.delivering = r.steers[t.heard:]
	t.heard = len(r.steers)
	for _, message := range t.delivering {
		messages = append(messages, message.Text)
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

func (r *recorder) notice(notice string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.row.EndedAt == nil && !slices.Contains(r.notices, notice) {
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
