// Package store keeps sessions, their logs and their inboxes in SQLite, or in a
// PostgreSQL that several machines share. The statements are the same for both.
//
// Nothing else in the process may open the database file: closing any
// descriptor for it drops the POSIX locks that SQLite relies on.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/search"
	"github.com/talaria/talaria/internal/sqlite"
)

// The databases' names in the home.
const (
	File      = "state.db"
	IndexFile = "search.db"
)

// Store is safe for concurrent use, by several processes too.
type Store struct {
	// Warning is for the user, if the home is on a file system that needs care.
	Warning string
	// Cluster is nil for SQLite.
	Cluster *postgres.DB
	mirror

	db   *sql.DB
	home string
	// hasLog says that SQLite has a write-ahead log.
	hasLog bool
	index  *search.Index
	// writing queues this process's writers, which SQLite would make poll.
	writing *sync.Mutex
	// riders go out with the next transaction, and so cost no sync of their own. In a
	// shared database they are only those that [Store.ride] could not commit.
	riders []work
	// riding guards them in a shared database.
	riding   sync.Mutex
	indexing sync.WaitGroup
}

// Open opens the PostgreSQL at url, or with "" the database in home, creating and migrating it as needed.
func Open(ctx context.Context, home, url string) (*Store, error) {
	if err := os.MkdirAll(filepath.Join(home, lockDir), 0o700); err != nil {
		return nil, fmt.Errorf("cannot use %s as the home: %w; set TALARIA_HOME to a folder that you can write", home, err)
	} else if url != "" {
		return openShared(ctx, home, url)
	}
	return open(ctx, home, networkFileSystem)
}

func open(ctx context.Context, home string, shared func(dir string) string) (*Store, error) {
	s, journal := at(home, filepath.Join(home, File)), "wal"
	if kind := shared(home); kind != "" {
		journal = "delete"
		s.Warning = fmt.Sprintf("%s is on %s, where SQLite's write-ahead log is unsafe, so a slower journal is used. "+
			"Use it from one machine at a time, or set TALARIA_HOME to a local folder.", home, kind)
	}
	if info, err := os.Stat(filepath.Join(home, File)); err != nil || info.Size() == 0 {
		if os.Remove(s.index.Path) == nil { // it has text of sessions that are gone
			s.Warning = File + " was missing or empty, so this home has no sessions now. To restore a backup, run: talaria import --force FILE"
		}
	}
	s.hasLog = journal == "wal"
	if err := s.migrate(ctx, journal); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open %s: %w", filepath.Join(home, File), s.explain(err)), s.db.Close())
	}
	return s, nil
}

// writers has one queue for each file, as a process may have it open twice.
var writers sync.Map

func at(home, path string) *Store {
	queue, _ := writers.LoadOrStore(path, &sync.Mutex{})
	s := &Store{home: home, writing: queue.(*sync.Mutex), db: sqlite.Open(path, "synchronous(FULL)", "foreign_keys(ON)", "secure_delete(ON)", "journal_size_limit(8388608)")}
	s.db.SetMaxOpenConns(4)
	s.db.SetMaxIdleConns(4)
	s.index = &search.Index{Path: filepath.Join(home, IndexFile), LockPath: filepath.Join(home, lockDir, "search"), Source: texts{s}}
	return s
}

// String names the database, without any password.
func (s *Store) String() string {
	if s.Cluster != nil {
		return s.Cluster.String()
	}
	return filepath.Join(s.home, File)
}

// Close closes the database.
func (s *Store) Close() error {
	if s.Cluster != nil {
		return errors.Join(s.leave(), s.flush(context.Background()), s.Cluster.Close())
	}
	s.indexing.Wait()
	return errors.Join(s.flush(context.Background()), s.db.Close())
}

// flush commits any riders.
func (s *Store) flush(ctx context.Context) error { return s.write(ctx, nil) }

func (s *Store) later(rider work) {
	if s.Cluster != nil {
		s.ride(rider)
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.riders = append(s.riders, rider)
}

// write runs fn in one transaction, which is on disk when write returns. Once
// begun it runs to its end, so that a caller is never unsure of the outcome.
func (s *Store) write(ctx context.Context, fn func(context.Context, *sql.Tx) error) error {
	if ctx = context.WithoutCancel(ctx); s.Cluster != nil {
		return s.writeShared(ctx, fn)
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	parts := slices.Clip(s.riders)
	if fn != nil {
		parts = append(parts, fn)
	}
	if len(parts) == 0 {
		return nil
	}
	err := s.knownDamage()
	if err == nil {
		err = s.explain(sqlite.Transact(ctx, s.db, func(tx *sql.Tx) (err error) {
			for i := 0; i < len(parts) && err == nil; i++ {
				err = parts[i](ctx, tx)
			}
			return err
		}))
	}
	if err == nil || errors.Is(err, ErrDamaged) || errors.Is(err, errFull) {
		s.riders = nil // a second report of the same trouble would only confuse
	}
	return err
}

// work is part of a transaction.
type work = func(context.Context, *sql.Tx) error

func statement(text string, args ...any) work {
	return func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, text, args...)
		return err
	}
}

// all does some work in one transaction.
func (s *Store) all(ctx context.Context, parts ...work) error {
	if parts == nil {
		return nil
	}
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		for i := 0; i < len(parts) && err == nil; i++ {
			err = parts[i](ctx, tx)
		}
		return err
	})
}
