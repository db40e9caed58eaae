package queue

import (
	"context"
	"database/sql"
	"time"

	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/sqlite"
)

// The states of a node.
const (
	Serving  = "serving"
	Draining = "draining"
)

// Status is a cluster as its database has it.
type Status struct {
	Database string `json:"database"`
	Nodes    []Node `json:"nodes"`
	Queue    []Work `json:"queue"`
}

// Node is a gateway. Bots are the platforms to which it has the one connection.
type Node struct {
	Name    string    `json:"name"`
	PID     int       `json:"pid"`
	State   string    `json:"state"`
	Since   time.Time `json:"since"`
	Silent  float64   `json:"silent_seconds"`
	Leader  bool      `json:"leader"`
	Running int       `json:"running"`
	Bots    string    `json:"bots,omitempty"`
}

// Work counts the jobs of one kind. Waited is for the oldest that waits.
type Work struct {
	Kind    string  `json:"kind"`
	Waiting int     `json:"waiting"`
	Running int     `json:"running"`
	Failing int     `json:"failing"`
	Waited  float64 `json:"waited_seconds"`
}

// BotLock and a platform's name make the lock of the node that has its connection.
const BotLock = "bot:"

// Inspect reads it.
func Inspect(ctx context.Context, db *postgres.DB) (s Status, err error) {
	s.Database = db.Where()
	if _, err = db.Reap(ctx); err != nil {
		return s, err
	}
	if joined, err := sqlite.Query(ctx, db, sqlite.Column[bool], "SELECT to_regclass('river_leader') IS NOT NULL"); err != nil || !joined[0] {
		return s, postgres.Explain(err)
	}
	s.Nodes, err = sqlite.Query(ctx, db, func(rows *sql.Rows) (n Node, err error) {
		err = rows.Scan(&n.Name, &n.PID, &n.State, &n.Since, &n.Silent, &n.Leader, &n.Running, &n.Bots)
		return n, err
	}, `SELECT node, pid, state, began, extract(epoch FROM now() - beat)::float8, worker IN (SELECT leader_id FROM river_leader),
		(SELECT count(*) FROM river_job j WHERE j.state = 'running' AND attempted_by[cardinality(attempted_by)] = worker),
		(SELECT coalesce(string_agg(substr(name, length($1) + 1), ', ' ORDER BY name), '') FROM locks WHERE life = id AND starts_with(name, $1))
		FROM lives WHERE state <> '' ORDER BY node`, BotLock)
	if err == nil {
		s.Queue, err = sqlite.Query(ctx, db, func(rows *sql.Rows) (w Work, err error) {
			err = rows.Scan(&w.Kind, &w.Waiting, &w.Running, &w.Failing, &w.Waited)
			return w, err
		}, `SELECT split_part(args->>'lock', ':', 1), count(*) FILTER (WHERE state <> 'running'), count(*) FILTER (WHERE state = 'running'),
			count(*) FILTER (WHERE state <> 'running' AND errors IS NOT NULL),
			greatest(extract(epoch FROM now() - min(scheduled_at) FILTER (WHERE state <> 'running')), 0)::float8
			FROM river_job WHERE state IN ('available', 'running', 'retryable', 'scheduled') GROUP BY 1 ORDER BY 1`)
	}
	return s, postgres.Explain(err)
}
