package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
)

// ErrNoSession is wrapped by the error for an id that names no session.
var ErrNoSession = errors.New("no such session")

// ErrExists is returned for a session whose id is taken.
var ErrExists = errors.New("the session is already here")

func noSession(id string) error { return fmt.Errorf("%w: %q", ErrNoSession, id) }

// ReviewSource files the sessions in which others are reviewed. They are not listed or searched.
const ReviewSource = "review"

// SubagentSource files those of subagents, which are listed only when asked for.
const SubagentSource = "subagent"

// Namer is who gave a title. A title yields only to the same or a greater one.
type Namer int

// The namers.
const (
	ByFirstWords Namer = iota
	ByModel
	ByPerson
)

// Session is a session's row.
type Session struct {
	ID      string    `json:"id"`
	Title   string    `json:"title"`
	Named   Namer     `json:"named"`
	Source  string    `json:"source"`
	Parent  string    `json:"parent,omitempty"`
	Next    string    `json:"next,omitempty"`
	Dir     string    `json:"dir"`
	Model   string    `json:"model"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

// Filter narrows a listing. Empty fields match everything.
type Filter struct {
	ID     string
	Name   string
	Source string
	Parent string
	Before time.Time
	Limit  int
	Offset int
}

// NewID returns an id for a session that begins now.
func NewID(now time.Time) string {
	var random [4]byte
	_, _ = rand.Read(random[:]) // documented never to fail
	return fmt.Sprintf("%s_%x", now.Format("20060102_150405"), random)
}

// Create stores a new session with its first entry.
func (s *Store) Create(ctx context.Context, id string, setup core.Setup, now time.Time) error {
	return s.Put(ctx, Session{ID: id, Created: now}, []core.Entry{{Seq: 1, Time: now, Body: setup}})
}

// Put stores a whole session, whose first entry is its setup.
func (s *Store) Put(ctx context.Context, row Session, entries []core.Entry) error {
	setup := entries[0].Body.(core.Setup)
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		hash, err := s.keepSetup(ctx, tx, setup)
		if err == nil {
			err = tx.QueryRowContext(ctx, `INSERT INTO sessions (id, setup, source, parent, next, dir, model, title, named, created, updated)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) ON CONFLICT DO NOTHING RETURNING n`, row.ID, hash, setup.Source, setup.Parent, row.Next, setup.Dir, setup.Model,
				row.Title, row.Named, row.Created.UnixMilli(), sql.NullInt64{Int64: row.Updated.UnixMilli(), Valid: !row.Updated.IsZero()}).Scan(new(int64))
		}
		if errors.Is(err, sql.ErrNoRows) {
			return ErrExists
		} else if err == nil {
			_, err = s.insertEntries(ctx, tx, row.ID, entries)
		}
		return err
	})
}

// Adopt gives a session that came with no prompt and no workspace its setup. No
// request has been made from it, so nothing that was sent is rewritten.
func (s *Store) Adopt(ctx context.Context, id string, setup core.Setup) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		var old string
		err := tx.QueryRowContext(ctx, "SELECT setup FROM sessions WHERE id = $1 AND dir = ''"+s.either("", " FOR NO KEY UPDATE"), id).Scan(&old)
		if errors.Is(err, sql.ErrNoRows) {
			return nil // another process was first
		}
		hash, failure := s.keepSetup(ctx, tx, setup)
		if err = cmp.Or(err, failure); err == nil {
			_, err = tx.ExecContext(ctx, "UPDATE sessions SET setup = $2, dir = $3 WHERE id = $1", id, hash, setup.Dir)
		}
		return cmp.Or(err, s.dropSetup(ctx, tx, old))
	})
}

func (s *Store) keepSetup(ctx context.Context, tx *sql.Tx, setup core.Setup) (hash string, err error) {
	body, err := encode(setup)
	hash = fmt.Sprintf("%x", sha256.Sum256([]byte(body)))[:32]
	var known bool
	if err == nil {
		err = tx.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM setups WHERE hash = $1"+s.either("", " FOR KEY SHARE")+")", hash).Scan(&known)
	}
	if err == nil && !known { // if another was first, the update locks its row against dropSetup
		_, err = tx.ExecContext(ctx, "INSERT INTO setups (hash, body) VALUES ($1, $2) ON CONFLICT (hash) DO UPDATE SET body = excluded.body", hash, pack(body))
	}
	return hash, err
}

func (s *Store) dropSetup(ctx context.Context, tx *sql.Tx, hash string) error {
	if s.Cluster != nil { // wait for any session that is being made with it
		if _, err := tx.ExecContext(ctx, "SELECT FROM setups WHERE hash = $1 FOR UPDATE", hash); err != nil {
			return err
		}
	}
	_, err := tx.ExecContext(ctx, "DELETE FROM setups WHERE hash = $1 AND NOT EXISTS (SELECT 1 FROM sessions WHERE setup = $1)", hash)
	return err
}

// List returns sessions, the one with the newest input first. A session that has
// had no input and no title is found only by its id, and by Before.
func (s *Store) List(ctx context.Context, f Filter) ([]Session, error) {
	where := &conditions{}
	if f.ID+f.Name == "" && f.Before.IsZero() {
		where.tests = []string{"updated IS NOT NULL"}
		where.add(f.Source == "", "source NOT IN ('tool', '"+SubagentSource+"', ?)", ReviewSource)
	}
	where.add(f.ID != "", "id = ?", f.ID)
	lowered := "lower(?" + s.either("", ` COLLATE "C"`) + ")"
	where.add(f.Name != "", fmt.Sprintf(`n IN (SELECT n FROM sessions WHERE id >= ? AND id < ? || '~' AND length(?) >= 8 OR id = ?
		OR lower(title) = %s OR lower(title) > %[1]s || ' #' AND lower(title) < %[1]s || ' #:')`, lowered), f.Name)
	where.add(f.Source != "", "source = ?", f.Source)
	where.add(f.Parent != "", "parent = ? AND parent <> ''", f.Parent)
	where.add(!f.Before.IsZero(), "coalesce(updated, created) < ?", f.Before.UnixMilli())
	return query(ctx, s, func(rows *sql.Rows) (Session, error) {
		var row Session
		var created, updated int64
		err := rows.Scan(&row.ID, &row.Title, &row.Named, &row.Source, &row.Parent, &row.Next, &row.Dir, &row.Model, &created, &updated)
		row.Created, row.Updated = time.UnixMilli(created), time.UnixMilli(updated)
		return row, err
	}, fmt.Sprintf(`SELECT id, title, named, source, parent, next, dir, model, created, coalesce(updated, created) FROM sessions
		WHERE %s ORDER BY updated DESC%s LIMIT %d OFFSET %d`, where, s.either("", cond.If(f.Name != "" || !f.Before.IsZero(), " NULLS LAST")), cmp.Or(max(f.Limit, 0), 1<<40), max(f.Offset, 0)), where.args...)
}

// Get returns one session.
func (s *Store) Get(ctx context.Context, id string) (Session, error) {
	rows, err := s.List(ctx, Filter{ID: id, Limit: 1})
	if err == nil && (rows == nil || id == "") {
		err = noSession(id)
	}
	return append(rows, Session{})[0], err
}

// Rename gives a session a title, unless it has one from a greater namer.
func (s *Store) Rename(ctx context.Context, id, title string, by Namer) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE sessions SET title = $2, named = $3, updated = coalesce(updated, created) WHERE id = $1 AND named <= $3", id, title, by)
		return err
	})
}

// FirstWords is the title that a message gives, until there is a better one.
func FirstWords(text string) string {
	const most = 60
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	title := []rune(strings.Join(strings.Fields(line[:min(len(line), 8*most)]), " "))
	if len(title) > most {
		title = append(title[:most-1], '…')
	}
	return string(title)
}

// Stats counts what is stored.
type Stats struct {
	Sessions int            `json:"sessions"`
	Messages int            `json:"messages"` // results included
	BySource map[string]int `json:"by_source"`
	Bytes    int64          `json:"bytes"` // of the databases
}

// Stats reads every entry's kind, so it takes a second for a million.
func (s *Store) Stats(ctx context.Context) (Stats, error) {
	stats := Stats{BySource: map[string]int{}}
	_, err := query(ctx, s, func(rows *sql.Rows) (source string, err error) {
		var n int
		err = rows.Scan(&source, &n, &stats.Messages)
		stats.BySource[source], stats.Sessions = n, stats.Sessions+n
		return source, err
	}, `SELECT source, count(*), (SELECT count(*) FROM entries WHERE kind IN ('message', 'result')) FROM sessions WHERE updated IS NOT NULL GROUP BY source`)
	if s.Cluster != nil && err == nil {
		err = s.db.QueryRowContext(ctx, "SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relnamespace = current_schema::regnamespace AND relkind = 'r'").Scan(&stats.Bytes)
		return stats, s.explain(err)
	}
	for _, name := range []string{File, File + "-wal", IndexFile} {
		if info, err := os.Stat(filepath.Join(s.home, name)); err == nil {
			stats.Bytes += info.Size()
		}
	}
	return stats, err
}
