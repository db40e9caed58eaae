package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/talaria/talaria/internal/sqlite"
)

// Cards is the task boards, for one reading or one change. After a statement has failed the others do
// nothing, and [Store.ReadCards] or [Store.ChangeCards] returns that failure in place of any other.
type Cards struct {
	ctx context.Context
	db  sqlite.Querier
	tx  *sql.Tx // nil while reading
	err error
}

// ReadCards holds up no writer.
func (s *Store) ReadCards(ctx context.Context, read func(*Cards) error) error {
	c := &Cards{ctx: context.WithoutCancel(ctx), db: s.reader()}
	err := read(c)
	return cmp.Or(s.explain(c.err), err)
}

// ChangeCards commits what change does, unless it fails.
func (s *Store) ChangeCards(ctx context.Context, change func(*Cards) error) error {
	return s.write(ctx, func(ctx context.Context, tx *sql.Tx) error {
		c := &Cards{ctx: ctx, db: tx, tx: tx}
		c.exec("UPDATE boards SET name = name WHERE slug = 'default'") // one writer at a time, in a database with row locks too
		err := change(c)
		return cmp.Or(c.err, err)
	})
}

func (c *Cards) exec(text string, args ...any) {
	if c.err == nil {
		_, c.err = c.tx.ExecContext(c.ctx, text, args...)
	}
}

// collect reads each row into the places that fields names. What it returns is never nil.
func collect[T any](c *Cards, fields func(*T) []any, text string, args ...any) []T {
	var all []T
	if c.err == nil {
		all, c.err = sqlite.Query(c.ctx, c.db, func(rows *sql.Rows) (v T, err error) {
			err = rows.Scan(fields(&v)...)
			return v, err
		}, text, args...)
	}
	return append([]T{}, all...)
}

func (c *Cards) number(text string, args ...any) int64 {
	return append(collect(c, func(n *int64) []any { return []any{n} }, text, args...), 0)[0]
}

// Board is a set of tasks. Open counts those that are not archived.
type Board struct {
	Slug    string `json:"slug"`
	Name    string `json:"name"`
	Current bool   `json:"current"`
	Open    int    `json:"tasks"`
}

// Boards returns them all.
func (c *Cards) Boards() []Board {
	return collect(c, func(b *Board) []any { return []any{&b.Slug, &b.Name, &b.Current, &b.Open} },
		"SELECT slug, name, chosen, (SELECT count(*) FROM tasks WHERE board = slug AND status <> 'archived') FROM boards ORDER BY slug")
}

// PutBoard adds or renames one.
func (c *Cards) PutBoard(slug, name string) {
	c.exec("INSERT INTO boards (slug, name) VALUES ($1, $2) ON CONFLICT (slug) DO UPDATE SET name = $2", slug, name)
}

// ChooseBoard makes one the current one.
func (c *Cards) ChooseBoard(slug string) { c.exec("UPDATE boards SET chosen = (slug = $1)", slug) }

// DropBoard deletes one with its tasks. The newest event stays, so that no id is used twice.
func (c *Cards) DropBoard(slug string) {
	c.exec("DELETE FROM task_events WHERE board = $1 AND id < $2", slug, c.Revision())
	c.exec("DELETE FROM boards WHERE slug = $1", slug)
}

// TaskEvent is a change or a comment.
type TaskEvent struct {
	ID     int64     `json:"id"`
	Time   time.Time `json:"time"`
	Board  string    `json:"board"`
	Task   string    `json:"task,omitempty"`
	Kind   string    `json:"kind"`
	Author string    `json:"author"`
	Text   string    `json:"text,omitempty"`
	// Owed says that the chat which asked is yet to be told.
	Owed bool `json:"-"`
}

// Record adds an event.
func (c *Cards) Record(e TaskEvent) {
	c.exec("INSERT INTO task_events (time, board, task, kind, author, text, owed) VALUES ($1, $2, $3, $4, $5, $6, $7)",
		time.Now().UnixMilli(), e.Board, e.Task, e.Kind, e.Author, e.Text, e.Owed)
}

// Revision is the id of the newest event, and 0 if no board has been used.
func (c *Cards) Revision() int64 { return c.number("SELECT coalesce(max(id), 0) FROM task_events") }

func (c *Cards) events(where string, args ...any) []TaskEvent {
	return collect(c, func(e *TaskEvent) []any {
		return []any{&e.ID, millis{&e.Time}, &e.Board, &e.Task, &e.Kind, &e.Author, &e.Text, &e.Owed}
	}, "SELECT id, time, board, task, kind, author, text, owed FROM task_events WHERE "+where, args...)
}

// EventsAfter returns the next thousand, of any board.
func (c *Cards) EventsAfter(id int64) []TaskEvent {
	return c.events("id > $1 ORDER BY id LIMIT 1000", id)
}

// Events returns a task's, oldest first.
func (c *Cards) Events(task string) []TaskEvent { return c.events("task = $1 ORDER BY id", task) }

// Owed returns those that a chat is yet to be told of.
func (c *Cards) Owed() []TaskEvent { return c.events("owed ORDER BY id") }

// Told records that an event's letter is in an outbox.
func (c *Cards) Told(id int64) { c.exec("UPDATE task_events SET owed = FALSE WHERE id = $1", id) }
