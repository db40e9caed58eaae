package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// The database's version is the number of migrations applied to it.
//
//go:embed migrations
var migrations embed.FS

func migrationNames() []string {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	return names
}

func (s *Store) migrate(ctx context.Context, journal string) error {
	names := migrationNames()
	version, mode, err := s.version(ctx)
	if err != nil || version == len(names) && mode == journal {
		return err
	}

	// SQLite does not wait for a busy database when it changes the journal mode.
	lock := flock.New(filepath.Join(s.home, lockDir, "migrate"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if version, _, err = s.version(ctx); err != nil {
		return err
	}
	// By path, and before the WAL files exist: they take the database's mode.
	if err := os.Chmod(filepath.Join(s.home, File), 0o600); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, "PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = "+journal); err != nil || version == len(names) {
		return err
	}
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, name := range names[version:] {
			script, err := migrations.ReadFile(name)
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, string(script)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		_, err := tx.ExecContext(ctx, fmt.Sprint("PRAGMA user_version = ", len(names)))
		return err
	})
}

func (s *Store) version(ctx context.Context) (version int, journal string, err error) {
	var tables int
	const text = "SELECT user_version, journal_mode, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version, pragma_journal_mode"
	switch err = s.db.QueryRowContext(ctx, text).Scan(&version, &journal, &tables); {
	case version > len(migrationNames()):
		err = fmt.Errorf("it has format %d and this Talaria reads up to %d; update Talaria", version, len(migrationNames()))
	case version == 0 && tables > 0:
		err = errors.New("it belongs to another program, such as Hermes; set TALARIA_HOME to a folder of Talaria's own")
	}
	return version, journal, err
}
