package store

import (
	"context"
	"database/sql"
	"time"
)

// CredentialState is what the processes of a home know about one credential.
type CredentialState struct {
	ID        string
	Uses      int64
	LastUsed  int64
	RestUntil time.Time
	Reason    string
}

// Credentials returns the state of every credential that has one, by id.
func (s *Store) Credentials(ctx context.Context) (map[string]CredentialState, error) {
	rows, err := query(ctx, s, func(rows *sql.Rows) (c CredentialState, err error) {
		var until int64
		err = rows.Scan(&c.ID, &c.Uses, &c.LastUsed, &until, &c.Reason)
		c.RestUntil = time.UnixMilli(until)
		return c, err
	}, "SELECT id, uses, last_used, rest_until, reason FROM credentials")
	states := map[string]CredentialState{}
	for _, c := range rows {
		states[c.ID] = c
	}
	return states, err
}

// UseCredential counts one request.
func (s *Store) UseCredential(ctx context.Context, id string, now time.Time) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO credentials (id, uses, last_used) VALUES ($1, 1, $2)
			ON CONFLICT (id) DO UPDATE SET uses = credentials.uses + 1, last_used = $2`, id, now.UnixNano())
		return err
	})
}

// RestCredential keeps a credential out of use until the given time. The zero
// time puts it back.
func (s *Store) RestCredential(ctx context.Context, id string, until time.Time, reason string) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `INSERT INTO credentials (id, rest_until, reason) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET rest_until = $2, reason = $3`, id, until.UnixMilli(), reason)
		return err
	})
}
