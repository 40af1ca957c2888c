package store

import (
	"database/sql"
	"os"
	"sync"
	"testing"

	. "github.com/paddock/paddock/internal/testenv"
)

func TestMain(m *testing.M) { Main(m) }

func prepare(t *testing.T, script string) string {
	dir := t.TempDir()
	db := Must(sql.Open("sqlite", dir+"/"+FileName))(t)
	Must(db.ExecContext(t.Context(), script))(t)
	Check(t, db.Close())
	return dir
}

func open(t *testing.T, dir string) *Store {
	s := Must(Open(t.Context(), dir))(t)
	t.Cleanup(func() { Check(t, s.Close()) })
	return s
}

func TestInheritedDatabaseOpensWhole(t *testing.T) {
	s := open(t, prepare(t, `CREATE TABLE delegations (id INTEGER PRIMARY KEY AUTOINCREMENT, tool TEXT NOT NULL, backend TEXT, model TEXT,
		task TEXT NOT NULL, started_at TEXT NOT NULL, ended_at TEXT NOT NULL, duration_seconds REAL NOT NULL, iterations INTEGER,
		success INTEGER NOT NULL, result_preview TEXT, prompt_tokens INTEGER, completion_tokens INTEGER, total_tokens INTEGER,
		transcript TEXT, cost_usd REAL, "my note" TEXT);
		INSERT INTO delegations VALUES (7, 'delegate_task', NULL, 'm', 'old', '2026-01-01T00:00:00+00:00', '2026-01-01T00:00:02+00:00', 2.5,
		NULL, 1, 'fine', 1, 2, 3, '[{"role": "user", "content": "old"}]', 0.25, 'kept')`))
	row := Delegation{Tool: "run", Task: "new", Status: Queued, Owner: "me"}
	Check(t, s.Begin(t.Context(), Start{Row: &row}))
	Equal(t, row.ID, 8)
	Equal(t, Must(s.Recent(t.Context(), 0, 5))(t)[1], Delegation{
		ID: 7, Tool: "delegate_task", Model: "m", Task: "old", StartedAt: "2026-01-01T00:00:00+00:00", EndedAt: new("2026-01-01T00:00:02+00:00"),
		DurationSeconds: new(2.5), Success: 1, ResultPreview: new("fine"), PromptTokens: new(1), CompletionTokens: new(2), TotalTokens: new(3),
		CostUSD: new(0.25), ReadBytes: 4, Status: Completed,
	})
	Equal(t, string(Must(s.Transcript(t.Context(), 7))(t)[0]), `{"role": "user", "content": "old"}`)
	var note string
	Check(t, s.db.QueryRowContext(t.Context(), `SELECT "my note" FROM delegations WHERE id = 7`).Scan(&note))
	Equal(t, note, "kept")
}

func TestTrimKeepsWhatIsInUse(t *testing.T) {
	s := open(t, t.TempDir())
	Must(s.db.ExecContext(t.Context(), `INSERT INTO delegations (owner, session_key, has_events, transcript) VALUES
		('me', NULL, NULL, NULL), (NULL, 1, NULL, NULL), (NULL, NULL, 1, NULL), (NULL, NULL, NULL, '[]'), (NULL, NULL, NULL, NULL), (NULL, NULL, NULL, NULL)`))(t)
	Check(t, s.Trim(t.Context(), 1))
	var ids []int64
	for _, row := range Must(s.Recent(t.Context(), 0, 10))(t) {
		ids = append(ids, row.ID)
	}
	Equal(t, ids, []int64{6, 4, 3, 2, 1})
}

func TestNewerFormatIsRefused(t *testing.T) {
	_, err := Open(t.Context(), prepare(t, "PRAGMA user_version = 99"))
	Fails(t, err, "format is 99", "upgrade Paddock")
}

func TestManyOpenAndWriteAtOnce(t *testing.T) {
	dir := t.TempDir() + "/odd #?% name"
	Check(t, os.Mkdir(dir, 0o700))
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			s, row := open(t, dir), Delegation{Status: Running, Owner: "me"}
			Check(t, s.Begin(t.Context(), Start{Row: &row}))
			for range 25 {
				Check(t, s.Append(t.Context(), 1, Entry{Event: Event{Type: AgentMessage}}))
			}
		})
	}
	writers.Wait()
	s := open(t, dir)
	Equal(t, len(Must(s.Recent(t.Context(), 0, 100))(t)), 8)
	Equal(t, Must(s.Events(t.Context(), 1, 200, -1))(t), []Event{{Seq: 201, Type: AgentMessage}})
	Must(os.Stat(dir + "/" + FileName))(t)
}
