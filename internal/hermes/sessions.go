package hermes

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/textfile"
)

// sessions reads a copy of the database: merely opening the original would touch its side files.
func (h *home) sessions(ctx context.Context) (err error) {
	if _, err := os.Stat(filepath.Join(h.from, store.File)); err != nil {
		return nil // a profile that was never used
	}
	dir, err := os.MkdirTemp("", "talaria-migrate")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := copyDatabase(h.from, dir); err != nil {
		return err
	}
	theirs := sqlite.Open(filepath.Join(dir, store.File))
	defer theirs.Close()
	heads, err := rows(ctx, theirs, "SELECT * FROM sessions ORDER BY started_at, id")
	if err != nil {
		return err
	}
	var ours *store.Store
	if _, missing := os.Stat(filepath.Join(h.to, store.File)); !h.DryRun || missing == nil {
		if ours, err = store.Open(ctx, h.to); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, ours.Close()) }()
	}
	sessions, messages, next := h.row("sessions"), h.row("messages"), successors(heads)
	for i, head := range heads {
		if err := ctx.Err(); err != nil {
			return err
		}
		h.Progress(fmt.Sprintf("%s: session %d of %d", h.profile, i+1, len(heads)))
		said, err := rows(ctx, theirs, "SELECT * FROM messages WHERE session_id = $1 ORDER BY id", head["id"])
		s, count := convert(head, said)
		if err = cmp.Or(err, s.Check()); err != nil {
			sessions.leave(1, fmt.Sprintf("%s cannot be read: %v", s.ID, err))
			continue
		}
		s.Next = next[s.ID]
		switch outcome, err := h.put(ctx, ours, s, head); {
		case err != nil:
			return err
		case outcome == came:
			sessions.Came, messages.Came = sessions.Came+1, messages.Came+count
		case outcome == there:
			sessions.There, messages.There = sessions.There+1, messages.There+count
		default:
			sessions.leave(1, s.ID+" has gone on here, and is kept as it is")
			messages.leave(count, "")
		}
		messages.leave(len(said)-count, "system messages are left out")
	}
	if h.DryRun {
		return nil
	}
	h.Progress(h.profile + ": indexing")
	return ours.Index(ctx)
}

type outcome int

const (
	came outcome = iota
	there
	differs
)

// put stores a session. One that has grown in Hermes replaces our copy, if that was never resumed.
func (h *home) put(ctx context.Context, ours *store.Store, s archive.Session, head row) (outcome, error) {
	if ours == nil {
		return came, nil
	}
	old, err := ours.Get(ctx, s.ID)
	isNew := errors.Is(err, store.ErrNoSession)
	switch {
	case err != nil && !isNew:
		return 0, err
	case isNew:
	case old.Dir != "" && !s.Updated.After(old.Updated), old.Updated.Equal(s.Updated) && old.Next == s.Next:
		return there, nil
	case old.Dir != "" || old.Updated.After(s.Updated):
		return differs, nil
	}
	if h.DryRun {
		return came, nil
	}
	if isNew {
		usage := core.Usage{CacheRead: int(head.number("cache_read_tokens")), CacheWrite: int(head.number("cache_write_tokens")), Output: int(head.number("output_tokens"))}
		usage.Input, usage.Cost = int(head.number("input_tokens"))+usage.CacheRead+usage.CacheWrite, cmp.Or(head.number("actual_cost_usd"), head.number("estimated_cost_usd"))
		if err = nil; usage.Input > 0 {
			err = ours.Record(ctx, spend.Call{Scope: spend.Scope{Session: s.ID, Source: head.text("source")}, Usage: usage, Time: s.Created, Model: "hermes/" + head.text("model"), Priced: usage.Cost > 0})
		}
	} else if err = ours.Delete(ctx, []string{s.ID}); old.Named == store.ByPerson {
		s.Title, s.Named = old.Title, old.Named
	}
	if err != nil {
		return 0, err
	}
	return came, ours.Put(ctx, s.Session, s.Entries)
}

// successors finds the child in which each compressed session went on. Other children are branches and subagents.
func successors(heads []row) map[string]string {
	ended, next := map[string]float64{}, map[string]string{}
	for _, head := range heads {
		if head.text("end_reason") == "compression" {
			ended[head.id("id")] = head.number("ended_at")
		}
	}
	for _, head := range heads {
		parent := head.id("parent_session_id")
		if at, compressed := ended[parent]; compressed && head.number("started_at") >= at && next[parent] == "" && parent != head.id("id") {
			next[parent] = head.id("id")
		}
	}
	return next
}

func rows(ctx context.Context, db *sql.DB, query string, args ...any) ([]row, error) {
	return sqlite.Query(ctx, db, func(found *sql.Rows) (row, error) {
		names, err := found.Columns()
		values, r := make([]any, len(names)), row{}
		for i := range values {
			values[i] = new(any)
		}
		err = cmp.Or(err, found.Scan(values...))
		for i, name := range names {
			r[name] = *values[i].(*any)
		}
		return r, err
	}, query, args...)
}

// copyDatabase tries until Hermes has written nothing meanwhile.
func copyDatabase(from, to string) error {
	names := []string{store.File, store.File + "-wal", store.File + "-journal"}
	state := func() (all string) {
		for _, name := range names {
			if info, err := os.Stat(filepath.Join(from, name)); err == nil {
				all += fmt.Sprint(name, info.Size(), info.ModTime())
			}
		}
		return all
	}
	for range 5 {
		before := state()
		for _, name := range names {
			if err := cmp.Or(os.RemoveAll(filepath.Join(to, name)), textfile.Copy(filepath.Join(from, name), filepath.Join(to, name))); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if state() == before {
			return nil
		}
	}
	return errors.New("it keeps changing; stop Hermes, and run this again")
}
