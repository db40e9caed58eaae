package store

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/search"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/sqlite"
)

const (
	// number stands for the row of the session whose id is the first argument.
	number       = "(SELECT n FROM sessions WHERE id = $1)"
	entryColumns = `seq, entries.parent, time, kind,
		coalesce(entries.body, (SELECT body FROM setups WHERE hash = (SELECT setup FROM sessions WHERE n = session)))`
	fromLog = "SELECT " + entryColumns + " FROM entries WHERE session = " + number
)

// Append commits entries and, if takes is not empty, removes the input with
// that key from the inbox. Both happen or neither does. A sequence number that
// is already used fails the commit, which stops a second driver.
func (s *Store) Append(ctx context.Context, session string, entries []core.Entry, takes string) error {
	var newest int64
	// A message has no effect until a call starts or its turn ends, and those commits take it to the disk.
	if s.hasLog && !slices.ContainsFunc(entries, func(e core.Entry) bool { return e.Body.Kind() != "message" }) {
		ctx = sqlite.Unsynced(ctx)
	}
	err := s.write(ctx, func(ctx context.Context, tx *sql.Tx) (err error) {
		if newest, err = s.insertEntries(ctx, tx, session, entries); err == nil && takes != "" {
			_, err = tx.ExecContext(ctx, "UPDATE inbox SET input = NULL WHERE session = "+number+" AND key = $2", session, takes)
		}
		return err
	})
	if err == nil && s.Cluster == nil && newest/indexEvery > (newest-int64(len(entries)))/indexEvery {
		// A failure shows when a search catches up.
		s.indexing.Go(func() { _ = s.index.Advance(context.Background(), 4*indexEvery) })
	}
	return err
}

func (s *Store) insertEntries(ctx context.Context, tx *sql.Tx, session string, entries []core.Entry) (newest int64, err error) {
	const insert = "INSERT INTO entries (session, seq, parent, time, kind, body) VALUES (" + number + ", $2, $3, $4, $5, $6) RETURNING id, (SELECT source FROM sessions WHERE n = session)"
	for _, e := range entries {
		var body any
		if _, apart := e.Body.(core.Setup); !apart {
			text, err := encode(e.Body)
			if body = pack(text); err != nil {
				return 0, err
			}
		}
		var source string
		err := tx.QueryRowContext(ctx, insert, session, e.Seq, e.Parent, e.Time.UnixMilli(), e.Body.Kind(), body).Scan(&newest, &source)
		if err == nil && s.Cluster != nil && source != ReviewSource {
			if doc := document(newest, e.Body, session, source); doc.Text != "" {
				err = search.Table{}.Add(ctx, tx, doc)
			}
		}
		if err != nil {
			return 0, err
		}
	}
	return newest, nil
}

// Entries returns a session's entries that come after the given one.
func (s *Store) Entries(ctx context.Context, session string, after int64) ([]core.Entry, error) {
	entries, err := query(ctx, s, scanEntry, fromLog+" AND seq > $2 ORDER BY seq", session, after)
	if err == nil && after == 0 && len(entries) == 0 {
		return nil, noSession(session)
	}
	return entries, err
}

func scanEntry(rows *sql.Rows) (core.Entry, error) { return scanEntryAnd(rows) }

// scanEntryAnd reads entryColumns, and then more.
func scanEntryAnd(rows *sql.Rows, more ...any) (core.Entry, error) {
	var (
		e      core.Entry
		millis int64
		kind   string
		body   sql.RawBytes
	)
	err := rows.Scan(append([]any{&e.Seq, &e.Parent, &millis, &kind, &body}, more...)...)
	if err == nil {
		e.Time = time.UnixMilli(millis)
		e.Body, err = unpack(kind, body)
	}
	return e, err
}

// Backwards yields a session's entries from the given one down; 0 means the newest.
func (s *Store) Backwards(ctx context.Context, session string, from int64) iter.Seq2[core.Entry, error] {
	return func(yield func(core.Entry, error) bool) {
		for next := orNewest(from); next > 0; {
			page, err := query(ctx, s, scanEntry, fromLog+" AND seq <= $2 ORDER BY seq DESC LIMIT 256", session, next)
			if err == nil && page == nil {
				err = noSession(session)
			}
			if err != nil {
				yield(core.Entry{}, err)
				return
			}
			for _, e := range page {
				if next = e.Seq - 1; !yield(e, nil) {
					return
				}
			}
		}
	}
}

func orNewest(seq int64) int64 {
	if seq <= 0 {
		return math.MaxInt64
	}
	return seq
}

// Load folds a session's log up to an entry; 0 means the newest.
func (s *Store) Load(ctx context.Context, id string, upTo int64) (session.State, error) {
	if upTo == 0 { // fixed first, or a switch could slip between the two reads
		heads, err := query(ctx, s, sqlite.Column[int64], "SELECT coalesce(max(seq), 0) FROM entries WHERE session = "+number, id)
		if err != nil {
			return session.State{}, err
		}
		upTo = heads[0]
	}
	choices, err := s.Choices(ctx, id)
	if err != nil {
		return session.State{}, err
	}
	if upTo == 1 {
		var fresh session.State
		fresh.Apply(choices[0])
		return fresh, nil
	}
	return session.Load(choices, s.Backwards(ctx, id, upTo))
}

// BeforeLastTurn returns the entry after which the newest turn began, or was taken back.
func (s *Store) BeforeLastTurn(ctx context.Context, id string) (int64, error) {
	seqs, err := query(ctx, s, sqlite.Column[int64], `SELECT CASE kind WHEN 'end' THEN seq ELSE seq - 1 END FROM entries
		WHERE session = `+number+` AND kind IN ('end', 'rewind')
		AND seq <= (SELECT seq FROM entries WHERE session = `+number+` AND kind IN ('message', 'rewind') ORDER BY seq DESC LIMIT 1)
		ORDER BY seq DESC LIMIT 1`, id)
	return append(seqs, 1)[0], err
}

// Choices returns a session's setup, switches and goals, oldest first.
func (s *Store) Choices(ctx context.Context, session string) ([]core.Entry, error) {
	entries, err := query(ctx, s, scanEntry, fromLog+" AND kind IN ('setup', 'switch', 'goal') ORDER BY seq", session)
	if err == nil && len(entries) == 0 {
		return nil, noSession(session)
	}
	return entries, err
}

// Around returns a message or a result, and up to n on each side of it.
func (s *Store) Around(ctx context.Context, session string, seq int64, n int) ([]core.Entry, error) {
	const said = fromLog + " AND kind IN ('message', 'result') AND seq "
	return query(ctx, s, scanEntry, fmt.Sprintf(`SELECT * FROM (%s <= $2 ORDER BY seq DESC LIMIT %d + 1) AS earlier
		UNION ALL SELECT * FROM (%[1]s > $2 ORDER BY seq LIMIT %d) AS later ORDER BY 1`, said, n), session, seq)
}

// RecentMessages returns those of a source's sessions, newest first.
func (s *Store) RecentMessages(ctx context.Context, source string, limit int) ([]core.Entry, error) {
	return query(ctx, s, scanEntry, "SELECT "+entryColumns+` FROM entries WHERE kind = 'message'
		AND session IN (SELECT n FROM sessions WHERE source = $1 ORDER BY updated DESC NULLS LAST LIMIT 200) ORDER BY id DESC LIMIT $2`, source, limit)
}
