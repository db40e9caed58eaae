package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/talaria/talaria/internal/sqlite"
)

// Followup is a task's place in a session's log.
type Followup struct {
	Done int64
	// Turns and Calls count what has come since.
	Turns, Calls int
}

// Owe records, with the next commit, when a task is due for a session. What is due
// already stays so. A session's first turn makes the task follow it.
func (s *Store) Owe(id, task string, now, due time.Time) {
	s.later(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO followups (session, task, done, due)
			SELECT n, $2, coalesce((SELECT seq FROM entries WHERE session = n AND kind = 'end' ORDER BY seq DESC LIMIT 1), 0), $4 FROM sessions WHERE id = $1
			ON CONFLICT (session, task) DO UPDATE SET due = CASE WHEN followups.due <= $3 THEN followups.due ELSE $4 END`, id, task, now.UnixMilli(), due.UnixMilli())
		return err
	})
}

// Hasten makes a task due now, with the next commit, if it is owed at all.
func (s *Store) Hasten(id, task string, now time.Time) {
	s.later(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE followups SET due = $3 WHERE session = "+number+" AND task = $2 AND due > $3", id, task, now.UnixMilli())
		return err
	})
}

// Due returns the sessions for which a task fell due in a period, the latest first.
func (s *Store) Due(ctx context.Context, task string, from, to time.Time) ([]string, error) {
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	return query(ctx, s, sqlite.Column[string], `SELECT id FROM followups JOIN sessions ON n = session
		WHERE task = $1 AND due >= $2 AND due <= $3 ORDER BY due DESC LIMIT 100`, task, from.UnixMilli(), to.UnixMilli())
}

// Followup returns how far a task has got in a session.
func (s *Store) Followup(ctx context.Context, id, task string) (Followup, error) {
	rows, err := query(ctx, s, func(rows *sql.Rows) (f Followup, err error) {
		err = rows.Scan(&f.Done, &f.Turns, &f.Calls)
		return f, err
	}, `SELECT done, (SELECT count(*) FROM entries WHERE entries.session = followups.session AND seq > done AND kind = 'end'),
		(SELECT count(*) FROM entries WHERE entries.session = followups.session AND seq > done AND kind = 'result')
		FROM followups WHERE session = `+number+` AND task = $2`, id, task)
	return append(rows, Followup{})[0], err
}

// Settle records that a task has seen a session up to an entry. If a turn has ended
// since, it is due again at the given time.
func (s *Store) Settle(ctx context.Context, id, task string, done int64, again time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO followups (session, task, done, due)
			SELECT n, $2, $3, (SELECT CAST($4 AS BIGINT) FROM entries WHERE session = n AND seq > $3 AND kind = 'end' LIMIT 1) FROM sessions WHERE id = $1
			ON CONFLICT (session, task) DO UPDATE SET done = excluded.done, due = excluded.due`, id, task, done, again.UnixMilli())
		return err
	})
}
