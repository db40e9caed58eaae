package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/talaria/talaria/internal/sqlite"
)

// Delete purges sessions, from the index and SQLite's free pages too. The caller
// holds their locks.
func (s *Store) Delete(ctx context.Context, ids []string) error {
	list := func() (rows []int64, err error) {
		for i := 0; i < len(ids) && err == nil; i++ {
			var more []int64
			more, err = query(ctx, s, sqlite.Column[int64], "SELECT id FROM entries WHERE session = "+number, ids[i])
			rows = append(rows, more...)
		}
		slices.Sort(rows)
		return rows, err
	}
	remove := func() (newest int64, err error) {
		newest = math.MaxInt64
		for some := range slices.Chunk(ids, 50) { // short transactions let other writers in
			err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
				left, err := s.deleteRows(ctx, tx, some)
				newest = min(newest, left)
				return err
			})
			if err != nil {
				break
			}
		}
		return newest, err
	}
	if s.Cluster != nil {
		err := s.discardOutputs(ctx, ids)
		if err == nil {
			_, err = remove()
		}
		return err
	} else if err := s.index.Remove(ctx, list, remove); err != nil {
		return s.explain(err)
	}
	// Old copies of the pages are still in the write-ahead log.
	busy, err := query(ctx, s, func(rows *sql.Rows) (busy bool, err error) {
		err = rows.Scan(&busy, new(int), new(int))
		return busy, err
	}, "PRAGMA wal_checkpoint(TRUNCATE)")
	if err == nil && busy[0] {
		err = fmt.Errorf("it is deleted, but another program is reading %s, and the text stays in its log until that ends", File)
	}
	return err
}

func (s *Store) deleteRows(ctx context.Context, tx *sql.Tx, ids []string) (newest int64, err error) {
	for _, id := range ids {
		var setup string
		if err = tx.QueryRowContext(ctx, "DELETE FROM sessions WHERE id = $1 RETURNING setup", id).Scan(&setup); err == nil {
			err = errors.Join(s.dropSetup(ctx, tx, setup), statement("DELETE FROM api_requests WHERE session = $1", id)(ctx, tx))
		}
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return 0, err
		}
	}
	err = tx.QueryRowContext(ctx, "SELECT coalesce(max(id), 0) FROM entries").Scan(&newest)
	return newest, err
}
