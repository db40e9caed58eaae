package store

import (
	"context"
	"database/sql"
	"time"
)

// The states of a letter.
const (
	Waiting = "waiting"
	Sent    = "sent"
	Failed  = "failed"
)

// Letter is an outgoing message.
type Letter struct {
	ID int64
	// Key makes posting it again harmless.
	Key  string
	Time time.Time
	Target
	Mirror bool
	Body   string
	State  string
	Parts  int
	Error  string
}

func (l Letter) insert() work {
	return statement("INSERT INTO outbox (key, time, platform, chat, thread, mirror, body) VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
		l.Key, time.Now().UnixMilli(), l.Platform, l.Chat, l.Thread, l.Mirror, l.Body)
}

// Post stores a letter. If it takes the place of a session's draft, that is named too.
func (s *Store) Post(ctx context.Context, l Letter, draftOf string) error {
	return s.all(ctx, l.insert(), statement("UPDATE routes SET draft = '' WHERE session = "+number, draftOf))
}

func (s *Store) letters(ctx context.Context, where string, args ...any) ([]Letter, error) {
	return query(ctx, s, func(rows *sql.Rows) (l Letter, err error) {
		err = rows.Scan(&l.ID, &l.Key, millis{&l.Time}, &l.Platform, &l.Chat, &l.Thread, &l.Mirror, &l.Body, &l.State, &l.Parts, &l.Error)
		return l, err
	}, "SELECT id, key, time, platform, chat, thread, mirror, body, state, parts, error FROM outbox WHERE "+where, args...)
}

// Letter returns the one with a key. Its ID is 0 if there is none.
func (s *Store) Letter(ctx context.Context, key string) (Letter, error) {
	all, err := s.letters(ctx, "key = $1", key)
	return append(all, Letter{})[0], err
}

// Letters returns those whose keys begin alike.
func (s *Store) Letters(ctx context.Context, prefix string) ([]Letter, error) {
	return s.letters(ctx, "key >= $1 AND key < $1 || '~' ORDER BY key", prefix)
}

// NextLetter returns the oldest that waits for a chat or its threads. Its ID is 0 if there is none.
func (s *Store) NextLetter(ctx context.Context, to Target) (Letter, error) {
	all, err := s.letters(ctx, "platform = $1 AND chat = $2 AND state = 'waiting' ORDER BY id LIMIT 1", to.Platform, to.Chat)
	return append(all, Letter{})[0], err
}

// Mirrored returns the newest that others sent to a chat in a period, newest first.
func (s *Store) Mirrored(ctx context.Context, to Target, after, until time.Time, limit int) ([]Letter, error) {
	return s.letters(ctx, "platform = $1 AND chat = $2 AND mirror AND time > $3 AND time <= $4 AND thread IN ('', $5) AND state <> 'failed' ORDER BY time DESC LIMIT $6",
		to.Platform, to.Chat, after.UnixMilli(), until.UnixMilli(), to.Thread, limit)
}

// Backlog is what waits for one chat.
type Backlog struct {
	Target
	Count int
	Since time.Time
	Error string
}

// Backlogs returns one for each chat that has letters waiting.
func (s *Store) Backlogs(ctx context.Context) ([]Backlog, error) {
	return query(ctx, s, func(rows *sql.Rows) (b Backlog, err error) {
		err = rows.Scan(&b.Platform, &b.Chat, &b.Count, millis{&b.Since}, &b.Error)
		return b, err
	}, "SELECT platform, chat, count(*), min(time), max(error) FROM outbox WHERE state = 'waiting' GROUP BY platform, chat")
}

// Track records how far a letter has got.
func (s *Store) Track(ctx context.Context, l Letter) error {
	return s.all(ctx, statement(`UPDATE outbox SET state = $2, parts = $3, error = $4, body = CASE WHEN $2 = 'sent' AND NOT mirror THEN '' ELSE body END
		WHERE id = $1`, l.ID, l.State, l.Parts, l.Error))
}

// Resend makes a letter that failed wait again, for the chat that it now names.
func (s *Store) Resend(ctx context.Context, l Letter) error {
	return s.all(ctx, statement("UPDATE outbox SET state = 'waiting', error = '', parts = 0, time = $2, platform = $3, chat = $4, thread = $5 WHERE id = $1 AND state = 'failed'",
		l.ID, time.Now().UnixMilli(), l.Platform, l.Chat, l.Thread))
}
