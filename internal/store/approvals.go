package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/talaria/talaria/internal/sqlite"
)

// Grant is something that the user has allowed to stand.
type Grant struct {
	Name string `json:"name"`
	// Session is the only one that it is for, unless it is empty.
	Session string    `json:"session,omitempty"`
	Time    time.Time `json:"time"`
}

// Decision is what became of a call at the gate.
type Decision struct {
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Tool    string    `json:"tool"`
	Outcome string    `json:"outcome"`
	Reason  string    `json:"reason"`
}

func (g Grant) insert(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO grants (session, name, time) SELECT "+number+", $2, $3 WHERE $1 = '' OR "+number+" IS NOT NULL ON CONFLICT DO NOTHING",
		g.Session, g.Name, g.Time.UnixMilli())
	return err
}

// Grant stores a grant.
func (s *Store) Grant(ctx context.Context, g Grant) error { return s.write(ctx, g.insert) }

// Decide records a decision and the grants that came of it, with the next commit.
func (s *Store) Decide(d Decision, grants ...Grant) {
	for _, g := range grants {
		s.later(g.insert)
	}
	s.later(func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO decisions (session, time, tool, outcome, reason) SELECT n, $2, $3, $4, $5 FROM sessions WHERE id = $1",
			d.Session, d.Time.UnixMilli(), d.Tool, d.Outcome, d.Reason)
		return err
	})
}

// Standing returns the names of the grants that hold in a session.
func (s *Store) Standing(ctx context.Context, id string) ([]string, error) {
	return query(ctx, s, sqlite.Column[string], "SELECT name FROM grants WHERE session IS NULL OR session = "+number+" ORDER BY name", id)
}

// Grants returns them all, oldest first.
func (s *Store) Grants(ctx context.Context) ([]Grant, error) {
	return query(ctx, s, func(rows *sql.Rows) (g Grant, err error) {
		var at int64
		err = rows.Scan(&g.Name, &g.Session, &at)
		g.Time = time.UnixMilli(at)
		return g, err
	}, "SELECT name, coalesce(id, ''), time FROM grants LEFT JOIN sessions ON n = session ORDER BY time, name")
}

// Revoke removes a grant, by either of its spellings, from every session.
func (s *Store) Revoke(ctx context.Context, name, resolved string) (found bool, err error) {
	err = s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, "DELETE FROM grants WHERE name IN ($1, $2)", name, resolved)
		if err == nil {
			rows, _ := result.RowsAffected() // both drivers always know
			found = rows > 0
		}
		return err
	})
	return found, err
}

// Withdraw removes a grant from one session.
func (s *Store) Withdraw(ctx context.Context, id, name string) error {
	return s.all(ctx, statement("DELETE FROM grants WHERE session = "+number+" AND name = $2", id, name))
}

// Decisions returns the newest, newest first.
func (s *Store) Decisions(ctx context.Context, limit int) ([]Decision, error) {
	return query(ctx, s, func(rows *sql.Rows) (d Decision, err error) {
		var at int64
		err = rows.Scan(&at, &d.Session, &d.Tool, &d.Outcome, &d.Reason)
		d.Time = time.UnixMilli(at)
		return d, err
	}, "SELECT time, sessions.id, tool, outcome, reason FROM decisions JOIN sessions ON n = session ORDER BY decisions.id DESC LIMIT $1", uint32(limit))
}
