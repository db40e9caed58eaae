// Package search is the full-text index: words, phrases, prefixes, substrings and
// CJK, on SQLite's FTS5 or in PostgreSQL.
//
// In SQLite it holds each word's places, and a vocabulary with trigrams in which a
// substring is turned into words. That is a fraction of the size of trigrams over
// all the text. It is a file of its own that follows its source, so any trouble
// with it is cured by building it again.
package search

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/sqlite"
)

const (
	version = 1
	batch   = 2000
	// Beyond this many texts, building afresh is quicker than taking them out.
	maxRemoved = 20_000
	// Erasing a text in place costs as much as rewriting the index does for this many.
	erasingCost = 500

	schema = `
CREATE VIRTUAL TABLE places USING fts5(words, content='', columnsize=0, tokenize="ascii tokenchars '_'");
CREATE VIRTUAL TABLE grams USING fts5(word, content='', columnsize=0, detail=none, tokenize='trigram case_sensitive 1');
CREATE TABLE vocabulary (id INTEGER PRIMARY KEY, word TEXT NOT NULL UNIQUE);
CREATE TABLE progress (id BIGINT NOT NULL, stamp TEXT NOT NULL);
INSERT INTO progress VALUES (0, '');`
)

// Doc is a text that can be found. Tags are letters and digits; a query can demand them.
type Doc struct {
	ID   int64
	Text string
	Tags []string
	// Weight scales its rank.
	Weight float64
	// Origin is the same in a text and its copies, which are left out where it is found.
	Origin string
	IsCopy bool
}

// Source has the texts. Its ids only grow, except after [Index.Remove].
type Source interface {
	// DocsAfter reads up to n rows, and returns those that have text and the last id that it read.
	DocsAfter(ctx context.Context, id int64, n int) (docs []Doc, last int64, err error)
	Docs(ctx context.Context, ids []int64) ([]Doc, error)
	// Stamp tells a row from another that has the same id. It is "" for no row.
	Stamp(ctx context.Context, id int64) (string, error)
}

// Index is safe for concurrent use, by several processes too. It keeps nothing open.
type Index struct {
	Path, LockPath string
	Source         Source
}

// sourceError is a failure that building afresh would not cure.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// opened is the index under its lock.
type opened struct {
	*Index
	db   *sql.DB
	done int64 // the last id that it has taken in
}

// with opens the index for use. If that fails it starts again from nothing, once.
func (x *Index) with(ctx context.Context, wait bool, use func(*opened) error) error {
	lock := flock.New(x.LockPath)
	held, err := lock.TryLock()
	if !held && err == nil && wait {
		held, err = lock.TryLockContext(ctx, 2*time.Millisecond)
	}
	if !held {
		return err
	}
	defer lock.Close()
	err = x.try(ctx, use)
	if _, source := errors.AsType[sourceError](err); err == nil || source || ctx.Err() != nil || sqlite.IsFull(err) {
		return err
	}
	if err = x.drop(); err == nil {
		err = x.try(ctx, use)
	}
	return err
}

func (x *Index) drop() (err error) {
	for _, path := range []string{x.Path, x.Path + "-journal"} {
		if failure := os.Remove(path); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	return err
}

func (x *Index) try(ctx context.Context, use func(*opened) error) error {
	o := &opened{Index: x, db: sqlite.Open(x.Path, "synchronous(NORMAL)", "secure_delete(ON)")}
	defer o.db.Close()
	o.db.SetMaxOpenConns(1)
	var found int
	var stamp string
	err := o.db.QueryRowContext(ctx, "PRAGMA user_version").Scan(&found)
	if err == nil && found == 0 {
		found = version
		if err = os.Chmod(x.Path, 0o600); err == nil {
			_, err = o.db.ExecContext(ctx, fmt.Sprintf("PRAGMA auto_vacuum = FULL; BEGIN; %s PRAGMA user_version = %d; COMMIT", schema, version))
		}
	}
	if err == nil {
		err = o.db.QueryRowContext(ctx, "SELECT id, stamp FROM progress").Scan(&o.done, &stamp)
	}
	if err != nil {
		return err
	}
	if now, err := x.Source.Stamp(ctx, o.done); err != nil {
		return sourceError{err}
	} else if now != stamp || found != version {
		return errors.New("the search index does not match the sessions")
	}
	return use(o)
}

// Advance takes in up to n rows, unless someone else is using the index.
func (x *Index) Advance(ctx context.Context, n int) error {
	return x.with(ctx, false, func(o *opened) error { return o.advance(ctx, n) })
}

// Update takes in all that is new.
func (x *Index) Update(ctx context.Context) error {
	return x.with(ctx, true, func(o *opened) error { return o.update(ctx) })
}

func (o *opened) update(ctx context.Context) (err error) {
	for before := int64(-1); err == nil && o.done != before; {
		before = o.done
		err = o.advance(ctx, batch)
	}
	return err
}

func (o *opened) advance(ctx context.Context, n int) error {
	docs, last, err := o.Source.DocsAfter(ctx, o.done, n)
	if err != nil {
		return sourceError{err}
	} else if last == o.done {
		return nil
	}
	return o.change(ctx, last, func(tx *sql.Tx) error {
		vocabulary, err := place(ctx, tx, "INSERT INTO places (rowid, words) VALUES ($1, $2)", docs)
		var newest int64
		if err == nil {
			err = tx.QueryRowContext(ctx, "SELECT coalesce(max(id), 0) FROM vocabulary").Scan(&newest)
		}
		if err == nil {
			_, err = tx.ExecContext(ctx, `INSERT OR IGNORE INTO vocabulary (word) SELECT value FROM json_each($1);
				INSERT INTO grams (rowid, word) SELECT id, word FROM vocabulary WHERE id > $2`, vocabulary, newest)
		}
		return err
	})
}

// change runs a transaction that leaves the index at the given id.
func (o *opened) change(ctx context.Context, done int64, fn func(*sql.Tx) error) error {
	stamp, err := o.Source.Stamp(ctx, done)
	if err != nil {
		return sourceError{err}
	}
	err = sqlite.Transact(ctx, o.db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE progress SET id = $1, stamp = $2", done, stamp); err != nil {
			return err
		}
		return fn(tx)
	})
	if err == nil {
		o.done = done
	}
	return err
}

// place runs a statement on each text, and returns their words as a JSON list.
func place(ctx context.Context, tx *sql.Tx, statement string, docs []Doc) (vocabulary string, err error) {
	seen := map[string]bool{}
	for _, doc := range docs {
		text := spaced(doc.Text)
		if _, err := tx.ExecContext(context.WithoutCancel(ctx), statement, doc.ID, text+"_"+strings.Join(doc.Tags, " _")); err != nil {
			return "", err
		}
		for word := range strings.FieldsSeq(text) {
			seen[word] = true
		}
	}
	list, err := json.Marshal(append([]string{}, slices.Sorted(maps.Keys(seen))...))
	return string(list), err
}

// Remove takes rows out of the index, leaving no trace of their text, and then has
// remove take them out of the source. list gives their ids in order, and remove
// returns the greatest id that is left.
func (x *Index) Remove(ctx context.Context, list func() ([]int64, error), remove func() (newest int64, err error)) error {
	return x.with(ctx, true, func(o *opened) error {
		ids, err := list()
		if err != nil {
			return sourceError{err}
		}
		ids = slices.DeleteFunc(ids, func(id int64) bool { return id > o.done })
		if len(ids) > maxRemoved {
			return errors.New("too many to take out")
		}
		docs, err := x.Source.Docs(ctx, ids)
		if err != nil {
			return sourceError{err}
		}
		// Until the last step the stamp is wrong, so a crash leads to building afresh.
		if err := o.change(ctx, o.done, func(tx *sql.Tx) error { return erase(ctx, tx, docs, int64(len(docs))*erasingCost < o.done) }); err != nil {
			return err
		}
		newest, err := remove()
		if err != nil {
			return sourceError{err}
		}
		return o.change(ctx, min(o.done, newest), func(*sql.Tx) error { return nil })
	})
}

// erase takes texts out, and the words that no other text has. An ordinary deletion
// only hides them, so it either works in place or rewrites the index afterwards.
func erase(ctx context.Context, tx *sql.Tx, docs []Doc, inPlace bool) error {
	_, err := tx.ExecContext(ctx, `UPDATE progress SET stamp = 'removing';
		INSERT INTO places (places, rank) VALUES ('secure-delete', $1); INSERT INTO grams (grams, rank) VALUES ('secure-delete', $1)`, inPlace)
	if err != nil || docs == nil {
		return err
	}
	vocabulary, err := place(ctx, tx, "INSERT INTO places (places, rowid, words) VALUES ('delete', $1, $2)", docs)
	rewrite := func(table string) {
		if err == nil && !inPlace {
			_, err = tx.ExecContext(ctx, fmt.Sprintf("INSERT INTO %s (%[1]s) VALUES ('optimize')", table))
		}
	}
	if rewrite("places"); err == nil {
		_, err = tx.ExecContext(ctx, `CREATE TEMP TABLE unused AS SELECT id, word FROM vocabulary WHERE word IN (SELECT value FROM json_each($1))
				AND NOT EXISTS (SELECT 1 FROM places WHERE places MATCH '"' || word || '"');
			INSERT INTO grams (grams, rowid, word) SELECT 'delete', id, word FROM unused ORDER BY id;
			DELETE FROM vocabulary WHERE id IN (SELECT id FROM unused)`, vocabulary)
	}
	rewrite("grams")
	return err
}
