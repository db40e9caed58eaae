// Package store keeps sessions, their logs and their inboxes in SQLite.
//
// Nothing else in the process may open the database file: closing any
// descriptor for it drops the POSIX locks that SQLite relies on.
package store

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	_ "modernc.org/sqlite" // the driver
)

// File is the database's name in the home.
const File = "state.db"

// Store is safe for concurrent use, by several processes too.
type Store struct {
	db   *sql.DB
	home string
	// writing queues this process's writers, which SQLite would make poll.
	writing sync.Mutex
	// riders go out with the next transaction, and so cost no sync of their own.
	riders []func(context.Context, *sql.Tx) error
}

// Open opens the database in home, creating and migrating it as needed.
func Open(ctx context.Context, home string) (*Store, error) {
	if err := os.MkdirAll(filepath.Join(home, lockDir), 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as the home: %w; set TALARIA_HOME to a folder that you can write", home, err)
	}
	path := filepath.Join(home, File)
	dsn := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: url.Values{
		"_txlock": {"immediate"},
		"_pragma": {"busy_timeout(60000)", "synchronous(FULL)", "foreign_keys(ON)"},
	}.Encode()}
	db, err := sql.Open("sqlite", dsn.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(4)
	db.SetMaxIdleConns(4)
	s := &Store{db: db, home: home}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", path, err), db.Close())
	}
	return s, nil
}

// Close closes the database.
func (s *Store) Close() error { return errors.Join(s.flush(context.Background()), s.db.Close()) }

// flush commits any riders.
func (s *Store) flush(ctx context.Context) error { return s.write(ctx, nil) }

func (s *Store) later(rider func(context.Context, *sql.Tx) error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.riders = append(s.riders, rider)
}

// write runs fn in one transaction, which is on disk when write returns. Once
// begun it runs to its end, so that a caller is never unsure of the outcome.
func (s *Store) write(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	ctx = context.WithoutCancel(ctx)
	s.writing.Lock()
	defer s.writing.Unlock()
	work := slices.Clip(s.riders)
	if fn != nil {
		work = append(work, fn)
	}
	if len(work) == 0 {
		return nil
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	for _, fn := range work {
		if err := fn(ctx, tx); err != nil {
			_ = tx.Rollback() // err is the cause; SQLite may have rolled back already
			return err
		}
	}
	if err = tx.Commit(); err == nil {
		s.riders = nil
	}
	return err
}

// query collects one value from each row.
func query[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), text string, args ...any) ([]T, error) {
	// Reads are short, and a context that can end costs a goroutine for each.
	rows, err := s.db.QueryContext(context.WithoutCancel(ctx), text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return nil, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
}

func encode(v any) (string, error) {
	var b bytes.Buffer
	enc := json.NewEncoder(&b)
	enc.SetEscapeHTML(false)
	err := enc.Encode(v)
	return strings.TrimSuffix(b.String(), "\n"), err
}
