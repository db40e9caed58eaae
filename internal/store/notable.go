package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/talaria/talaria/core"
)

// Notable is an entry that a person may want to hear of.
type Notable struct {
	core.Entry
	Session, Title, Source string
}

// notable leaves out sessions that are not listed, and the entries that a branch has copied.
func (s *Store) notable(ctx context.Context, since time.Time, where string) ([]Notable, error) {
	return query(ctx, s, func(rows *sql.Rows) (n Notable, err error) {
		n.Entry, err = scanEntryAnd(rows, &n.Session, &n.Title, &n.Source)
		return n, err
	}, `SELECT seq, entries.parent, time, kind, body, sessions.id, title, source
		FROM entries `+s.either("INDEXED BY entries_notable", "")+` JOIN sessions ON n = session
		WHERE kind IN ('ask', 'answer', 'end') AND time >= $1 AND time >= created AND source NOT IN ('tool', $2, $3) AND `+where+`
		ORDER BY entries.id`, since.UnixMilli(), SubagentSource, ReviewSource)
}

// Ends returns those of the turns that have ended since a time, oldest first.
func (s *Store) Ends(ctx context.Context, since time.Time) ([]Notable, error) {
	return s.notable(ctx, since, "kind = 'end'")
}

// OpenAsks returns the questions put since a time that can still be answered, oldest first.
func (s *Store) OpenAsks(ctx context.Context, since time.Time) (open []Notable, _ error) {
	all, err := s.notable(ctx, since, `kind <> 'end' AND NOT EXISTS
		(SELECT 1 FROM entries AS later WHERE later.session = entries.session AND later.seq > entries.seq AND later.kind IN ('end', 'rewind'))`)
	for _, n := range all {
		switch body := n.Body.(type) {
		case core.Ask:
			if time.Now().Before(body.Expires) {
				open = append(open, n)
			}
		case core.Answer:
			open = slices.DeleteFunc(open, func(o Notable) bool { return o.Session == n.Session && o.Body.(core.Ask).ID == body.Ask })
		}
	}
	return open, err
}

// EndedRuns returns the runs of jobs that have ended since a time, oldest first.
func (s *Store) EndedRuns(ctx context.Context, since time.Time) ([]Run, error) {
	return s.runs(ctx, "ended >= $1 ORDER BY ended", since.UnixMilli())
}
