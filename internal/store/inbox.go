package store

import (
	"context"
	"database/sql"
	"errors"
)

// MessageKind says what a message asks of the process that runs a delegation.
type MessageKind string

// The kinds of message.
const (
	Steer  MessageKind = "steer"
	Answer MessageKind = "answer"
	Abort  MessageKind = "abort"
)

// Message is a caller's word to a running delegation, from any process. It stays until the event that
// delivers it is logged. A steer that its delegation never took goes to the session's next one.
type Message struct {
	ID         int64
	Delegation int64
	Kind       MessageKind
	// Question is the id of the one that an answer is for.
	Question string
	Text     string
}

// ErrNotListening refuses a message that would have no effect.
var ErrNotListening = errors.New("not listening")

// Send leaves a message, and returns how many of its kind now wait.
func (s *Store) Send(ctx context.Context, m Message) (waiting int, err error) {
	const insert = `INSERT INTO inbox (session_key, delegation_id, kind, question, text)
		SELECT session_key, id, ?2, ?3, ?4 FROM delegations WHERE id = ?1 AND owner IS NOT NULL AND CASE ?2
			WHEN 'steer' THEN NOT sealed
			WHEN 'answer' THEN question ->> 'id' = ?3
				AND NOT EXISTS (SELECT 1 FROM inbox WHERE delegation_id = ?1 AND question = ?3)
			ELSE 1 END`
	const count = "SELECT count(*) FROM inbox WHERE delegation_id = ? AND kind = ?"
	err = s.transact(ctx, func(tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, insert, m.Delegation, m.Kind, m.Question, m.Text)
		if err != nil {
			return err
		}
		if added, err := result.RowsAffected(); err != nil || added == 0 {
			return errors.Join(ErrNotListening, err)
		}
		return tx.QueryRowContext(ctx, count, m.Delegation, m.Kind).Scan(&waiting)
	})
	return waiting, err
}

const selectMessages = "SELECT inbox.id, delegation_id, kind, inbox.question, text FROM inbox "

func scanMessage(rows *sql.Rows, m *Message) error {
	return rows.Scan(&m.ID, &m.Delegation, &m.Kind, &m.Question, &m.Text)
}

// Urgent returns the answers and aborts for a process's delegations.
func (s *Store) Urgent(ctx context.Context, owner string) ([]Message, error) {
	const urgent = "JOIN delegations d ON d.id = delegation_id WHERE kind != 'steer' AND d.owner = ?"
	return query(ctx, s.db, scanMessage, selectMessages+urgent, owner)
}

// Steers returns a session's waiting steers after the given one. With seal, if there are none,
// the delegation takes no more: none can slip in between its answer and its end.
func (s *Store) Steers(ctx context.Context, row Delegation, after int64, seal bool) ([]Message, error) {
	const waiting = "WHERE session_key = ?1 AND kind = 'steer' AND inbox.id > ?2"
	if seal {
		const update = "UPDATE delegations SET sealed = 1 WHERE id = ?3 AND NOT EXISTS (SELECT 1 FROM inbox " + waiting + ")"
		if _, err := s.db.ExecContext(ctx, update, row.SessionKey, after, row.ID); err != nil {
			return nil, err
		}
	}
	return query(ctx, s.db, scanMessage, selectMessages+waiting+" ORDER BY inbox.id", row.SessionKey, after)
}
