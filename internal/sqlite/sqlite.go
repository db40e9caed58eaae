// Package sqlite holds what the two databases share: opening, queries, and telling errors apart.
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

// Transact commits what fn does, unless it fails.
func Transact(ctx context.Context, db *sql.DB, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := fn(tx); err != nil {
		_ = tx.Rollback() // err is the cause; SQLite may have rolled back already
		return err
	}
	return tx.Commit()
}

// Querier is a database or a transaction.
type Querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
}

// Query collects one value from each row. With an error it returns those before it.
func Query[T any](ctx context.Context, db Querier, scan func(*sql.Rows) (T, error), text string, args ...any) (all []T, err error) {
	// Reads are short, and a context that can end costs a goroutine for each.
	rows, err := db.QueryContext(context.WithoutCancel(ctx), text, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		v, err := scan(rows)
		if err != nil {
			return all, err
		}
		all = append(all, v)
	}
	return all, rows.Err()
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

// Column scans a row of one value.
func Column[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}
