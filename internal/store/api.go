package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"strings"
	"time"
)

// APIKey is a key of the HTTP API, less the key itself.
type APIKey struct {
	Name    string    `json:"name"`
	Digest  string    `json:"-"`
	Scopes  []string  `json:"scopes"`
	Created time.Time `json:"created"`
}

// AddAPIKey reports false if the name is taken.
func (s *Store) AddAPIKey(ctx context.Context, k APIKey) (bool, error) {
	return s.changes(ctx, "INSERT INTO api_keys VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING", k.Name, k.Digest, strings.Join(k.Scopes, " "), k.Created.UnixMilli())
}

// RevokeAPIKey reports whether there was one.
func (s *Store) RevokeAPIKey(ctx context.Context, name string) (bool, error) {
	return s.changes(ctx, "DELETE FROM api_keys WHERE name = $1", name)
}

// APIKeys returns the one with a digest, or with "" all.
func (s *Store) APIKeys(ctx context.Context, digest string) ([]APIKey, error) {
	return query(ctx, s, func(rows *sql.Rows) (k APIKey, err error) {
		var scopes string
		err = rows.Scan(&k.Name, &k.Digest, &scopes, millis{&k.Created})
		k.Scopes = strings.Fields(scopes)
		return k, err
	}, "SELECT * FROM api_keys WHERE $1 IN ('', digest) ORDER BY name", digest)
}

// changes runs a statement, and reports whether it touched a row.
func (s *Store) changes(ctx context.Context, text string, args ...any) (changed bool, _ error) {
	err := s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		result, err := tx.ExecContext(ctx, text, args...)
		if err == nil {
			n, _ := result.RowsAffected() // both drivers always know
			changed = n > 0
		}
		return err
	})
	return changed, err
}

// APIRequest is something that the API has accepted. As a filter, its empty fields match everything.
type APIRequest struct {
	ID, Client, Digest, Session, Thread string
	Time                                time.Time
	Head                                int64
	// Open says that its session may have work left, and Withdrawn that it was stopped before its turn began.
	Open, Withdrawn bool
}

// Accept stores a request, or opens it again.
func (s *Store) Accept(ctx context.Context, r APIRequest) error {
	return s.all(ctx, statement("INSERT INTO api_requests (id, time, client, digest, session, head, thread, open) VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO UPDATE SET open = $8",
		r.ID, r.Time.UnixMilli(), r.Client, r.Digest, r.Session, r.Head, r.Thread, r.Open))
}

// APIRequests returns the newest that match; a limit of -1 is all.
func (s *Store) APIRequests(ctx context.Context, like APIRequest, limit int) ([]APIRequest, error) {
	var where conditions
	where.add(like.ID != "", "id = ?", like.ID)
	where.add(like.Client != "", "client = ?", like.Client)
	where.add(like.Session != "", "session = ?", like.Session)
	where.add(like.Thread != "", "thread = ?", like.Thread)
	where.add(like.Open, "open AND ?", true)
	return query(ctx, s, func(rows *sql.Rows) (r APIRequest, err error) {
		err = rows.Scan(&r.ID, millis{&r.Time}, &r.Client, &r.Digest, &r.Session, &r.Head, &r.Thread, &r.Open, &r.Withdrawn)
		return r, err
	}, fmt.Sprint("SELECT id, time, client, digest, session, head, thread, open, withdrawn FROM api_requests WHERE ", where.String(), " ORDER BY time DESC, n DESC LIMIT ", uint32(limit)), where.args...)
}

// CloseRequest records, with the next commit, that a request's work is done.
func (s *Store) CloseRequest(id string) {
	s.later(statement("UPDATE api_requests SET open = FALSE WHERE id = $1", id))
}

// ContinueRequest reports true to the first who goes on from a request.
func (s *Store) ContinueRequest(ctx context.Context, id string) (bool, error) {
	return s.changes(ctx, "UPDATE api_requests SET continued = TRUE WHERE id = $1 AND NOT continued", id)
}

// WithdrawRequest takes a request's input out of its session's inbox, if it is still there.
func (s *Store) WithdrawRequest(ctx context.Context, r APIRequest) error {
	return s.all(ctx, statement("UPDATE inbox SET input = NULL WHERE session = "+number+" AND key = $2", r.Session, r.ID),
		statement("UPDATE api_requests SET withdrawn = TRUE WHERE id = $1", r.ID))
}

// ForgetRequest frees a request's id. Its row stays, as it holds its conversation together.
func (s *Store) ForgetRequest(ctx context.Context, id string) error {
	return s.all(ctx, statement("UPDATE api_requests SET id = $2 WHERE id = $1", id, rand.Text()))
}
