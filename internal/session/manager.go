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

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/delegate/kinds"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/store"
)

// Manager runs this process's delegations, and reads those of any process.
// It touches neither the engine nor the disk until it must.
type Manager struct {
	host  *host.Host
	kinds kinds.Set
	// ctx ends when the manager closes.
	ctx   context.Context
	close context.CancelCauseFunc
	slots slots
	// work counts the goroutines that Close waits for.
	work sync.WaitGroup
	// statusChanged and logged spare those who wait on this process's delegations a delay.
	statusChanged, logged signal
	// pruning is held by the one delegation that prunes.
	pruning sync.Mutex

	mu    sync.Mutex
	owner *process.Owner
	// memory holds the delegations that disk could not take. Each is nil until it is needed.
	disk, memory *store.Store
	// cramped stands in for disk in reading and forgetting, while the disk is too full to open that.
	cramped *store.Store
	// live holds the delegations that run here, and listening is set while their inbox is watched.
	live      map[int64]*Run
	listening bool
}

// NewManager returns a manager. The caller must call Close.
func NewManager(h *host.Host) *Manager {
	m := &Manager{host: h, kinds: kinds.New(h), live: map[int64]*Run{}}
	m.ctx, m.close = context.WithCancelCause(context.Background())
	return m
}

// Host returns what the manager's sessions share with the rest of the process.
func (m *Manager) Host() *host.Host { return m.host }

// Close interrupts the running delegations, and waits until they are recorded and their containers are gone.
func (m *Manager) Close() (err error) {
	m.close(delegate.ErrInterrupted)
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
	m.owner, err = m.host.Owner()
	if err != nil {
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
	if err != nil {
		return nil, failure
	}
	m.cramped, err = store.OpenOnFullDisk(ctx, dir)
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
		if !self.Alive(id) {
			// A log that cannot be mended can still be read.
			m.host.LogCleanUp("end the delegations of a dead process", markInterrupted(ctx, log, id))
		}
	}
	return log, nil
}

// markInterrupted ends the delegations of a process that has died.
func markInterrupted(ctx context.Context, log *store.Store, owner string) error {
	rows, err := log.Unfinished(ctx)
	for _, row := range rows {
		if row.Owner != owner {
			continue
		}
		row.Status = store.Failed
		row.Error = delegate.ErrInterrupted.Error()
		row.Owner = ""
		row.Question = nil
		event := newEvent(store.RunFailed, store.Data{Message: row.Error, Reason: string(Interrupted)})
		row.EndedAt = &event.Time
		err = errors.Join(err, log.Append(ctx, row.ID, store.Entry{Event: event, Row: &row}))
	}
	return err
}

// liveRun returns a delegation that runs in this process, or nil.
func (m *Manager) liveRun(id int64) *Run {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.live[id]
}

// find looks something up in memory, and then on disk.
func find[T any](ctx context.Context, m *Manager, look func(*store.Store) (T, error)) (found T, _ *store.Store, err error) {
	if memory, _ := m.inMemory(false); memory != nil {
		found, err = look(memory)
		if !errors.Is(err, store.ErrNotFound) {
			return found, memory, err
		}
	}
	disk, err := m.Log(ctx)
	if err != nil {
		return found, nil, err
	}
	found, err = look(disk)
	return found, disk, err
}
