package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/store"
)

const (
	abortWait = 10 * time.Second
	// minAge keeps a large fan-out's first results until its caller has read them, up to maxRecent more than the history.
	minAge    = time.Hour
	maxRecent = 500
)

func (m *Manager) send(ctx context.Context, v View, message store.Message) (waiting int, err error) {
	if len(message.Text) > MaxPrompt {
		return 0, errors.New("the message is over the limit of 2 MiB; shorten it")
	}
	waiting, err = v.log.Send(ctx, message)
	if err != nil {
		return 0, err
	}
	m.deliver(message)
	return waiting, nil
}

// Steer gives a running delegate a message before its next turn, and returns how many wait.
func (m *Manager) Steer(ctx context.Context, v View, message string) (int, error) {
	if strings.TrimSpace(message) == "" {
		return 0, errors.New("the message is empty")
	}
	waiting, err := m.send(ctx, v, store.Message{Delegation: v.Last().ID, Kind: store.Steer, Text: message})
	if errors.Is(err, store.ErrNotListening) {
		return 0, fmt.Errorf("session %s is not running, or has given its answer; send a follow-up instead", v.ID)
	}
	return waiting, err
}

// Abort ends one of a session's delegations, whichever process runs it, and returns its row then.
// It reports false if that had ended already.
func (m *Manager) Abort(ctx context.Context, v View, id int64) (row store.Delegation, aborted bool, err error) {
	message := store.Message{Delegation: id, Kind: store.Abort}
	m.deliver(message) // even if the database is stuck
	_, err = v.log.Send(ctx, message)
	if err != nil && !errors.Is(err, store.ErrNotListening) {
		return row, false, err
	}
	timedOut, err := await(ctx, &m.statusChanged, abortWait, func() (_ bool, err error) {
		_, row, err = m.ViewRun(ctx, id)
		return row.Owner == "", err
	})
	wasRunning := v.Last().ID == id && v.Last().Owner != ""
	return row, wasRunning && (timedOut || row.Status == store.Cancelled), err
}

// prune forgets the oldest finished sessions, but never one with unapplied changes.
func (m *Manager) prune(log *store.Store, settings config.Sessions) {
	if !m.pruning.TryLock() {
		return
	}
	defer m.pruning.Unlock()
	// What fails here is tried again after the next delegation.
	ctx := context.WithoutCancel(m.ctx)
	now := time.Now()
	before := store.Timestamp(now.Add(-minAge))
	old, errOld := log.Surplus(ctx, settings.History, before)
	many, errMany := log.Surplus(ctx, settings.History+maxRecent, store.Timestamp(now))
	m.host.LogCleanUp("find old sessions", errors.Join(errOld, errMany))
	for _, session := range append(old, many...) {
		_, err := m.forget(ctx, log, session, false)
		stillNeeded := errors.Is(err, ErrUnapplied) || errors.Is(err, store.ErrRunning)
		if !stillNeeded {
			m.host.LogCleanUp("forget session "+session.ID, err)
		}
	}
	m.host.LogCleanUp("forget old completions", log.ForgetCompletions(ctx, before))
	if settings.LogRows > 0 {
		m.host.LogCleanUp("trim the log", log.Trim(ctx, settings.LogRows))
	}
}
