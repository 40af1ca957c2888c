package session

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/store"
)

// RequestError refuses one of several requests.
type RequestError struct {
	Index int
	Err   error
}

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// Start checks and logs the requests, all or none, and returns while they wait for their turn.
// They outlive ctx. An error about one of them is a *RequestError.
func (m *Manager) Start(ctx context.Context, requests ...Request) ([]*Run, error) {
	runs := make([]*Run, len(requests))
	named := map[string]bool{}
	for i, request := range requests {
		p, err := m.plan(ctx, request)
		if err != nil {
			return nil, &RequestError{Index: i, Err: err}
		}
		id := request.SessionID
		if id != "" && named[id] {
			return nil, &RequestError{Index: i, Err: fmt.Errorf("the id %q is given twice", id)}
		}
		named[id] = true
		runs[i] = m.newRun(p)
	}
	if err := errors.Join(context.Cause(m.ctx), m.begin(runs)); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range runs {
		r.First = r.row
		m.live[r.row.ID] = r
		m.work.Go(r.run)
	}
	if !m.listening {
		m.listening = true
		m.work.Go(m.listen)
	}
	return runs, nil
}

// Run works one request to its end, and aborts it if ctx ends first. The error is that of a request
// that was refused; a delegation that failed is an Outcome.
func (m *Manager) Run(ctx context.Context, request Request) (Outcome, error) {
	runs, err := m.Start(ctx, request)
	if err != nil {
		return Outcome{}, err
	}
	defer context.AfterFunc(ctx, runs[0].Abort)()
	return runs[0].Outcome(), nil
}

func (m *Manager) newRun(p *plan) *Run {
	started := time.Now()
	r := &Run{
		Session: p.session,
		plan:    p,
		done:    make(chan struct{}),
		asking:  make(chan struct{}, 1),
		answers: make(chan store.Message, 1),
		recorder: recorder{
			manager:  m,
			watch:    p.Watch,
			started:  started,
			oneShot:  p.OneShot,
			supplied: p.Supplied,
			numbered: p.Attempts > 1,
			session:  p.session,
		},
	}
	r.row = store.Delegation{
		Tool:      p.Tool,
		Backend:   p.first.backend,
		Model:     p.first.model,
		Project:   p.sandbox.Project(),
		Task:      p.Prompt,
		StartedAt: store.Timestamp(started),
		Status:    store.Queued,
		Host:      m.host.Ancestors().Caller(),
		Role:      p.Role,
		Metadata:  p.Metadata,
	}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	return r
}

// begin writes the rows before any work, so that a crash leaves a trace. If the database fails, they go to memory.
func (m *Manager) begin(runs []*Run) error {
	// A follow-up stays with its conversation.
	home := runs[0].plan.log
	disk, self, errDisk := m.open(m.ctx)
	if errDisk == nil && (home == nil || home == disk) {
		errDisk = m.beginIn(disk, self.ID, runs)
		if errDisk == nil || home != nil || errors.Is(errDisk, store.ErrRunning) {
			return errDisk
		}
	}
	memory, err := m.inMemory(true)
	if err != nil {
		return errors.Join(errDisk, err)
	}
	if err := m.beginIn(memory, "this process", runs); err != nil {
		return err
	}
	if errDisk != nil {
		for _, r := range runs {
			r.notice("This delegation could not be logged, so it cannot be resumed after a restart: " + errDisk.Error())
		}
	}
	return nil
}

func (m *Manager) beginIn(log *store.Store, owner string, runs []*Run) error {
	starts := make([]store.Start, len(runs))
	for i, r := range runs {
		r.log = log
		r.row.Owner = owner
		r.seq = 1
		event := newEvent(store.RunStarted, store.Data{Prompt: r.row.Task})
		event.Seq = r.seq
		starts[i] = store.Start{Session: r.Session, Row: &r.row, Event: event}
	}
	if err := log.Begin(m.ctx, starts...); err != nil {
		return err
	}
	for i, r := range runs {
		if r.watch != nil {
			r.watch(starts[i].Event)
		}
	}
	return nil
}

const listenInterval = 100 * time.Millisecond

// listen hands this process's delegations the answers and aborts that other processes leave, while there are any.
func (m *Manager) listen() {
	for {
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(listenInterval):
		}
		m.mu.Lock()
		m.listening = len(m.live) > 0
		listening := m.listening
		log := m.disk
		self := m.owner
		m.mu.Unlock()
		if !listening {
			return
		}
		if log != nil {
			messages, _ := log.Urgent(m.ctx, self.ID) // the next look tries again
			for _, message := range messages {
				m.deliver(message)
			}
		}
	}
}

// deliver hands an abort or an answer to a delegation of this process. A delegate fetches its steers itself.
func (m *Manager) deliver(message store.Message) {
	r := m.liveRun(message.Delegation)
	if r == nil {
		return
	}
	switch message.Kind {
	case store.Abort:
		r.Abort()
	case store.Answer:
		select {
		case r.answers <- message:
		default: // it stays in the inbox
		}
	}
}

// Check returns the error with which Start would refuse the request, or else what its first delegate would be.
func (m *Manager) Check(ctx context.Context, request Request) (delegate.Plan, error) {
	p, err := m.plan(ctx, request)
	if err != nil {
		return delegate.Plan{}, err
	}
	decided := p.first.decided
	decided.Backend = p.first.backend
	return decided, nil
}
