package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/talaria/talaria/core"
)

// ErrNoSession is wrapped by the error for an id that names no session.
var ErrNoSession = errors.New("no such session")

// Session is a session's row in a listing.
type Session struct {
	ID      string
	Source  string
	Parent  string
	Dir     string
	Model   string
	Created time.Time
	Updated time.Time
}

// Filter narrows a listing. Empty fields match everything.
type Filter struct {
	ID     string
	Source string
	Limit  int
}

// Create stores a new session with its first entry, and returns its id.
func (s *Store) Create(ctx context.Context, setup core.Setup, now time.Time) (string, error) {
	var random [4]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	id := fmt.Sprintf("%s_%x", now.Format("20060102_150405"), random)
	return id, s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO sessions (id, source, parent, dir, model, created) VALUES ($1, $2, $3, $4, $5, $6)",
			id, setup.Source, setup.Parent, setup.Dir, setup.Model, now.UnixMilli())
		if err != nil {
			return err
		}
		return insertEntry(ctx, tx, id, core.Entry{Seq: 1, Time: now, Body: setup})
	})
}

// List returns sessions, the one with the newest input first. A session that
// has had no input is found only by its id.
func (s *Store) List(ctx context.Context, f Filter) ([]Session, error) {
	where := "updated IS NOT NULL AND $1 = ''"
	if f.ID != "" {
		where = "id = $1"
	}
	return query(ctx, s, func(rows *sql.Rows) (Session, error) {
		var row Session
		var created, updated int64
		err := rows.Scan(&row.ID, &row.Source, &row.Parent, &row.Dir, &row.Model, &created, &updated)
		row.Created, row.Updated = time.UnixMilli(created), time.UnixMilli(updated)
		return row, err
	}, `SELECT id, source, parent, dir, model, created, coalesce(updated, created) FROM sessions
		WHERE `+where+` AND $2 IN ('', source) ORDER BY updated DESC LIMIT $3`, f.ID, f.Source, f.Limit)
}
