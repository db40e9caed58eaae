package store

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// The database's version is the number of migrations applied to it.
//
//go:embed migrations/*.sql
var migrations embed.FS

func (s *Store) migrate(ctx context.Context) error {
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	version, err := s.version(ctx, len(names))
	if err != nil || version == len(names) {
		return err
	}

	// SQLite does not wait for a busy database when it changes the journal mode.
	lock := flock.New(filepath.Join(s.home, lockDir, "migrate"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	if version, err = s.version(ctx, len(names)); err != nil || version == len(names) {
		return err
	}
	// By path, and before the WAL files exist: they take the database's mode.
	if err := os.Chmod(filepath.Join(s.home, File), 0o600); err != nil {
		return err
	}
	if _, err := s.db.ExecContext(ctx, "PRAGMA journal_mode = WAL"); err != nil {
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

func (s *Store) version(ctx context.Context, newest int) (int, error) {
	var version, tables int
	const text = "SELECT user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_user_version"
	switch err := s.db.QueryRowContext(ctx, text).Scan(&version, &tables); {
	case err != nil:
		return 0, err
	case version > newest:
		return 0, fmt.Errorf("it has format %d and this Talaria reads up to %d; update Talaria", version, newest)
	case version == 0 && tables > 0:
		return 0, fmt.Errorf("it belongs to another program, such as Hermes; set TALARIA_HOME to a folder of Talaria's own")
	}
	return version, nil
}
