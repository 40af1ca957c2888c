package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/text/jsonx"
)

// Session is one delegate and its conversation. It outlives its containers and its process.
type Session struct {
	Key       int64
	ID        string
	CreatedAt string
	Settings
}

// Settings is what a follow-up inherits. Its JSON is part of the stored format.
type Settings struct {
	Label   string `json:"label,omitempty"`
	Dir     string `json:"dir"`
	Mode    string `json:"mode"`
	Agent   string `json:"agent"`
	Backend string `json:"backend"`
	Model   string `json:"model"`
	// Layer names the directory of its staged changes.
	Layer string `json:"layer,omitempty"`
	// State names what an agent that is not built in keeps outside the log.
	State        string `json:"state,omitempty"`
	AgentURL     string `json:"agent_url,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	Verify       string `json:"verify,omitempty"`
	// Repairs and Escalate are what the caller chose, or nil.
	Repairs  *int     `json:"repairs,omitempty"`
	Escalate []string `json:"escalate,omitzero"`
	// Tools is what the caller chose, or nil. ActiveTools is what the delegate last had.
	Tools       []string `json:"tools"`
	ActiveTools []string `json:"active_tools"`
	Extensions  bool     `json:"extensions,omitempty"`
}

// An archived session has "#" and its key added to its id, which frees that. No caller's id can hold a "#".
const selectSessions = "SELECT key, id, created_at, settings FROM sessions "

func scanSession(rows *sql.Rows, s *Session) error {
	var settings []byte
	if err := rows.Scan(&s.Key, &s.ID, &s.CreatedAt, &settings); err != nil {
		return err
	}
	return json.Unmarshal(settings, &s.Settings)
}

// claimSession makes a session, or takes up one that has a key, for the delegation that is about to be added.
// It returns the session's key.
func claimSession(ctx context.Context, tx *sql.Tx, s Session) (key int64, err error) {
	settings := string(jsonx.Raw(s.Settings))
	if s.Key == 0 {
		if err := archive(ctx, tx, s.ID); err != nil {
			return 0, err
		}
		const insert = "INSERT INTO sessions (id, settings, created_at) VALUES (?, ?, ?) RETURNING key"
		err = tx.QueryRowContext(ctx, insert, s.ID, settings, s.CreatedAt).Scan(&key)
		return key, err
	}
	if err := checkIdle(ctx, tx, s.Key); err != nil {
		return 0, err
	}
	const update = "UPDATE sessions SET settings = ? WHERE key = ? AND id = ? RETURNING key"
	err = tx.QueryRowContext(ctx, update, settings, s.Key, s.ID).Scan(&key)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, fmt.Errorf("session %s: %w", s.ID, ErrNotFound)
	}
	return key, err
}

// archive frees an id that a finished session may have.
func archive(ctx context.Context, tx *sql.Tx, id string) error {
	var key int64
	err := tx.QueryRowContext(ctx, "UPDATE sessions SET id = id || '#' || key WHERE id = ? RETURNING key", id).Scan(&key)
	if errors.Is(err, sql.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	return checkIdle(ctx, tx, key)
}

func (s *Store) sessions(ctx context.Context, condition string, args ...any) ([]Session, error) {
	rows, err := s.db.QueryContext(ctx, selectSessions+condition, args...)
	return collect(rows, err, scanSession)
}

// Session returns the session with the given id.
func (s *Store) Session(ctx context.Context, id string) (Session, error) {
	return first(s.sessions(ctx, "WHERE id = ?", id))
}

// SessionOf returns a delegation's session, archived or not.
func (s *Store) SessionOf(ctx context.Context, row Delegation) (Session, error) {
	return first(s.sessions(ctx, "WHERE key = ?", row.SessionKey))
}

// SessionsStarting returns up to two sessions whose ids start with prefix: enough to tell if it is unique.
func (s *Store) SessionsStarting(ctx context.Context, prefix string) ([]Session, error) {
	return s.sessions(ctx, "WHERE id >= ?1 AND id < ?1 || char(127) AND instr(id, '#') = 0 ORDER BY id LIMIT 2", prefix)
}

// Sessions returns those that are not archived, the last to be given work first.
func (s *Store) Sessions(ctx context.Context) ([]Session, error) {
	return s.sessions(ctx, "WHERE instr(id, '#') = 0 ORDER BY last_delegation DESC")
}

// Surplus returns the sessions, beyond the latest keep, that have been finished since before a time.
func (s *Store) Surplus(ctx context.Context, keep int, before string) ([]Session, error) {
	const surplus = `WHERE last_delegation <=
			(SELECT last_delegation FROM sessions ORDER BY last_delegation DESC LIMIT 1 OFFSET ?)
		AND (SELECT owner IS NULL AND coalesce(ended_at, started_at) < ? FROM delegations WHERE id = last_delegation)`
	return s.sessions(ctx, surplus, keep, before)
}

// StagedSessions returns the sessions that have a layer.
func (s *Store) StagedSessions(ctx context.Context) ([]Session, error) {
	return s.sessions(ctx, "WHERE settings ->> 'layer' IS NOT NULL")
}

// Delegations returns a session's delegations, oldest first.
func (s *Store) Delegations(ctx context.Context, sessionKey int64) ([]Delegation, error) {
	rows, err := s.db.QueryContext(ctx, selectDelegations+"WHERE session_key = ? ORDER BY id", sessionKey)
	return collect(rows, err, scanDelegation)
}

// ErrRunning refuses what cannot be done to a session while a delegation of it runs.
var ErrRunning = errors.New("the session is running; wait for it, or abort it")

func checkIdle(ctx context.Context, tx *sql.Tx, key int64) error {
	var running bool
	const query = "SELECT count(*) > 0 FROM delegations WHERE session_key = ? AND owner IS NOT NULL"
	err := tx.QueryRowContext(ctx, query, key).Scan(&running)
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
		const forget = `DELETE FROM events WHERE delegation_id IN (SELECT id FROM delegations WHERE session_key = ?1);
			DELETE FROM inbox WHERE session_key = ?1;
			UPDATE delegations SET session_key = NULL, session_id = NULL WHERE session_key = ?1;
			DELETE FROM sessions WHERE key = ?1`
		_, err := tx.ExecContext(ctx, forget, key)
		return err
	})
}
