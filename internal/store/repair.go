package store

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/sqlite"
)

// maxMisses is how many unreadable rows in a row end the search for more.
const maxMisses = 10_000

// Salvage is what came of a repair.
type Salvage struct {
	Damaged bool   `json:"damaged"`
	Copy    string `json:"copy,omitempty"`
	// Whole and Partial count the sessions that were saved, and Lost those that were not.
	Whole   int `json:"whole"`
	Partial int `json:"partial"`
	Lost    int `json:"lost"`
}

// Repair checks a home's database, and if it is damaged builds a new one from what can be read.
func Repair(ctx context.Context, home string) (report Salvage, err error) {
	old := at(home, filepath.Join(home, File))
	defer old.db.Close()
	if old.knownDamage() == nil {
		if err := old.check(ctx); err == nil {
			return report, errors.Join(os.RemoveAll(old.index.Path), old.Index(ctx))
		} else if _ = old.markDamaged(err); old.knownDamage() == nil {
			return report, err
		}
	}
	kept, _ := os.ReadFile(filepath.Join(home, damageMark))
	report.Damaged, report.Copy = true, string(kept)
	dir, err := os.MkdirTemp(home, ".repair-")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(dir)
	fresh, err := Open(ctx, dir, "")
	if err != nil {
		return report, err
	}
	if err := errors.Join(fresh.Close(), old.db.Close()); err != nil {
		return report, err
	}
	wreck, err := patchedCopy(home, dir)
	if err == nil {
		fresh, err = Open(ctx, dir, "")
	}
	if err != nil {
		return report, err
	}
	if err := errors.Join(wreck.salvage(ctx, fresh, &report), fresh.Close(), wreck.db.Close()); err != nil {
		return report, err
	}
	return report, Replace(ctx, home, filepath.Join(dir, File))
}

// patchedCopy copies a home's database below dir, and mends what would keep SQLite from
// reading any of it: a broken header, for which dir's database gives one, or a lost end.
func patchedCopy(home, dir string) (*Store, error) {
	const header, pageCountAt, pageSize = 100, 28, 4096
	to := filepath.Join(dir, "wreck")
	healthy, err := os.ReadFile(filepath.Join(dir, File))
	if err = errors.Join(err, os.Mkdir(to, 0o700), copyFile(home, to, File), copyFile(home, to, File+"-wal")); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(to, File), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	pages := (size + pageSize - 1) / pageSize
	binary.BigEndian.PutUint32(healthy[pageCountAt:], uint32(pages+int64(len(healthy))/pageSize)) // room for every table's root
	if err == nil {
		_, err = f.WriteAt(healthy[:header], 0)
	}
	return at(to, filepath.Join(to, File)), errors.Join(err, f.Truncate(pages*pageSize+int64(len(healthy))), f.Close())
}

func (s *Store) check(ctx context.Context) error {
	verdict, err := sqlite.Query(ctx, s.db, sqlite.Column[string], "PRAGMA integrity_check(1)")
	if err == nil && verdict[0] != "ok" {
		err = errors.New(verdict[0])
	}
	return err
}

// salvage trusts no index and goes row by row, so that a bad page costs only what is on it.
func (s *Store) salvage(ctx context.Context, fresh *Store, report *Salvage) error {
	names, _ := s.readable(ctx, "SELECT n, id FROM sessions WHERE n > $1 ORDER BY n")
	owners, order := s.readable(ctx, "SELECT id, session FROM entries WHERE id > $1 ORDER BY id")
	rows := map[string][]int64{}
	for _, id := range order {
		rows[owners[id]] = append(rows[owners[id]], id)
	}
	for n := range names {
		if rows[fmt.Sprint(n)] == nil {
			report.Lost++
		}
	}
	for _, n := range slices.Sorted(maps.Keys(rows)) {
		var log []core.Entry
		for _, id := range rows[n] {
			one, _ := query(ctx, s, scanEntry, "SELECT "+entryColumns+" FROM entries WHERE id = $1", id)
			log = append(log, one...)
		}
		key, _ := strconv.ParseInt(n, 10, 64)
		if err := s.salvageSession(ctx, fresh, names[key], log, report); err != nil {
			return err
		}
	}
	fresh.db.SetMaxOpenConns(1) // an attachment is one connection's
	for _, statement := range []string{"ATTACH $1 AS old", "INSERT INTO calls SELECT * FROM old.calls", "INSERT INTO changes SELECT * FROM old.changes",
		"INSERT INTO arrivals SELECT * FROM old.arrivals", "INSERT INTO outbox SELECT * FROM old.outbox", "INSERT INTO marks SELECT * FROM old.marks",
		"INSERT INTO schedules SELECT * FROM old.schedules", "INSERT INTO runs SELECT * FROM old.runs",
		"INSERT INTO api_keys SELECT * FROM old.api_keys", "INSERT INTO api_requests SELECT * FROM old.api_requests"} {
		_, _ = fresh.db.ExecContext(ctx, statement, filepath.Join(s.home, File)) // as far as they can be read
	}
	return nil
}

// readable returns the pairs of row id and value that a query can reach, and the ids in order.
func (s *Store) readable(ctx context.Context, text string) (values map[int64]string, ids []int64) {
	values = map[int64]string{}
	for after, misses := int64(0), 0; misses < maxMisses; after, misses = after+1, misses+1 {
		found, err := sqlite.Query(ctx, s.db, func(rows *sql.Rows) (id int64, err error) {
			var value string
			if err = rows.Scan(&id, &value); err == nil {
				values[id] = value
			}
			return id, err
		}, text, after)
		if ids = append(ids, found...); err == nil {
			break
		} else if found != nil {
			after, misses = max(after, found[len(found)-1]), 0
		}
	}
	return values, ids
}

func (s *Store) salvageSession(ctx context.Context, fresh *Store, id string, log []core.Entry, report *Salvage) error {
	if log == nil {
		report.Lost++
		return nil
	}
	row, _ := s.Get(ctx, id)
	if row.ID == "" {
		row = Session{ID: cmp.Or(id, NewID(log[0].Time)), Created: log[0].Time, Updated: log[len(log)-1].Time}
	}
	heads, _ := query(ctx, s, sqlite.Column[int64], "SELECT coalesce(max(seq), 0) FROM entries WHERE session = "+number, id)
	whole := int64(len(log)) >= slices.Max(append(heads, log[len(log)-1].Seq))
	if _, ok := log[0].Body.(core.Setup); !ok {
		log = slices.Insert(log, 0, core.Entry{Seq: 1, Time: row.Created, Body: core.Setup{Source: row.Source, Dir: row.Dir, Model: row.Model}})
	}
	if whole {
		report.Whole++
	} else {
		report.Partial++
		log = session.Closed(log, time.Now())
	}
	err := fresh.Put(ctx, row, log)
	waiting, _ := s.Inbox(ctx, id)
	for i := 0; i < len(waiting) && err == nil; i++ {
		_, err = fresh.Submit(ctx, row.ID, waiting[i].Input, row.Updated)
	}
	return err
}
