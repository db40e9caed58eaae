package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Change is one change to the agent's memory or skills.
type Change struct {
	ID      int64
	Time    time.Time
	Kind    string
	Session string
	Summary string
	Reason  string
	State   string
	Waits   string
	Edit    string
}

// ChangeFilter narrows a list of changes. Empty fields match everything.
type ChangeFilter struct {
	ID          int64
	Kind, State string
	Limit       int
}

// AddChange stores a change, and gives it its id.
func (s *Store) AddChange(ctx context.Context, c *Change) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, `INSERT INTO changes (time, kind, session, summary, reason, state, waits, edit)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id`, c.Time.UnixMilli(), c.Kind, c.Session, c.Summary, c.Reason, c.State, c.Waits, c.Edit).Scan(&c.ID)
	})
}

// SetChangeState records what became of a change.
func (s *Store) SetChangeState(ctx context.Context, id int64, state string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE changes SET state = $2 WHERE id = $1", id, state)
		return err
	})
}

// Changes returns changes, newest first.
func (s *Store) Changes(ctx context.Context, f ChangeFilter) ([]Change, error) {
	where := &conditions{}
	where.add(f.ID != 0, "id = ?", f.ID)
	where.add(f.Kind != "", "kind = ?", f.Kind)
	where.add(f.State != "", "state = ?", f.State)
	return query(ctx, s, func(rows *sql.Rows) (c Change, err error) {
		var millis int64
		err = rows.Scan(&c.ID, &millis, &c.Kind, &c.Session, &c.Summary, &c.Reason, &c.State, &c.Waits, &c.Edit)
		c.Time = time.UnixMilli(millis)
		return c, err
	}, fmt.Sprintf("SELECT id, time, kind, session, summary, reason, state, waits, edit FROM changes WHERE %s ORDER BY id DESC LIMIT %d",
		where, cmp.Or(f.Limit, 1<<40)), where.args...)
}
