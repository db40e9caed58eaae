package sqlite

import (
	"context"
	"database/sql"
)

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

// Column scans a row of one value.
func Column[T any](rows *sql.Rows) (v T, err error) {
	err = rows.Scan(&v)
	return v, err
}
