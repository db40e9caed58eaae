package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/textfile"
)

// BackupDir is the folder in the home for backups and damaged databases.
const BackupDir = "backups"

// damageMark stops every process from writing. It holds the path of the copy.
const damageMark = File + ".damaged"

// ErrDamaged is wrapped by every error of a database that was found corrupt.
var ErrDamaged = errors.New("the database is damaged")

var errFull = errors.New("the disk is full, or takes no more")

// explain gives the two failures that a user must act on their remedies.
func (s *Store) explain(err error) error {
	switch {
	case s.Cluster != nil:
		return postgres.Explain(err)
	case errors.Is(err, ErrDamaged), errors.Is(err, errFull):
	case sqlite.IsFull(err):
		return fmt.Errorf("%w (%w). All that was saved is safe; free some space for %s, then run: talaria chat -c", errFull, err, s.home)
	case sqlite.IsDamage(err), errors.Is(err, errUnreadable):
		return s.markDamaged(err)
	}
	return err
}

func (s *Store) knownDamage() error {
	kept, err := os.ReadFile(filepath.Join(s.home, damageMark))
	if err != nil {
		return nil // no mark
	}
	return fmt.Errorf("%w, so nothing more is written to it. A copy is in %s. To save what can be read, run: talaria sessions repair; "+
		"or restore a backup with: talaria import --force FILE", ErrDamaged, kept)
}

func (s *Store) markDamaged(cause error) error {
	mark, err := os.OpenFile(filepath.Join(s.home, damageMark), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		kept := filepath.Join(s.home, BackupDir, time.Now().Format("damaged-20060102-150405"))
		_, err = mark.WriteString(kept)
		// Reading the files drops our locks, which no longer matter: nobody writes now.
		err = errors.Join(err, mark.Close(), os.MkdirAll(kept, 0o700), copyFile(s.home, kept, File), copyFile(s.home, kept, File+"-wal"))
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w (%w), and no copy could be made: %w", ErrDamaged, cause, err)
	}
	return fmt.Errorf("%w (%w)", s.knownDamage(), cause)
}

// copyFile passes over a file that is not there.
func copyFile(fromDir, toDir, name string) error {
	if err := textfile.Copy(filepath.Join(fromDir, name), filepath.Join(toDir, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
