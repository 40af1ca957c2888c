// Package history is the log of all delegations, and all that is read from it.
//
// The database is the only record, also of what a caller says to a running delegation.
// So any process can watch, steer or end any session, and nothing that it accepted is lost with a process.
package history

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock/paddock/internal/delegate"
	"github.com/paddock/paddock/internal/host"
	"github.com/paddock/paddock/internal/host/process"
	"github.com/paddock/paddock/internal/session/ending"
	"github.com/paddock/paddock/internal/store"
)

// History is the log as one process has it. It touches the disk only when it must.
type History struct {
	host *host.Host
	// statusChanged and logged spare those who wait on this process's delegations a delay.
	statusChanged, logged signal

	mu    sync.Mutex
	owner *process.Owner
	// memory holds the delegations that disk could not take. Each is nil until it is needed.
	disk, memory *store.Store
	// onFullDisk stands in for disk in reading and forgetting, while the disk is too full to open that.
	onFullDisk *store.Store
}

// New returns the log in the host's state directory. The caller must call Close.
func New(h *host.Host) *History { return &History{host: h} }

// Close closes the database.
func (h *History) Close() (err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, log := range []*store.Store{h.disk, h.onFullDisk, h.memory} {
		if log != nil {
			err = errors.Join(err, log.Close())
		}
	}
	return err
}

// Urgent returns the answers and aborts that other processes have left for the delegations of this one.
func (h *History) Urgent(ctx context.Context) ([]store.Message, error) {
	h.mu.Lock()
	log := h.disk
	self := h.owner
	h.mu.Unlock()
	if log == nil {
		return nil, nil
	}
	return log.Urgent(ctx, self.ID)
}

// open returns the database. After a failure the next call tries again.
func (h *History) open(ctx context.Context) (*store.Store, *process.Owner, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.disk != nil {
		return h.disk, h.owner, nil
	}
	dir, err := h.host.Env.StateDir()
	if err != nil {
		return nil, nil, err
	}
	h.owner, err = h.host.Owner()
	if err != nil {
		return nil, nil, err
	}
	h.disk, err = store.Open(ctx, dir)
	return h.disk, h.owner, err
}

// openOnFullDisk returns the failure of the usual way if this fails too.
func (h *History) openOnFullDisk(ctx context.Context, failure error) (*store.Store, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.onFullDisk != nil {
		return h.onFullDisk, nil
	}
	dir, err := h.host.Env.StateDir()
	if err != nil {
		return nil, failure
	}
	h.onFullDisk, err = store.OpenOnFullDisk(ctx, dir)
	if err != nil {
		return nil, failure
	}
	return h.onFullDisk, nil
}

// inMemory returns the store of the delegations that could not be logged, or nil if there is none and create is false.
func (h *History) inMemory(create bool) (_ *store.Store, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.memory == nil && create {
		h.memory, err = store.OpenMemory(context.Background())
	}
	return h.memory, err
}

// Store returns the database for reading, with the delegations of dead processes marked as interrupted.
func (h *History) Store(ctx context.Context) (*store.Store, error) {
	log, self, err := h.open(ctx)
	if err != nil && self != nil && h.host.Env.StateFull() {
		log, err = h.openOnFullDisk(ctx, err)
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
			h.host.LogCleanUp("end the delegations of a dead process", markInterrupted(ctx, log, id))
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
		event := newEvent(store.RunFailed, store.Data{Message: row.Error, Reason: string(ending.Interrupted)})
		row.EndedAt = &event.Time
		err = errors.Join(err, log.Append(ctx, row.ID, store.Entry{Event: event, Row: &row}))
	}
	return err
}

// find looks something up in memory, and then on disk.
func find[T any](ctx context.Context, h *History, look func(*store.Store) (T, error)) (found T, _ *store.Store, err error) {
	if memory, _ := h.inMemory(false); memory != nil {
		found, err = look(memory)
		if !errors.Is(err, store.ErrNotFound) {
			return found, memory, err
		}
	}
	disk, err := h.Store(ctx)
	if err != nil {
		return found, nil, err
	}
	found, err = look(disk)
	return found, disk, err
}
