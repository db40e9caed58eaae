// Package sqlite opens SQLite files and tells their errors apart. [Transact], [Query] and
// [Column] need only database/sql, and serve PostgreSQL too.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"
)

// URI is the name under which SQLite opens a path, whatever its characters.
func URI(path string, pragmas ...string) string {
	query := url.Values{"_txlock": {"immediate"}, "_pragma": append(pragmas, "busy_timeout(60000)", "temp_store(MEMORY)")}
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"), RawQuery: query.Encode()}).String()
}

// Open returns a handle. The file is opened when it is first used.
func Open(path string, pragmas ...string) *sql.DB {
	return sql.OpenDB(connector(URI(path, pragmas...)))
}

// Restore replaces a database's content with that of a file, safely for other connections.
func Restore(ctx context.Context, db *sql.DB, path string) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.Raw(func(raw any) error {
		restore, err := raw.(driverConn).NewRestore(URI(path))
		if err != nil {
			return err
		}
		_, err = restore.Step(-1)
		return errors.Join(err, restore.Finish())
	})
}

// IsFull reports whether an error is that of a disk which takes no more. A quota
// or a limit on a file's size shows as a failed write.
func IsFull(err error) bool {
	return hasCode(err, codes.SQLITE_FULL, codes.SQLITE_IOERR_WRITE, codes.SQLITE_IOERR_SHMSIZE, codes.SQLITE_IOERR_SHMOPEN)
}

// IsBusy reports whether an error says that another process has the file.
func IsBusy(err error) bool { return hasCode(err, codes.SQLITE_BUSY) }

// IsDamage reports whether an error says that the file is corrupt.
func IsDamage(err error) bool { return hasCode(err, codes.SQLITE_CORRUPT, codes.SQLITE_NOTADB) }

func hasCode(err error, wanted ...int) bool {
	e, ok := errors.AsType[*sqlite.Error](err)
	return ok && (slices.Contains(wanted, e.Code()) || slices.Contains(wanted, e.Code()&0xff))
}
