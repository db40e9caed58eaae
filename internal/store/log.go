package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/talaria/talaria/core"
)

// Append commits entries and, if takes is not empty, removes the input with
// that key from the inbox. Both happen or neither does. A sequence number that
// is already used fails the commit, which stops a second driver.
func (s *Store) Append(ctx context.Context, session string, entries []core.Entry, takes string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		for _, e := range entries {
			if err := insertEntry(ctx, tx, session, e); err != nil {
				return err
			}
		}
		if takes == "" {
			return nil
		}
		_, err := tx.ExecContext(ctx, "UPDATE inbox SET input = NULL WHERE session = $1 AND key = $2", session, takes)
		return err
	})
}

func insertEntry(ctx context.Context, tx *sql.Tx, session string, e core.Entry) error {
	body, err := encode(e.Body)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO entries (session, seq, parent, time, kind, body) VALUES ($1, $2, $3, $4, $5, $6)",
		session, e.Seq, e.Parent, e.Time.UnixMilli(), e.Body.Kind(), body)
	return err
}

// Entries returns a session's entries that come after the given one.
func (s *Store) Entries(ctx context.Context, session string, after int64) ([]core.Entry, error) {
	entries, err := query(ctx, s, scanEntry,
		"SELECT seq, parent, time, kind, body FROM entries WHERE session = $1 AND seq > $2 ORDER BY seq", session, after)
	if err == nil && after == 0 && len(entries) == 0 {
		return nil, fmt.Errorf("%w: %q", ErrNoSession, session)
	}
	return entries, err
}

func scanEntry(rows *sql.Rows) (core.Entry, error) {
	var (
		e      core.Entry
		millis int64
		kind   string
		body   sql.RawBytes
	)
	err := rows.Scan(&e.Seq, &e.Parent, &millis, &kind, &body)
	if err == nil {
		e.Time = time.UnixMilli(millis)
		e.Body, err = core.DecodeBody(kind, body)
	}
	return e, err
}

// BeforeLastTurn returns the entry after which the newest turn began.
func (s *Store) BeforeLastTurn(ctx context.Context, session string) (seq int64, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT coalesce((
		SELECT seq FROM entries WHERE session = $1 AND kind = 'end'
		AND seq < (SELECT seq FROM entries WHERE session = $1 AND kind = 'message' ORDER BY seq DESC LIMIT 1)
		ORDER BY seq DESC LIMIT 1), 1)`, session).Scan(&seq)
	return seq, err
}

// Choices returns a session's setup and its switches, oldest first.
func (s *Store) Choices(ctx context.Context, session string) ([]core.Entry, error) {
	entries, err := query(ctx, s, scanEntry,
		"SELECT seq, parent, time, kind, body FROM entries WHERE session = $1 AND kind IN ('setup', 'switch') ORDER BY seq", session)
	if err == nil && len(entries) == 0 {
		return nil, fmt.Errorf("%w: %q", ErrNoSession, session)
	}
	return entries, err
}
