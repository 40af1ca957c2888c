package session

import (
	"context"
	"errors"
	"fmt"
	"time"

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
	runs, named := make([]*Run, len(requests)), map[string]bool{}
	for i, request := range requests {
		p, err := m.plan(ctx, request)
		if id := request.SessionID; err == nil && id != "" && named[id] {
			err = fmt.Errorf("the id %q is given twice", id)
		}
		if err != nil {
			return nil, &RequestError{i, err}
		}
		named[request.SessionID], runs[i] = true, m.newRun(p)
	}
	if err := errors.Join(context.Cause(m.ctx), m.begin(runs)); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range runs {
		r.First, m.live[r.row.ID] = r.row, r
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
	<-runs[0].done
	return runs[0].outcome, nil
}

func (m *Manager) newRun(p *plan) *Run {
	r := &Run{manager: m, plan: p, done: make(chan struct{}), answers: make(chan store.Message, 1)}
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	r.recorder = recorder{manager: m, watch: p.Watch, started: time.Now(), oneShot: p.OneShot, loan: p.Supplied, row: store.Delegation{
		Tool: p.Tool, Backend: p.backend.Name, Model: p.backend.Model, Task: p.Prompt, Status: store.Queued,
		Host: m.host.Ancestors().Caller(), Role: p.Role, Metadata: p.Metadata,
	}}
	r.row.StartedAt, r.Session = store.Timestamp(r.started), p.session
	return r
}

// begin writes the rows before any work, so that a crash leaves a trace. If the database fails, they go to memory.
func (m *Manager) begin(runs []*Run) error {
	write := func(log *store.Store, owner string) error {
		starts := make([]store.Start, len(runs))
		for i, r := range runs {
			r.log, r.row.Owner, r.seq = log, owner, 1
			starts[i] = store.Start{Session: r.Session, Row: &r.row, Event: newEvent(store.RunStarted, store.Data{Prompt: r.row.Task})}
		}
		err := log.Begin(m.ctx, starts...)
		for i, r := range runs {
			if starts[i].Event.Seq = 1; err == nil && r.watch != nil {
				r.watch(starts[i].Event)
			}
		}
		return err
	}
	// A follow-up stays with its conversation.
	home := runs[0].plan.log
	log, self, err := m.open(m.ctx)
	if err == nil && (home == nil || home == log) {
		if err = write(log, self.ID); err == nil || home != nil || errors.Is(err, store.ErrRunning) {
			return err
		}
	}
	memory, memoryErr := m.inMemory(true)
	if memoryErr != nil {
		return errors.Join(err, memoryErr)
	}
	if memoryErr = write(memory, "this process"); memoryErr != nil || err == nil {
		return memoryErr
	}
	for _, r := range runs {
		r.notice(fmt.Sprintf("This delegation could not be logged, so it cannot be resumed after a restart: %v", err))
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
		log, self, listening := m.disk, m.owner, m.listening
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

func (m *Manager) deliver(message store.Message) {
	m.mu.Lock()
	r := m.live[message.Delegation]
	m.mu.Unlock()
	switch {
	case r == nil:
	case message.Kind == store.Abort:
		r.Abort()
	case message.Kind == store.Answer:
		select {
		case r.answers <- message:
		default: // it stays in the inbox
		}
	}
}

// Check returns the error with which Start would refuse the request, or else the backend and the model that it would use.
func (m *Manager) Check(ctx context.Context, request Request) (backend, model string, _ error) {
	p, err := m.plan(ctx, request)
	if err != nil {
		return "", "", err
	}
	return p.backend.Name, p.backend.Model, nil
}
