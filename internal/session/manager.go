// Package session is the one core that runs delegations. The MCP toolsets and the command line are views of it.
//
// The database is the only record, also of what a caller says to a running delegation.
// So any process can watch, steer or end any session, and nothing that it accepted is lost with a process.
package session

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/store"
)

// Manager runs this process's delegations, and reads those of any process.
// It touches neither the engine nor the disk until it must.
type Manager struct {
	host *host.Host
	// ctx ends when the manager closes.
	ctx   context.Context
	close context.CancelCauseFunc
	slots slots
	// work counts the goroutines that Close waits for.
	work sync.WaitGroup
	// statusChanged and logged spare those who wait on this process's delegations a delay.
	statusChanged, logged signal
	// credentials holds the remote.Target of each session with a remote agent, by its State. They are never stored.
	credentials sync.Map
	pruning     sync.Mutex

	mu    sync.Mutex
	owner *process.Owner
	// memory holds the delegations that disk could not take. Each is nil until it is needed.
	disk, memory *store.Store
	// cramped stands in for disk in reading and forgetting, while the disk is too full to open that.
	cramped   *store.Store
	live      map[int64]*Run
	listening bool
}

var errShutdown = errors.New("interrupted: the Paddock process that ran it ended; a follow-up continues it")

// NewManager returns a manager. The caller must call Close.
func NewManager(h *host.Host) *Manager {
	m := &Manager{host: h, live: map[int64]*Run{}}
	m.ctx, m.close = context.WithCancelCause(context.Background())
	return m
}

// Host returns what the manager's sessions share with the rest of the process.
func (m *Manager) Host() *host.Host { return m.host }

// Close interrupts the running delegations, and waits until they are recorded and their containers are gone.
func (m *Manager) Close() (err error) {
	m.close(errShutdown)
	m.work.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, log := range []*store.Store{m.disk, m.cramped, m.memory} {
		if log != nil {
			err = errors.Join(err, log.Close())
		}
	}
	return err
}

// open returns the database. After a failure the next call tries again.
func (m *Manager) open(ctx context.Context) (*store.Store, *process.Owner, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.disk != nil {
		return m.disk, m.owner, nil
	}
	dir, err := m.host.Env.StateDir()
	if err != nil {
		return nil, nil, err
	}
	if m.owner, err = m.host.Owner(); err != nil {
		return nil, nil, err
	}
	m.disk, err = store.Open(ctx, dir)
	return m.disk, m.owner, err
}

// openCramped returns the failure of the usual way if this fails too.
func (m *Manager) openCramped(ctx context.Context, failure error) (*store.Store, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cramped != nil {
		return m.cramped, nil
	}
	dir, err := m.host.Env.StateDir()
	if err == nil {
		m.cramped, err = store.OpenOnFullDisk(ctx, dir)
	}
	if err != nil {
		return nil, failure
	}
	return m.cramped, nil
}

// inMemory returns the store of the delegations that could not be logged, or nil if there is none and create is false.
func (m *Manager) inMemory(create bool) (_ *store.Store, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.memory == nil && create {
		m.memory, err = store.OpenMemory(m.ctx)
	}
	return m.memory, err
}

// Log returns the database for reading, with the delegations of dead processes marked as interrupted.
func (m *Manager) Log(ctx context.Context) (*store.Store, error) {
	log, self, err := m.open(ctx)
	if err != nil && self != nil && m.host.Env.StateFull() {
		log, err = m.openCramped(ctx, err)
	}
	if err != nil {
		return nil, err
	}
	owners, err := log.Owners(ctx)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", store.FileName, err)
	}
	for _, id := range owners {
		if self.Alive(id) {
			continue
		}
		rows, _ := log.Unfinished(ctx) // a log that cannot be mended can still be read
		for _, row := range rows {
			if row.Owner == id {
				event := newEvent(store.RunFailed, store.Data{Message: errShutdown.Error(), Reason: string(Interrupted)})
				row.Status, row.Owner, row.Error, row.Question, row.EndedAt = store.Failed, "", event.Data.Message, nil, &event.Time
				_ = log.Append(ctx, row.ID, store.Entry{Event: event, Row: &row})
			}
		}
	}
	return log, nil
}

// find looks something up in memory, and then on disk.
func find[T any](ctx context.Context, m *Manager, look func(*store.Store) (T, error)) (found T, log *store.Store, err error) {
	if log, _ = m.inMemory(false); log != nil {
		if found, err = look(log); !errors.Is(err, store.ErrNotFound) {
			return found, log, err
		}
	}
	if log, err = m.Log(ctx); err == nil {
		found, err = look(log)
	}
	return found, log, err
}

// A signal wakes all who wait on it.
type signal struct {
	mu      sync.Mutex
	channel chan struct{}
}

func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}
