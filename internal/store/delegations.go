package store

import (
	"context"
	"database/sql"
	"encoding/json"
)

// Status is how far a delegation has come.
type Status string

// The statuses.
const (
	Queued    Status = "queued"
	Running   Status = "running"
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Delegation is one prompt worked to its end. Nil is unknown, or not yet known.
type Delegation struct {
	ID               int64    `json:"id"`
	Tool             string   `json:"tool"`
	Backend          string   `json:"backend"`
	Model            string   `json:"model"`
	Task             string   `json:"task"`
	StartedAt        string   `json:"started_at"`
	EndedAt          *string  `json:"ended_at"`
	DurationSeconds  *float64 `json:"duration_seconds"`
	Iterations       *int     `json:"iterations"`
	Success          int      `json:"success"`
	ResultPreview    *string  `json:"result_preview"`
	PromptTokens     *int     `json:"prompt_tokens"`
	CompletionTokens *int     `json:"completion_tokens"`
	TotalTokens      *int     `json:"total_tokens"`
	CostUSD          *float64 `json:"cost_usd"`
	SessionID        string   `json:"session_id,omitempty"`
	Status           Status   `json:"status"`
	Error            string   `json:"error,omitempty"`

	SessionKey int64 `json:"-"`
	// Owner is the process that runs it, and empty once it has ended.
	Owner string `json:"-"`
}

// Rows that mcp-delegate wrote have no status, and may have NULL anywhere.
const selectDelegations = `SELECT id, coalesce(tool, ''), coalesce(backend, ''), coalesce(model, ''), coalesce(task, ''),
	coalesce(started_at, ''), ended_at, duration_seconds, iterations, coalesce(success, 0), result_preview,
	prompt_tokens, completion_tokens, total_tokens, cost_usd, coalesce(session_id, ''),
	coalesce(status, iif(success, 'completed', 'failed')), coalesce(error, ''), coalesce(session_key, 0), coalesce(owner, '')
	FROM delegations `

func scanDelegation(rows *sql.Rows, d *Delegation) error {
	return rows.Scan(&d.ID, &d.Tool, &d.Backend, &d.Model, &d.Task, &d.StartedAt, &d.EndedAt, &d.DurationSeconds, &d.Iterations,
		&d.Success, &d.ResultPreview, &d.PromptTokens, &d.CompletionTokens, &d.TotalTokens, &d.CostUSD, &d.SessionID,
		&d.Status, &d.Error, &d.SessionKey, &d.Owner)
}

// Begin records a delegation before it runs, with its session if it has one, and sets their ids.
func (s *Store) Begin(ctx context.Context, session *Session, d *Delegation) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if session != nil {
			if err := insertSession(ctx, tx, session); err != nil {
				return err
			}
			d.SessionKey = session.Key
		}
		return tx.QueryRowContext(ctx, `INSERT INTO delegations (tool, backend, model, task, started_at, success, session_key, session_id, status, owner)
			VALUES (?, ?, ?, ?, ?, 0, nullif(?, 0), nullif(?, ''), ?, ?) RETURNING id`,
			d.Tool, d.Backend, d.Model, d.Task, d.StartedAt, d.SessionKey, d.SessionID, d.Status, d.Owner).Scan(&d.ID)
	})
}

// Append adds an event to a delegation that has not ended, and with it saves the row if that is given.
// The store numbers the events, so that there is never a gap.
func (s *Store) Append(ctx context.Context, id int64, event Event, row *Delegation) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO events (delegation_id, seq, ts, type, data, message)
			SELECT id, (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE delegation_id = ?1), ?2, ?3, ?4, nullif(?5, '')
			FROM delegations WHERE id = ?1 AND owner IS NOT NULL`,
			id, event.Time, event.Type, event.encodedData(), string(event.Message))
		if err != nil || row == nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `UPDATE delegations SET ended_at = ?, duration_seconds = ?, iterations = ?, success = ?,
			result_preview = ?, prompt_tokens = ?, completion_tokens = ?, total_tokens = ?, cost_usd = ?, status = ?,
			error = nullif(?, ''), owner = nullif(?, '') WHERE id = ? AND owner IS NOT NULL`,
			row.EndedAt, row.DurationSeconds, row.Iterations, row.Success, row.ResultPreview, row.PromptTokens, row.CompletionTokens,
			row.TotalTokens, row.CostUSD, row.Status, row.Error, row.Owner, id)
		return err
	})
}

// Delegation returns one row.
func (s *Store) Delegation(ctx context.Context, id int64) (Delegation, error) {
	rows, err := s.db.QueryContext(ctx, selectDelegations+"WHERE id = ?", id)
	return first(collect(rows, err, scanDelegation))
}

// Recent returns the newest rows, newest first.
func (s *Store) Recent(ctx context.Context, limit int) ([]Delegation, error) {
	rows, err := s.db.QueryContext(ctx, selectDelegations+"ORDER BY id DESC LIMIT ?", limit)
	return collect(rows, err, scanDelegation)
}

// Unfinished returns the rows that a process owns, whether or not it still lives.
func (s *Store) Unfinished(ctx context.Context) ([]Delegation, error) {
	rows, err := s.db.QueryContext(ctx, selectDelegations+"WHERE owner IS NOT NULL")
	return collect(rows, err, scanDelegation)
}

// Transcript returns a delegation's messages: the captured ones, else those of its events.
func (s *Store) Transcript(ctx context.Context, id int64) ([]json.RawMessage, error) {
	rows, err := s.db.QueryContext(ctx, "SELECT coalesce(transcript, '') FROM delegations WHERE id = ?", id)
	captured, err := first(collect(rows, err, scanJSON))
	if err != nil {
		return nil, err
	}
	if len(captured) > 0 {
		var messages []json.RawMessage
		err := json.Unmarshal(captured, &messages)
		return messages, err
	}
	rows, err = s.db.QueryContext(ctx, "SELECT message FROM events WHERE delegation_id = ? AND message IS NOT NULL ORDER BY seq", id)
	return collect(rows, err, scanJSON)
}

// Capture copies a delegation's messages into its row, where they outlive its events.
func (s *Store) Capture(ctx context.Context, id int64) error {
	_, err := s.db.ExecContext(ctx, `UPDATE delegations SET transcript = (SELECT '[' || group_concat(message, ',' ORDER BY seq) || ']'
		FROM events WHERE delegation_id = ?1) WHERE id = ?1`, id)
	return err
}

func scanJSON(rows *sql.Rows, value *json.RawMessage) error { return rows.Scan((*[]byte)(value)) }
