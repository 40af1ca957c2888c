package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/paddock/paddock/internal/spec"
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
	spec.Settings
	// Layer names the directory of its changes.
	Layer string `json:"layer,omitempty"`
	// Attachments names the directory of its attachments.
	Attachments string `json:"attachments,omitempty"`
	// State names what its delegate keeps outside the log, and AgentURL where that is, if on another machine.
	State    string `json:"state,omitempty"`
	AgentURL string `json:"agent_url,omitempty"`
	// ActiveTools names the tools that the delegate last had.
	ActiveTools []string `json:"active_tools"`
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
		const insert = "INSERT INTO sessions (id, settings, created_at, unapplied) VALUES (?, ?, ?, ?) RETURNING key"
		err = tx.QueryRowContext(ctx, insert, s.ID, settings, s.CreatedAt, s.Layer != "").Scan(&key)
		return key, err
	}
	if err := checkIdle(ctx, tx, s.Key); err != nil {
		return 0, err
	}
	const update = "UPDATE sessions SET settings = ?, unapplied = ? WHERE key = ? AND id = ? RETURNING key"
	err = tx.QueryRowContext(ctx, update, settings, s.Layer != "", s.Key, s.ID).Scan(&key)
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
	return query(ctx, s.db, scanSession, selectSessions+condition, args...)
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
// It leaves out those that are marked as having unapplied changes.
func (s *Store) Surplus(ctx context.Context, keep int, before string) ([]Session, error) {
	const surplus = `WHERE unapplied = 0 AND last_delegation <=
			(SELECT last_delegation FROM sessions ORDER BY last_delegation DESC LIMIT 1 OFFSET ?)
		AND (SELECT owner IS NULL AND coalesce(ended_at, started_at) < ? FROM delegations WHERE id = last_delegation)`
	return s.sessions(ctx, surplus, keep, before)
}

// MarkUnapplied notes whether a session that is not running has changes that were not applied. The layer is the truth:
// the mark only spares clean-ups and lists a look at every session. One that has a layer is marked whenever it is given work.
func (s *Store) MarkUnapplied(ctx context.Context, key int64, unapplied bool) error {
	const mark = `UPDATE sessions SET unapplied = ?1 WHERE key = ?2 AND unapplied != ?1
		AND (SELECT owner IS NULL FROM delegations WHERE id = last_delegation)`
	_, err := s.db.ExecContext(ctx, mark, unapplied, key)
	return err
}

// UnappliedBefore returns the last delegations of up to limit marked sessions that were last given work before a delegation,
// newest first. It also counts all such sessions.
func (s *Store) UnappliedBefore(ctx context.Context, id int64, limit int) (_ []Delegation, count int, _ error) {
	const marked = " FROM sessions WHERE unapplied = 1 AND last_delegation < ?"
	if err := s.db.QueryRowContext(ctx, "SELECT count(*)"+marked, id).Scan(&count); err != nil {
		return nil, 0, err
	}
	const newest = "WHERE id IN (SELECT last_delegation" + marked + " ORDER BY 1 DESC LIMIT ?) ORDER BY id DESC"
	latest, err := query(ctx, s.db, scanDelegation, selectDelegations+newest, id, limit)
	return latest, count, err
}

// Finished returns a page of the last delegations of the sessions that do not run, newest first, and counts all sessions.
func (s *Store) Finished(ctx context.Context, offset, limit int) (_ []Delegation, sessions int, _ error) {
	if err := s.db.QueryRowContext(ctx, "SELECT count(*) FROM sessions WHERE instr(id, '#') = 0").Scan(&sessions); err != nil {
		return nil, 0, err
	}
	const page = `WHERE id IN (SELECT last_delegation FROM sessions WHERE instr(sessions.id, '#') = 0
		AND last_delegation NOT IN (SELECT id FROM delegations WHERE owner IS NOT NULL)
		ORDER BY last_delegation DESC LIMIT ? OFFSET ?) ORDER BY id DESC`
	rows, err := query(ctx, s.db, scanDelegation, selectDelegations+page, limit, offset)
	return rows, sessions, err
}

// EndedBefore returns the sessions whose last delegation ended before a time, the oldest first. None of them is archived.
func (s *Store) EndedBefore(ctx context.Context, before string) ([]Session, error) {
	const ended = `WHERE instr(id, '#') = 0
		AND (SELECT owner IS NULL AND coalesce(ended_at, started_at) < ? FROM delegations WHERE id = last_delegation)
		ORDER BY last_delegation`
	return s.sessions(ctx, ended, before)
}

// LatestIn returns the session in a directory that was last given work.
func (s *Store) LatestIn(ctx context.Context, dir string) (Session, error) {
	const latest = "WHERE instr(id, '#') = 0 AND settings ->> 'dir' = ? ORDER BY last_delegation DESC LIMIT 1"
	return first(s.sessions(ctx, latest, dir))
}

// Delegations returns a session's delegations, oldest first.
func (s *Store) Delegations(ctx context.Context, sessionKey int64) ([]Delegation, error) {
	return query(ctx, s.db, scanDelegation, selectDelegations+"WHERE session_key = ? ORDER BY id", sessionKey)
}

// ErrRunning refuses what cannot be done to a session while a delegation of it runs.
var ErrRunning = errors.New("the session is running; wait for it, or abort it")

func checkIdle(ctx context.Context, tx *sql.Tx, key int64) error {
	var running bool
	const count = "SELECT count(*) > 0 FROM delegations WHERE session_key = ? AND owner IS NOT NULL"
	err := tx.QueryRowContext(ctx, count, key).Scan(&running)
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
