package history

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/paddock/paddock/internal/store"
)

// retryInterval is the pause before the database is asked again to take what it has refused.
const retryInterval = time.Second

// A Recorder writes one delegation's log. It is a tries.Log. Fill in the first fields, and call Begin.
//
// While the database is locked or full, the delegation goes on, and its events wait in order until it takes them.
// Its writes take no context: an aborted delegation must still be recorded.
type Recorder struct {
	// Row is the delegation as it is now. Once it has begun, only the recorder may use it.
	Row store.Delegation
	// Session is nil if there is none. Home is the store that has it, if it exists already.
	Session *store.Session
	Home    *store.Store
	// Watch, if set, is told each event as it is logged, and Spent the cost so far.
	Watch func(store.Event)
	Spent func(usd float64)
	// Numbered is set if even the first try's events carry its number, and OneShot if turns are not counted.
	Numbered, OneShot bool

	history *History
	started time.Time
	// closing ends when the process is about to. Retrying counts the goroutine that asks the database again.
	closing  context.Context
	retrying sync.WaitGroup
	// saving lets one goroutine at a time write the backlog.
	saving sync.Mutex

	mu sync.Mutex
	// backlog holds the entries that the database has not taken, and refused is set while it will not.
	backlog []store.Entry
	refused bool
	seq     int
	tries   []store.Try
	usage   *store.Usage
	notices []string
	steers  steers
}

func newEvent(kind store.EventType, data store.Data) store.Event {
	return store.Event{Time: store.Timestamp(time.Now()), Type: kind, Data: data}
}

// Begin writes the rows before any work, so that a crash leaves a trace: all of them, or none.
// If the database fails, they go to memory. Ctx lasts as long as the process.
func (h *History) Begin(ctx context.Context, recorders []*Recorder) error {
	// A follow-up stays with its conversation.
	home := recorders[0].Home
	disk, self, errDisk := h.open(ctx)
	if errDisk == nil && (home == nil || home == disk) {
		errDisk = h.beginIn(ctx, disk, self.ID, recorders)
		if errDisk == nil || home != nil || errors.Is(errDisk, store.ErrRunning) {
			return errDisk
		}
	}
	memory, err := h.inMemory(true)
	if err != nil {
		return errors.Join(errDisk, err)
	}
	if err := h.beginIn(ctx, memory, "this process", recorders); err != nil || errDisk == nil {
		return err
	}
	for _, r := range recorders {
		r.Notice("This delegation could not be logged, so it cannot be resumed after a restart: " + errDisk.Error())
	}
	return nil
}

func (h *History) beginIn(ctx context.Context, log *store.Store, owner string, recorders []*Recorder) error {
	starts := make([]store.Start, len(recorders))
	for i, r := range recorders {
		r.history = h
		r.closing = ctx
		r.started = time.Now()
		r.Row.StartedAt = store.Timestamp(r.started)
		r.Row.Status = store.Queued
		r.Row.Owner = owner
		r.seq = 1
		event := newEvent(store.RunStarted, store.Data{Prompt: r.Row.Task})
		event.Seq = r.seq
		starts[i] = store.Start{Session: r.Session, Row: &r.Row, Event: event}
	}
	if err := log.Begin(ctx, starts...); err != nil {
		return err
	}
	for i, r := range recorders {
		r.Home = log
		if r.Watch != nil {
			r.Watch(starts[i].Event)
		}
	}
	return nil
}

// log calls add, which may add entries, and then saves those unless the database is refusing.
func (r *Recorder) log(add func()) {
	r.mu.Lock()
	add()
	refused := r.refused
	r.mu.Unlock()
	if !refused {
		_ = r.save() // it is tried again, and Finish reports a failure that lasts
	}
}

// add needs mu held.
func (r *Recorder) add(entry store.Entry) {
	r.seq++
	entry.Seq = r.seq
	r.backlog = append(r.backlog, entry)
	if r.Watch != nil {
		r.Watch(entry.Event)
	}
}

// addStatus adds an event of no other type, and saves the row in the same step. It needs mu held.
func (r *Recorder) addStatus(data store.Data) {
	data.Status = r.Row.Status
	r.add(store.Entry{Event: newEvent(store.StatusChanged, data), Row: new(r.Row)})
}

// save writes the backlog. After a failure it has another goroutine go on trying.
func (r *Recorder) save() error {
	r.saving.Lock()
	defer r.saving.Unlock()
	r.mu.Lock()
	entries := r.backlog
	r.mu.Unlock()
	if len(entries) == 0 {
		return nil
	}
	err := r.Home.Append(context.Background(), r.Row.ID, entries...)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		if !r.refused {
			r.refused = true
			r.retrying.Go(r.retry)
		}
		return err
	}
	r.backlog = r.backlog[len(entries):]
	if slices.ContainsFunc(entries, func(e store.Entry) bool { return e.Row != nil && e.Type != store.AgentMessage }) {
		r.history.statusChanged.raise()
	}
	r.history.logged.raise()
	return nil
}

func (r *Recorder) retry() {
	for {
		select {
		case <-r.closing.Done():
			return
		case <-time.After(retryInterval):
		}
		_ = r.save() // the backlog shows a failure
		r.mu.Lock()
		r.refused = len(r.backlog) > 0
		done := !r.refused
		r.mu.Unlock()
		if done {
			return
		}
	}
}

// Wait returns once the database has taken all entries, or the process is about to end.
func (r *Recorder) Wait() { r.retrying.Wait() }
