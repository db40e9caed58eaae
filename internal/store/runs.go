package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"time"

	"github.com/talaria/talaria/internal/sqlite"
)

// Schedule is what running a job has changed.
type Schedule struct {
	Job, Spec, Seed, Zone string
	// Next is zero for never.
	Next                time.Time
	Completed, Failures int
}

// Schedules returns them by job.
func (s *Store) Schedules(ctx context.Context) (map[string]Schedule, error) {
	all := map[string]Schedule{}
	_, err := query(ctx, s, func(rows *sql.Rows) (r Schedule, err error) {
		err = rows.Scan(&r.Job, &r.Spec, &r.Seed, &r.Zone, millis{&r.Next}, &r.Completed, &r.Failures)
		all[r.Job] = r
		return r, err
	}, "SELECT job, spec, seed, zone, next, completed, failures FROM schedules")
	return all, err
}

// Reschedule stores schedules that were worked out anew. One that another process has stored meanwhile stays.
func (s *Store) Reschedule(ctx context.Context, changed []Schedule) error {
	var all []work
	for _, r := range changed {
		all = append(all, statement(`INSERT INTO schedules (job, spec, seed, zone, next, completed) VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (job)
			DO UPDATE SET spec = $2, seed = $3, zone = $4, next = $5, completed = $6, failures = 0 WHERE schedules.spec <> $2 OR schedules.seed <> $3`,
			r.Job, r.Spec, r.Seed, r.Zone, toMillis(r.Next), r.Completed))
	}
	return s.all(ctx, all...)
}

// Unschedule forgets a job that was removed. A run that has begun goes on.
func (s *Store) Unschedule(ctx context.Context, job string) error {
	return s.all(ctx, statement("DELETE FROM schedules WHERE job = $1", job))
}

// Claim is a slot that is due, and the one after it.
type Claim struct {
	Job       string
	Due, Next time.Time
}

const noOpenRun = "NOT EXISTS (SELECT 1 FROM runs WHERE job = $1 AND ended = 0) ON CONFLICT DO NOTHING"

// Claim makes a run of each slot that no one else has claimed, unless its job is still running.
func (s *Store) Claim(ctx context.Context, claims []Claim) error {
	var all []work
	for _, c := range claims {
		key := rand.Text()
		all = append(all,
			statement("UPDATE schedules SET next = next WHERE job = $1", c.Job), // one claimant at a time, in a database with row locks too
			statement("INSERT INTO runs (key, job, due, state) SELECT $3, job, next, 'claimed' FROM schedules WHERE job = $1 AND next = $2 AND "+noOpenRun, c.Job, c.Due.UnixMilli(), key),
			statement("UPDATE schedules SET next = $2, completed = completed + 1 WHERE job = $1 AND EXISTS (SELECT 1 FROM runs WHERE key = $3)", c.Job, toMillis(c.Next), key))
	}
	return s.all(ctx, all...)
}

// Trigger makes a run outside the schedule, unless the job is running.
func (s *Store) Trigger(ctx context.Context, job string, now time.Time) error {
	return s.all(ctx, statement("INSERT INTO runs (key, job, due, state) SELECT $3, $1, $2, 'claimed' WHERE "+noOpenRun, job, now.UnixMilli(), rand.Text()))
}

// Run is one of a job. Its State goes from "claimed" through "script" and "agent" to "ok", "silent" or "error".
type Run struct {
	Key     string    `json:"id"`
	Job     string    `json:"job_id"`
	Due     time.Time `json:"due"`
	Began   time.Time `json:"began,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
	State   string    `json:"status"`
	Session string    `json:"session,omitempty"`
	Text    string    `json:"error,omitempty"`
}

func (s *Store) runs(ctx context.Context, where string, args ...any) ([]Run, error) {
	return query(ctx, s, func(rows *sql.Rows) (r Run, err error) {
		err = rows.Scan(&r.Key, &r.Job, millis{&r.Due}, millis{&r.Began}, millis{&r.Ended}, &r.State, &r.Session, &r.Text)
		return r, err
	}, "SELECT key, job, due, began, ended, state, session, text FROM runs WHERE "+where, args...)
}

// OpenRuns returns those that have not ended.
func (s *Store) OpenRuns(ctx context.Context) ([]Run, error) { return s.runs(ctx, "ended = 0") }

// Runs returns a job's newest, or with "" those of all.
func (s *Store) Runs(ctx context.Context, job string, limit int) ([]Run, error) {
	if job == "" {
		return s.runs(ctx, "TRUE ORDER BY id DESC LIMIT $1", uint32(limit))
	}
	return s.runs(ctx, "job = $1 ORDER BY id DESC LIMIT $2", job, uint32(limit))
}

// SaveRun records a run's progress. The letters that tell of its end are stored with it.
func (s *Store) SaveRun(ctx context.Context, r Run, letters ...Letter) error {
	all := []work{statement("UPDATE runs SET began = $2, ended = $3, state = $4, session = $5, text = $6 WHERE key = $1",
		r.Key, toMillis(r.Began), toMillis(r.Ended), r.State, r.Session, r.Text)}
	if !r.Ended.IsZero() {
		all = append(all, statement("UPDATE schedules SET failures = CASE WHEN $2 THEN failures + 1 ELSE 0 END WHERE job = $1", r.Job, r.State == "error"))
	}
	for _, l := range letters {
		all = append(all, l.insert())
	}
	return s.all(ctx, all...)
}

// Failures counts a job's newest runs that failed in a row.
func (s *Store) Failures(ctx context.Context, job string) (int, error) {
	counts, err := query(ctx, s, sqlite.Column[int], "SELECT failures FROM schedules WHERE job = $1", job)
	return append(counts, 0)[0], err
}
