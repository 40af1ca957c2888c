// Package store keeps sessions, delegations and their events in SQLite. Any number of processes can share it.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// FileName is the database's name in the state directory.
const FileName = "delegations.db"

const (
	busyTimeout = 5 * time.Second
	connections = 4
)

// ErrNotFound is returned for an id that the database does not have.
var ErrNotFound = errors.New("not found")

// Store is an open database.
type Store struct {
	db     *sql.DB
	anchor *sql.Conn // only in memory
	// writing queues this process's writers, which SQLite would have sleep and retry.
	writing sync.Mutex
}

// Open opens the database in dir, and brings its format up to date.
func Open(ctx context.Context, dir string) (*Store, error) {
	path := filepath.Join(dir, FileName)
	db, err := connect(path, "journal_mode(WAL)", "synchronous(NORMAL)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	s := &Store{db: db}
	// Processes that switch a new file to WAL together get "busy" in spite of the timeout.
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval = 10 * time.Millisecond
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		err := s.migrate(ctx)
		if err != nil && code(err) != sqlite3.SQLITE_BUSY {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(busyTimeout))
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w%s", path, err, remedy(err)), db.Close())
	}
	return s, nil
}

// OpenOnFullDisk opens a database for which Open has no room. Without the file that processes share it can have
// only one connection at a time, so each query takes its own.
func OpenOnFullDisk(ctx context.Context, dir string) (*Store, error) {
	db, err := connect(filepath.Join(dir, FileName), "locking_mode(EXCLUSIVE)")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	db.SetMaxIdleConns(0)
	s := &Store{db: db}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

func connect(path string, pragmas ...string) (*sql.DB, error) {
	options := url.Values{
		"_pragma": append(pragmas, fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds())),
		// A deferred transaction that turns into a write fails at once if another process wrote meanwhile.
		"_txlock": {"immediate"},
	}
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: options.Encode(),
	}
	return sql.Open("sqlite", source.String())
}

// firstMemoryID keeps the ids in memory apart from those on any disk.
const firstMemoryID = 1_000_000_000

// OpenMemory opens a database that ends with the process.
func OpenMemory(ctx context.Context) (*Store, error) {
	db, err := sql.Open("sqlite", "file:/"+rand.Text()+"?vfs=memdb&_txlock=immediate")
	if err != nil {
		return nil, err
	}
	s := &Store{db: db}
	db.SetMaxOpenConns(2)
	if err := s.prepareMemory(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) prepareMemory(ctx context.Context) error {
	// It lasts only as long as a connection does, and the pool drops one whose query was cancelled.
	anchor, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	s.anchor = anchor
	if err := s.migrate(ctx); err != nil {
		return err
	}
	_, err = s.db.ExecContext(ctx, "INSERT INTO sqlite_sequence VALUES ('delegations', ?)", firstMemoryID)
	return err
}

// Close closes the database.
func (s *Store) Close() (err error) {
	if s.anchor != nil {
		err = s.anchor.Close()
	}
	return errors.Join(err, s.db.Close())
}

func code(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func remedy(err error) string {
	switch code(err) {
	case sqlite3.SQLITE_BUSY:
		return "; close the program that has it locked"
	case sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB:
		return "; move it aside, and Paddock starts a new one"
	case sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY:
		return "; check that the disk has room and that you may write there"
	}
	return ""
}

func (s *Store) transact(ctx context.Context, do func(*sql.Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // the first error is the cause
		return err
	}
	return tx.Commit()
}

// A querier is a database, or a transaction.
type querier interface {
	QueryContext(ctx context.Context, statement string, args ...any) (*sql.Rows, error)
}

// query scans every row that a statement finds.
func query[T any](ctx context.Context, db querier, scan func(*sql.Rows, *T) error, statement string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var one T
		if err := scan(rows, &one); err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, rows.Err()
}

func scanString(rows *sql.Rows, value *string) error { return rows.Scan(value) }

// first returns the one row that a query should have found.
func first[T any](all []T, err error) (one T, _ error) {
	if err != nil {
		return one, err
	}
	if len(all) == 0 {
		return one, ErrNotFound
	}
	return all[0], nil
}

// Timestamp formats a time as the database and every result show it: ISO 8601, in UTC.
func Timestamp(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }
