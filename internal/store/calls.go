package store

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"

	"github.com/talaria/talaria/internal/spend"
)

// Record implements [spend.Ledger]. A turn's own call is committed with its reply.
func (s *Store) Record(ctx context.Context, c spend.Call) error {
	s.later(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO calls
			(time, session, turn, source, job, task, model, input, cache_read, cache_write, output, reasoning, cost)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
			c.Time.UnixMilli(), c.Session, c.Turn, c.Source, c.Job, c.Task, c.Model,
			c.Input, c.CacheRead, c.CacheWrite, c.Output, c.Reasoning, sql.NullFloat64{Float64: c.Cost, Valid: c.Priced})
		return err
	})
	if c.Task == "" {
		return nil
	}
	return s.flush(ctx)
}

// Totals implements [spend.Ledger]. The costliest group comes first, or the earliest day.
func (s *Store) Totals(ctx context.Context, q spend.Query) ([]spend.Total, error) {
	const day = 24 * time.Hour
	_, offset := q.Since.Zone()
	group, order := q.By, "sum(cost) DESC NULLS LAST, 1"
	switch q.By {
	case "":
		group = "CAST('' AS TEXT)"
	case "day":
		group, order = fmt.Sprintf("(time + %d) / %d", offset*1000, day.Milliseconds()), "1"
	case "model", "task", "source", "job":
	default:
		return nil, fmt.Errorf("cannot group usage by %q; use model, task, source, job or day", q.By)
	}
	where := &conditions{}
	where.add(q.Session != "", "session = ?", q.Session)
	where.add(q.Turn != 0, "turn = ?", q.Turn)
	where.add(q.Source != "", "source = ?", q.Source)
	where.add(q.Job != "", "job = ?", q.Job)
	where.add(!q.Since.IsZero(), "time >= ?", q.Since.UnixMilli())
	if err := s.flush(ctx); err != nil {
		return nil, err
	}
	return query(ctx, s, func(rows *sql.Rows) (t spend.Total, err error) {
		err = rows.Scan(&t.Group, &t.Calls, &t.Unpriced, &t.Input, &t.CacheRead, &t.CacheWrite, &t.Output, &t.Reasoning, &t.Cost)
		if days, _ := strconv.Atoi(t.Group); q.By == "day" {
			t.Group = time.Unix(0, 0).Add(time.Duration(days) * day).UTC().Format(time.DateOnly)
		}
		return t, err
	}, `SELECT `+group+`, count(*), count(*) - count(cost), sum(input), sum(cache_read), sum(cache_write), sum(output), sum(reasoning),
		coalesce(sum(cost), 0) FROM calls WHERE `+where.String()+` GROUP BY 1 ORDER BY `+order, where.args...)
}
