// Package session is the one core that runs delegations. The MCP toolsets and the command line are views of it.
package session

import (
	"context"
	"fmt"
	"sync"

	"github.com/paddock/paddock/internal/dirs"
	"github.com/paddock/paddock/internal/owner"
	"github.com/paddock/paddock/internal/store"
)

// Manager runs this process's delegations, and reads those of any process. The zero value is ready,
// and touches neither the engine nor the disk until it must.
type Manager struct {
	slots slots
	// work counts the goroutines that Close waits for.
	work sync.WaitGroup

	mu    sync.Mutex
	store *store.Store
	owner *owner.Owner
}

// Close waits for running delegations, whose contexts the caller ends, and for their containers to go.
func (m *Manager) Close() error {
	m.work.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.store == nil {
		return nil
	}
	return m.store.Close()
}

// open returns the database. After a failure the next call tries again.
func (m *Manager) open(ctx context.Context) (*store.Store, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.store != nil {
		return m.store, nil
	}
	dir, err := dirs.State()
	if err != nil {
		return nil, err
	}
	if m.owner, err = owner.Self(); err != nil {
		return nil, err
	}
	m.store, err = store.Open(ctx, dir)
	return m.store, err
}

// Log returns the database for reading, with the delegations of dead processes marked as interrupted.
func (m *Manager) Log(ctx context.Context) (*store.Store, error) {
	log, err := m.open(ctx)
	if err != nil {
		return nil, err
	}
	unfinished, err := log.Unfinished(ctx)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", store.FileName, err)
	}
	for _, row := range unfinished {
		if !m.owner.Alive(row.Owner) {
			row.Status, row.Owner, row.Error = store.Failed, "", "interrupted: the Paddock process that ran it ended"
			event := newEvent(store.RunFailed, store.Data{Message: row.Error, Reason: string(Interrupted)})
			_ = log.Append(ctx, row.ID, event, &row) // a log that cannot be written can still be read
		}
	}
	return log, nil
}
