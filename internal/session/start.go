package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
)

// Request asks for a delegation.
type Request struct {
	spec.Spec
	// Piped, if set, is one more attachment.
	Piped io.Reader
	// Watch, if set, is told each event as it is logged.
	Watch func(store.Event)
	// Progress, if set, is told what the delegation waits for.
	Progress func(line string)
}

// RequestError refuses one of several requests.
type RequestError struct {
	Index int
	Err   error
}

func (e *RequestError) Error() string { return e.Err.Error() }
func (e *RequestError) Unwrap() error { return e.Err }

// Start checks and logs the requests, all or none, and returns while they wait for their turn.
// They outlive ctx. An error about one of them is a *RequestError.
func (m *Manager) Start(ctx context.Context, requests ...Request) (_ []*Run, err error) {
	var plans []*plan
	defer func() {
		for _, p := range plans {
			if err != nil {
				p.attached.Discard()
			}
		}
	}()
	named := map[string]bool{}
	for i, request := range requests {
		p, err := m.plan(ctx, request, nil)
		if err != nil {
			return nil, &RequestError{Index: i, Err: err}
		}
		plans = append(plans, p)
		id := request.SessionID
		if id != "" && named[id] {
			return nil, &RequestError{Index: i, Err: fmt.Errorf("the id %q is given twice", id)}
		}
		named[id] = true
	}
	return m.start(plans...)
}

func (m *Manager) start(plans ...*plan) (runs []*Run, _ error) {
	var recorders []*history.Recorder
	for _, p := range plans {
		r := newRun(p)
		runs = append(runs, r)
		recorders = append(recorders, r.log)
	}
	if err := errors.Join(context.Cause(m.ctx), m.History.Begin(m.ctx, recorders)); err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range runs {
		r.First = r.log.Row
		m.live[r.First.ID] = r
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
func (m *Manager) Run(ctx context.Context, request Request) (history.Outcome, error) {
	runs, err := m.Start(ctx, request)
	if err != nil {
		return history.Outcome{}, err
	}
	return runs[0].await(ctx), nil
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
		m.mu.Unlock()
		if !listening {
			return
		}
		messages, _ := m.History.Urgent(m.ctx) // the next look tries again
		for _, message := range messages {
			m.deliver(message)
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
