package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/session"
)

// Submit stores an input, unless the session has seen its key before. It
// returns the log's head at the time when that key first arrived.
func (s *Store) Submit(ctx context.Context, id string, in core.Input, now time.Time) (head int64, err error) {
	data, err := encode(in)
	if err != nil {
		return 0, err
	}
	say, _ := in.Op.(core.Say)
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var n int64
		err := tx.QueryRowContext(ctx, `UPDATE sessions SET updated = $2, title = CASE title WHEN '' THEN $3 ELSE title END WHERE id = $1
			RETURNING n, (SELECT max(seq) FROM entries WHERE session = n)`, id, now.UnixMilli(), FirstWords(say.Text)).Scan(&n, &head)
		if errors.Is(err, sql.ErrNoRows) {
			return noSession(id)
		} else if err != nil {
			return err
		}
		return tx.QueryRowContext(ctx, `INSERT INTO inbox (session, key, head, input) VALUES ($1, $2, $3, $4)
			ON CONFLICT (session, key) DO UPDATE SET head = inbox.head RETURNING head`, n, in.Key, head, data).Scan(&head)
	})
	return head, err
}

// Inbox returns the inputs that wait for a session, oldest first.
func (s *Store) Inbox(ctx context.Context, id string) ([]session.Pending, error) {
	return query(ctx, s, func(rows *sql.Rows) (session.Pending, error) {
		var p session.Pending
		var data sql.RawBytes
		if err := rows.Scan(&p.After, &data); err != nil {
			return p, err
		}
		err := json.Unmarshal(data, &p.Input)
		return p, err
	}, "SELECT head, input FROM inbox WHERE session = "+number+" AND input IS NOT NULL ORDER BY id", id)
}
