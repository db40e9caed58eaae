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
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/archive"
	"github.com/talaria/talaria/internal/settings"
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
	if _, missing := os.Stat(filepath.Join(h.to, store.File)); !h.DryRun || missing == nil || settings.SharesDatabase(h.to) {
		if ours, err = settings.OpenStore(ctx, h.to); err != nil {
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
		if err := h.put(ctx, ours, s, head); err != nil {
			return err
		}
		if slices.ContainsFunc(s.Entries, func(e core.Entry) bool { r, ok := e.Body.(core.Result); return ok && r.Call == "" }) {
			messages.note("a tool result that has no call is kept for search, but never sent to a model", s.ID)
		}
		messages.leave(len(said)-count, "system messages are left out")
	}
	if h.DryRun {
		return nil
	}
	h.Progress(h.profile + ": indexing")
	return ours.Index(ctx)
}

// put stores and counts a session. One that has grown in Hermes replaces our copy if that
// was never resumed, and otherwise comes as a branch of it.
func (h *home) put(ctx context.Context, ours *store.Store, s archive.Session, head row) error {
	sessions, messages, key, theirs := h.row("sessions"), h.row("messages"), "session "+s.ID, spoken(s.Entries)
	old, mine, err := stored(ctx, ours, cmp.Or(h.before[key], s.ID))
	if err != nil {
		return err
	}
	shared := 0
	for shared < min(len(mine), len(theirs)) && mine[shared] == theirs[shared] {
		shared++
	}
	replaces := old.ID != "" && old.Dir == "" && shared == len(mine)
	switch setup := s.Entries[0].Body.(core.Setup); {
	case old.ID == "" && h.cameBefore(key):
		sessions.leave(1, whyRemoved, s.ID)
		messages.leave(len(theirs), "")
		return nil
	case old.ID == "":
	case shared == len(theirs) && (!replaces || old.Next == s.Next):
		sessions.There, messages.There, h.came[key] = sessions.There+1, messages.There+shared, old.ID
		return nil
	case replaces:
		if old.Named == store.ByPerson {
			s.Title, s.Named = old.Title, old.Named
		}
		s.ID, setup.Parent = old.ID, old.Parent
		s.Entries[0].Body = setup
	default:
		s.ID, s.Title = fmt.Sprintf("%.100s_%.8s", s.ID, digest(strings.Join(theirs, ""))), fmt.Sprintf("%.80s (from Hermes)", cmp.Or(s.Title, s.ID))
		setup.Parent = old.ID
		s.Entries[0].Body = setup
		sessions.note("it has gone on both here and in Hermes, so Hermes's side is a branch", s.ID)
	}
	switch {
	case h.DryRun:
	case replaces:
		delete(h.came, key) // a failure from here on must not pass for the user's deleting it
		err = cmp.Or(ours.Delete(ctx, []string{s.ID}), ours.Put(ctx, s.Session, s.Entries))
	case old.ID == "":
		if err = ours.Put(ctx, s.Session, s.Entries); err == nil {
			err = bill(ctx, ours, s, head)
		}
	default:
		if err = ours.Put(ctx, s.Session, s.Entries); errors.Is(err, store.ErrExists) {
			err, shared = nil, len(theirs) // the record was lost, and the branch was not
		}
	}
	if err == nil {
		sessions.Came, h.came[key] = sessions.Came+1, s.ID
		messages.Came, messages.There = messages.Came+len(theirs)-shared, messages.There+shared
	}
	return err
}

// stored returns our copy of a session and its messages, or nothing if there is none.
func stored(ctx context.Context, ours *store.Store, id string) (store.Session, []string, error) {
	if ours == nil {
		return store.Session{}, nil, nil
	}
	s, err := ours.Get(ctx, id)
	if errors.Is(err, store.ErrNoSession) {
		return s, nil, nil
	}
	entries, failure := ours.Entries(ctx, id, 0)
	return s, spoken(entries), cmp.Or(err, failure)
}

// spoken writes each message so that two logs can be compared. Their times cannot tell:
// they say only which side spoke last.
func spoken(entries []core.Entry) (all []string) {
	for _, e := range entries {
		switch body := e.Body.(type) {
		case core.Message:
			all = append(all, fmt.Sprint(body.Role, len(body.Calls()), body.Text()))
		case core.Result:
			if body.Status == core.StatusOK { // the others only close a call that was cut off
				all = append(all, body.Text)
			}
		}
	}
	return all
}

func bill(ctx context.Context, ours *store.Store, s archive.Session, head row) error {
	usage := core.Usage{CacheRead: int(head.number("cache_read_tokens")), CacheWrite: int(head.number("cache_write_tokens")), Output: int(head.number("output_tokens"))}
	usage.Input, usage.Cost = int(head.number("input_tokens"))+usage.CacheRead+usage.CacheWrite, cmp.Or(head.number("actual_cost_usd"), head.number("estimated_cost_usd"))
	if usage.Input <= 0 {
		return nil
	}
	return ours.Record(ctx, spend.Call{Scope: spend.Scope{Session: s.ID, Source: head.text("source")}, Usage: usage, Time: s.Created, Model: "hermes/" + head.text("model"), Priced: usage.Cost > 0})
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
