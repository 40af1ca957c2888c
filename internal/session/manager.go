// Package session is a delegation's life: it is planned, started, steered and finished here.
// The MCP toolsets and the command line are views of it. Package tries does the work, and package history keeps the log.
package session

import (
	"context"
	"sync"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/kinds"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/land"
	"github.com/paddock/paddock/internal/session/history"
)

// Manager runs this process's delegations. It touches neither the engine nor the disk until it must.
type Manager struct {
	// History and Changes have the delegations of every process.
	History *history.History
	Changes land.Sessions
	Kinds   kinds.Set

	host *host.Host
	// ctx ends when the manager closes.
	ctx   context.Context
	close context.CancelCauseFunc
	slots slots
	// work counts the goroutines that Close waits for.
	work sync.WaitGroup
	// pruning is held by the one delegation that prunes.
	pruning sync.Mutex

	mu sync.Mutex
	// live holds the delegations that run here, and listening is set while their inbox is watched.
	live      map[int64]*Run
	listening bool
}

// NewManager returns a manager. The caller must call Close.
func NewManager(h *host.Host) *Manager {
	m := &Manager{host: h, Kinds: kinds.New(h), History: history.New(h), live: map[int64]*Run{}}
	m.Changes = land.Sessions{Host: h, History: m.History, Allowed: m.allowedHosts}
	m.ctx, m.close = context.WithCancelCause(context.Background())
	return m
}

// Host returns what the manager's sessions share with the rest of the process.
func (m *Manager) Host() *host.Host { return m.host }

// Close interrupts the running delegations, and waits until they are recorded and their containers are gone.
func (m *Manager) Close() error {
	m.close(delegate.ErrInterrupted)
	m.work.Wait()
	return m.History.Close()
}

// Go runs work that outlives its caller. Its context ends when the manager closes, which then waits for it.
func (m *Manager) Go(work func(context.Context)) { m.work.Go(func() { work(m.ctx) }) }

// liveRun returns a delegation that runs in this process, or nil.
func (m *Manager) liveRun(id int64) *Run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.live[id]
}
