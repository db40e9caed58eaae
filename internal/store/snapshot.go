package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/internal/sqlite"
)

// Snapshot writes a consistent copy of a home's database to a new file, while others use it.
func Snapshot(ctx context.Context, home, to string) error {
	s := at(home, filepath.Join(home, File))
	_, err := s.db.ExecContext(ctx, "VACUUM INTO $1", to)
	return errors.Join(s.explain(err), s.db.Close())
}

// Verify checks that a file is a whole database which this release can open.
func Verify(ctx context.Context, path string) error {
	s := at(filepath.Dir(path), path)
	defer s.db.Close()
	if err := s.check(ctx); err != nil {
		return fmt.Errorf("its %s is damaged: %w", File, err)
	}
	_, _, err := s.version(ctx)
	return err
}

// Replace gives a home's database the content of another file. Processes that have
// it open see the change, unless it was damaged; then they must be restarted.
func Replace(ctx context.Context, home, from string) error {
	s, err := Open(ctx, home, "")
	if err == nil {
		if err = s.knownDamage(); err == nil {
			err = s.explain(sqlite.Restore(ctx, s.db, from))
		}
		err = errors.Join(err, s.Close())
	}
	if errors.Is(err, ErrDamaged) {
		path := filepath.Join(home, File)
		if err = errors.Join(os.RemoveAll(path+"-wal"), os.RemoveAll(path+"-shm"), os.Chmod(from, 0o600), os.Rename(from, path)); err == nil {
			err = os.Remove(filepath.Join(home, damageMark))
		}
	}
	if err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(home, IndexFile))
}

// Busy reports whether any process is driving a session of the home.
func Busy(home string) bool {
	locks, _ := os.ReadDir(filepath.Join(home, lockDir))
	for _, lock := range locks {
		if id, ok := strings.CutSuffix(lock.Name(), ".lock"); ok && HeldInHome(home, id) {
			return true
		}
	}
	return false
}
