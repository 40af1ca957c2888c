package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/paddock/paddock/internal/jsonx"
)

// Session is one delegate and its conversation. It outlives its containers and its process.
type Session struct {
	Key       int64
	ID        string
	CreatedAt string
	Settings
}

// Settings is what stays the same for all of a session's delegations. Its JSON is part of the stored format.
type Settings struct {
	Dir     string `json:"dir"`
	Mode    string `json:"mode"`
	Agent   string `json:"agent"`
	Backend string `json:"backend"`
	Model   string `json:"model"`
	// Layer names the directory of its staged changes.
	Layer string `json:"layer,omitempty"`
}

const selectSessions = "SELECT key, id, created_at, settings FROM sessions "

func scanSession(rows *sql.Rows, s *Session) error {
	var settings []byte
	if err := rows.Scan(&s.Key, &s.ID, &s.CreatedAt, &settings); err != nil {
		return err
	}
	return json.Unmarshal(settings, &s.Settings)
}

func insertSession(ctx context.Context, tx *sql.Tx, s *Session) error {
	return tx.QueryRowContext(ctx, "INSERT INTO sessions (id, settings, created_at) VALUES (?, ?, ?) RETURNING key",
		s.ID, string(jsonx.Raw(s.Settings)), s.CreatedAt).Scan(&s.Key)
}

// Session returns the session with the given id.
func (s *Store) Session(ctx context.Context, id string) (Session, error) {
	rows, err := s.db.QueryContext(ctx, selectSessions+"WHERE id = ?", id)
	return first(collect(rows, err, scanSession))
}

// SessionsStarting returns up to two sessions whose ids start with prefix: enough to tell if it is unique.
func (s *Store) SessionsStarting(ctx context.Context, prefix string) ([]Session, error) {
	rows, err := s.db.QueryContext(ctx, selectSessions+"WHERE id >= ?1 AND id < ?1 || char(127) ORDER BY id LIMIT 2", prefix)
	return collect(rows, err, scanSession)
}

// Delegations returns a session's delegations, oldest first.
func (s *Store) Delegations(ctx context.Context, sessionKey int64) ([]Delegation, error) {
	rows, err := s.db.QueryContext(ctx, selectDelegations+"WHERE session_key = ? ORDER BY id", sessionKey)
	return collect(rows, err, scanDelegation)
}

// StagedSessions returns the sessions that have a layer.
func (s *Store) StagedSessions(ctx context.Context) ([]Session, error) {
	rows, err := s.db.QueryContext(ctx, selectSessions+"WHERE settings ->> 'layer' IS NOT NULL")
	return collect(rows, err, scanSession)
}

// ErrRunning refuses what cannot be done to a session while a delegation of it runs.
var ErrRunning = errors.New("the session is running; wait for it, or abort it")

func checkIdle(ctx context.Context, tx *sql.Tx, key int64) error {
	var running bool
	err := tx.QueryRowContext(ctx, "SELECT count(*) > 0 FROM delegations WHERE session_key = ? AND owner IS NOT NULL", key).Scan(&running)
	if running {
		return ErrRunning
	}
	return err
}

// Forget removes a session and its events. The rows of its delegations stay.
func (s *Store) Forget(ctx context.Context, key int64) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if err := checkIdle(ctx, tx, key); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `DELETE FROM events WHERE delegation_id IN (SELECT id FROM delegations WHERE session_key = ?1);
			UPDATE delegations SET session_key = NULL, session_id = NULL WHERE session_key = ?1;
			DELETE FROM sessions WHERE key = ?1`, key)
		return err
	})
}
