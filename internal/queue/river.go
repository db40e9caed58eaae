package queue

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/postgres"
)

// maxWorkers is for each of a node's two queues. Most of them wait for a model.
const maxWorkers = 2000

// job names the lock that its worker holds: a kind, a colon and a key.
type job struct {
	Lock string `json:"lock"`
}

func (job) Kind() string { return "work" }

// node is a queue's place in a cluster.
type node struct {
	river.WorkerDefaults[job]
	q       *Queue
	db      *postgres.DB
	pool    *pgxpool.Pool
	river   *river.Client[pgx.Tx]
	leads   atomic.Bool
	trouble atomic.Pointer[error]
	tending sync.WaitGroup
}

// Join has work go through a shared database, if the store is one. It must return before any work is given.
func (q *Queue) Join() error {
	if q.Store.Cluster == nil {
		return nil
	}
	return q.connect((*node).prepare)
}

// Serve takes jobs from the database that was joined, if any, until intake ends.
func (q *Queue) Serve(intake context.Context) error {
	if q.node == nil {
		return nil
	}
	return postgres.Explain(q.node.start(intake))
}

// Delegate has [Kind.Ensure] give work to the nodes of a shared database, and takes none. leave stands in for Close.
func (q *Queue) Delegate() (leave func(), err error) {
	return func() { q.node.pool.Close() }, q.connect(func(n *node) (err error) {
		n.river, err = river.NewClient(riverpgxv5.New(n.pool), &river.Config{Schema: n.db.Schema, Logger: slog.New(warnings{q.Log.Handler()})})
		return err
	})
}

func (q *Queue) connect(prepare func(*node) error) (err error) {
	n := &node{q: q, db: q.Store.Cluster}
	config, _ := pgxpool.ParseConfig("") // its connection is replaced
	config.ConnConfig, config.MaxConns = n.db.Config.Copy(), 5
	config.ConnConfig.RuntimeParams["synchronous_commit"] = "off" // a job that is lost is made again
	if n.pool, err = pgxpool.NewWithConfig(q.Work, config); err != nil {
		return err
	}
	if err = prepare(n); err != nil {
		n.pool.Close()
		return postgres.Explain(err)
	}
	n.trouble.Store(new(error))
	q.node = n
	return nil
}

func (n *node) prepare() error {
	driver, log := riverpgxv5.New(n.pool), slog.New(warnings{n.q.Log.Handler()})
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Schema: n.db.Schema, Logger: log})
	if err != nil {
		return err
	}
	held, unlock, err := n.q.Store.Lock(n.q.Work, "river")
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(held, rivermigrate.DirectionUp, nil)
	if unlock(); err != nil {
		return err
	}
	workers := river.NewWorkers()
	river.AddWorker(workers, n)
	n.river, err = river.NewClient(driver, &river.Config{
		ID: rand.Text(), Schema: n.db.Schema, Logger: log, Workers: workers,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: maxWorkers}, queueOf(n.db.Node): {MaxWorkers: maxWorkers}},
		FetchCooldown: 2 * time.Millisecond, FetchPollInterval: 250 * time.Millisecond,
		// A turn may take any time. Its lock, not its age, shows that it is alive.
		JobTimeout: -1, RescueStuckJobsAfter: 365 * 24 * time.Hour,
		CompletedJobRetentionPeriod: time.Minute, ReindexerSchedule: river.NeverSchedule(),
	})
	return err
}

func (n *node) start(intake context.Context) error {
	if err := n.tend(intake); err != nil {
		return err
	}
	// A worker ends with Work, and River then records that.
	if err := n.river.Start(context.WithoutCancel(n.q.Work)); err != nil {
		return err
	}
	context.AfterFunc(intake, func() { _ = n.river.Stop(n.q.Work) }) // leave waits for it
	n.tending.Go(func() {
		for keyed.Sleep(n.q.Work, time.Second) {
			n.trouble.Store(new(postgres.Explain(n.tend(intake))))
		}
	})
	return nil
}

func (n *node) leave() {
	n.tending.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), 2*postgres.Lease)
	defer cancel()
	if err := cmp.Or(n.river.Stop(ctx), n.db.Announce(ctx, "", "")); err != nil {
		n.q.Log.Warn("the node left without notice, which the others will find out", "error", err)
		return
	}
	n.pool.Close()
}

// warnings keeps River's chatter out of the log.
type warnings struct{ slog.Handler }

func (warnings) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }

// queueOf names the queue of the jobs that prefer a node, as tend does.
func queueOf(node string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(node))) }

// tend is done each second by every node, since a new leader takes River up to 20 seconds to elect. It frees the locks of
// the dead, and gives the jobs that have no worker or no node back to everyone. While no leader is serving, all lead.
func (n *node) tend(intake context.Context) error {
	ctx, cancel := context.WithTimeout(n.q.Work, postgres.Lease)
	defer cancel()
	n.leads.Store(n.leads.Load() && intake.Err() == nil)
	err := n.db.Announce(ctx, cond.Pick(intake.Err() == nil, Serving, Draining), n.river.ID())
	if err == nil {
		_, err = n.db.Reap(ctx)
	}
	var leads bool
	if err == nil {
		err = n.pool.QueryRow(ctx, `
			WITH serving AS (SELECT worker, left(encode(sha256(convert_to(node, 'UTF8')), 'hex'), 32) AS queue FROM lives WHERE state = 'serving'),
			rescued AS (UPDATE river_job SET state = 'available', queue = CASE WHEN queue IN (SELECT queue FROM serving) THEN queue ELSE 'default' END
				WHERE id IN (SELECT id FROM river_job
					WHERE state = 'running' AND attempted_at < now() - interval '2 seconds' AND NOT EXISTS (SELECT FROM locks WHERE name = args->>'lock')
					OR state = 'available' AND queue <> 'default' AND queue NOT IN (SELECT queue FROM serving) FOR UPDATE SKIP LOCKED))
			SELECT coalesce((SELECT leader_id = $1 FROM river_leader JOIN serving ON worker = leader_id), TRUE)`, n.river.ID()).Scan(&leads)
	}
	n.leads.Store(leads && intake.Err() == nil)
	return err
}

func (n *node) wake(k *Kind, key string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(n.q.Work), postgres.Lease)
	defer cancel()
	if running, err := n.db.AskAgain(ctx, k.lock(key)); running || err != nil {
		return err
	}
	return n.insert(ctx, k, key)
}

func (n *node) ensure(k *Kind, keys []string) error {
	ctx, cancel := context.WithTimeout(n.q.Work, postgres.Lease)
	defer cancel()
	rows, _ := n.pool.Query(ctx, `SELECT key FROM unnest($2::text[]) AS key EXCEPT SELECT substr(args->>'lock', length($1) + 1) FROM river_job
		WHERE state IN ('available', 'running', 'retryable', 'scheduled') AND starts_with(args->>'lock', $1)`, k.lock(""), keys) // its error is that of the rows
	missing, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err == nil && len(missing) > 0 {
		slices.Sort(missing) // so that two nodes cannot deadlock
		err = n.insert(ctx, k, missing...)
	}
	return postgres.Explain(err)
}

// insert passes over a key that has an unfinished job.
func (n *node) insert(ctx context.Context, k *Kind, keys ...string) error {
	unique := river.UniqueOpts{ByArgs: true, ByState: slices.DeleteFunc(rivertype.UniqueOptsByStateDefault(), func(s rivertype.JobState) bool { return s == rivertype.JobStateCompleted })}
	jobs := make([]river.InsertManyParams, len(keys))
	for i, key := range keys {
		jobs[i] = river.InsertManyParams{Args: job{k.lock(key)}, InsertOpts: &river.InsertOpts{UniqueOpts: unique}}
		if k.Near == nil {
			continue
		} else if near, err := k.Near(ctx, key); err != nil {
			return err
		} else if near != "" {
			jobs[i].InsertOpts.Queue = queueOf(near)
		}
	}
	_, err := n.river.InsertMany(ctx, jobs)
	return err
}

// NextRetry implements [river.Worker].
func (*node) NextRetry(j *river.Job[job]) time.Time {
	return time.Now().Add(keyed.Backoff(min(j.Attempt, 4)))
}

// Work implements [river.Worker]. The job is complete before its lock is free, so a wake always finds one or makes a new job.
func (n *node) Work(ctx context.Context, j *river.Job[job]) error {
	name, key, _ := strings.Cut(j.Args.Lock, ":")
	i := slices.IndexFunc(n.q.kinds, func(k *Kind) bool { return k.name == name })
	if i < 0 {
		return errors.New("this kind of work is for a newer Talaria")
	}
	k := n.q.kinds[i]
	k.running.Add(1)
	defer k.running.Add(-1)
	held, release, err := n.db.TryLock(n.q.Work, j.Args.Lock)
	if release == nil {
		return cmp.Or(err, river.JobSnooze(100*time.Millisecond))
	}
	if err = keyed.Safely(func() error { return k.do(held, key) }); held.Err() != nil {
		err = river.JobSnooze(0) // it is for another node, or for this one's next life
	} else if err != nil {
		n.q.Log.Warn("background work failed", "work", j.Args.Lock, "error", err)
	} else {
		err = pgx.BeginFunc(ctx, n.pool, func(tx pgx.Tx) error {
			_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, j)
			return err
		})
	}
	if again := release(); again && err == nil {
		k.Wake(key)
	}
	return err
}
