package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/session/history"
	"github.com/paddock/paddock/internal/spec"
	"github.com/paddock/paddock/internal/store"
)

// abortWait is how long a caller waits for the process that runs a delegation to act on an abort or an answer.
const abortWait = 10 * time.Second

func (m *Manager) send(ctx context.Context, v history.View, message store.Message) (waiting int, err error) {
	if len(message.Text) > spec.MaxPrompt {
		return 0, errors.New("the message is over the limit of 2 MiB; shorten it")
	}
	waiting, err = v.Store().Send(ctx, message)
	if err != nil {
		return 0, err
	}
	m.deliver(message)
	return waiting, nil
}

// Steer gives a running delegate a message before its next turn, and returns how many wait.
func (m *Manager) Steer(ctx context.Context, v history.View, message string) (int, error) {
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
func (m *Manager) Abort(ctx context.Context, v history.View, id int64) (row store.Delegation, aborted bool, err error) {
	message := store.Message{Delegation: id, Kind: store.Abort}
	m.deliver(message) // even if the database is stuck
	_, err = v.Store().Send(ctx, message)
	if err != nil && !errors.Is(err, store.ErrNotListening) {
		return row, false, err
	}
	row, timedOut, err := m.History.AwaitRow(ctx, id, abortWait, func(row store.Delegation) bool { return row.Owner == "" })
	wasRunning := v.Last().ID == id && v.Last().Owner != ""
	return row, wasRunning && (timedOut || row.Status == store.Cancelled), err
}
