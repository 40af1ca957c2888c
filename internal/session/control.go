package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/config"
	"github.com/paddock/paddock/internal/delegate"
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
	if waiting, err = v.log.Send(ctx, message); err == nil {
		m.deliver(message)
	}
	return waiting, err
}

// Steer gives a running delegate a message before its next turn, and returns how many wait.
func (m *Manager) Steer(ctx context.Context, v View, message string) (int, error) {
	if strings.TrimSpace(message) == "" {
		return 0, errors.New("the message is empty")
	}
	waiting, err := m.send(ctx, v, store.Message{Delegation: v.Last().ID, Kind: store.Steer, Text: message})
	if errors.Is(err, store.ErrNotListening) {
		err = fmt.Errorf("session %s is not running, or has given its answer; send a follow-up instead", v.ID)
	}
	return waiting, err
}

// Answer answers the question that a session has open.
func (m *Manager) Answer(ctx context.Context, v View, question, value string) error {
	return m.AnswerWith(ctx, v, question, value, delegate.Reply{})
}

func (m *Manager) answer(ctx context.Context, v View, question, value string) error {
	_, err := m.send(ctx, v, store.Message{Delegation: v.Last().ID, Kind: store.Answer, Question: question, Text: value})
	if errors.Is(err, store.ErrNotListening) {
		return fmt.Errorf("session %s has no open question %.40q: it was answered, or its time ran out; see the session's status", v.ID, question)
	} else if err != nil {
		return err
	}
	// The caller's next wait must not wake on this very question.
	_, err = await(ctx, &m.statusChanged, abortWait, func() (bool, error) {
		_, row, err := m.ViewRun(ctx, v.Last().ID)
		return row.Question == nil || row.Question.ID != question, err
	})
	return err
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
	ctx, before := context.WithoutCancel(m.ctx), store.Timestamp(time.Now().Add(-minAge))
	old, _ := log.Surplus(ctx, settings.History, before)
	many, _ := log.Surplus(ctx, settings.History+maxRecent, store.Timestamp(time.Now()))
	for _, session := range append(old, many...) {
		_, _ = m.forget(ctx, log, session, false)
	}
	_ = log.ForgetCompletions(ctx, before)
	if settings.LogRows > 0 {
		_ = log.Trim(ctx, settings.LogRows)
	}
}
