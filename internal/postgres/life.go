package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/talaria/talaria/internal/sqlite"
)

const beatEvery = time.Second

// ErrFenced is the error of a commit by a process whose locks have been freed.
var ErrFenced = fmt.Errorf("%w in time, so another node may have taken this work over", ErrUnreachable)

// life is a process's presence: a row in lives, and an advisory lock on a connection of its own.
// The server ends that connection when the process dies or stops beating. Anyone may then delete
// the row, and the rows in locks go with it.
type life struct {
	id int64
	// over is done when its locks can no longer be trusted, and gone when they are free.
	over context.Context
	end  context.CancelFunc
	gone chan struct{}
}

type heart struct {
	beginning sync.Mutex
	life      *life
}

// alive begins a life if there is none.
func (db *DB) alive(ctx context.Context) (*life, error) {
	db.beginning.Lock()
	defer db.beginning.Unlock()
	if db.life != nil && db.life.over.Err() == nil {
		return db.life, nil
	}
	config := db.Config.Copy()
	config.RuntimeParams["idle_session_timeout"] = fmt.Sprint(Lease.Milliseconds())
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	l := &life{id: rand.Int64(), gone: make(chan struct{})}
	if _, err = conn.Exec(ctx, "INSERT INTO lives (id, node, pid) SELECT $1, $2, $3 FROM pg_advisory_lock($1)", l.id, db.Node, os.Getpid()); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	l.over, l.end = context.WithCancel(context.Background())
	db.life = l
	go l.beat(conn)
	return l, nil
}

// beat gives up before the server would, so that a node which is cut off stops its tools first.
func (l *life) beat(conn *pgx.Conn) {
	defer close(l.gone)
	tell := func(text string) error {
		ctx, cancel := context.WithTimeout(context.Background(), Lease-3*beatEvery)
		defer cancel()
		_, err := conn.Exec(ctx, text, l.id)
		return err
	}
	for l.over.Err() == nil {
		select {
		case <-l.over.Done():
			_ = tell("DELETE FROM lives WHERE id = $1") // or else the next to want a lock does
		case <-time.After(beatEvery):
			if tell("SELECT $1::bigint") != nil {
				l.end()
			}
		}
	}
	_ = conn.PgConn().Conn().Close() // which frees the advisory lock
}

func (db *DB) retire() {
	if db.life != nil {
		db.life.end()
		<-db.life.gone
	}
}

// Reap frees the locks of processes that have died or fallen silent, and reports whether there were any.
func (db *DB) Reap(ctx context.Context) (bool, error) {
	return db.changed(ctx, "DELETE FROM lives WHERE pg_try_advisory_xact_lock(id)")
}

func (db *DB) changed(ctx context.Context, text string, args ...any) (bool, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), Patience)
	defer cancel()
	result, err := db.ExecContext(ctx, text, args...)
	if err != nil {
		return false, Explain(err)
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// Fence fails a transaction that is made under a lock which has been lost. If it
// passes, no one else can have the lock before the transaction has ended.
func (db *DB) Fence(ctx context.Context, tx *sql.Tx) error {
	l, locked := ctx.Value(db).(*life)
	if !locked {
		return nil
	}
	err := tx.QueryRowContext(ctx, "SELECT FROM lives WHERE id = $1 FOR KEY SHARE", l.id).Scan()
	if errors.Is(err, sql.ErrNoRows) {
		l.end()
		return ErrFenced
	}
	return err
}

// TryLock returns a nil release if another has the lock. held ends if it is lost, and fences the
// commits that are made with it. release reports whether [DB.AskAgain] was called meanwhile.
func (db *DB) TryLock(ctx context.Context, name string) (held context.Context, release func() bool, err error) {
	l, nested := ctx.Value(db).(*life)
	if !nested {
		if l, err = db.alive(context.WithoutCancel(ctx)); err != nil {
			return nil, nil, Explain(err)
		}
	}
	for reaped := true; ; {
		taken, err := db.changed(ctx, "INSERT INTO locks (name, life) VALUES ($1, $2) ON CONFLICT DO NOTHING", name, l.id)
		if err != nil {
			l.end() // it may have been taken all the same
			return nil, nil, fmt.Errorf("%w: %w", ErrFenced, err)
		} else if taken {
			break
		} else if !reaped {
			return nil, nil, nil
		} else if reaped, err = db.Reap(ctx); !reaped {
			return nil, nil, err
		}
	}
	held, cancel := context.WithCancelCause(context.WithValue(ctx, db, l))
	detach := context.AfterFunc(l.over, func() { cancel(ErrFenced) })
	return held, func() bool {
		detach()
		cancel(nil)
		again, err := sqlite.Query(ctx, db, sqlite.Column[bool], "DELETE FROM locks WHERE name = $1 AND life = $2 RETURNING again", name, l.id)
		if err != nil {
			l.end()
		}
		return slices.Contains(again, true)
	}, nil
}

// AskAgain tells a lock's holder that there is more to do, and reports whether it has one.
func (db *DB) AskAgain(ctx context.Context, name string) (bool, error) {
	return db.changed(ctx, "UPDATE locks SET again = TRUE WHERE name = $1", name)
}

// Holder returns the node that has a lock, or "".
func (db *DB) Holder(ctx context.Context, name string) (node string, err error) {
	nodes, err := sqlite.Query(ctx, db, sqlite.Column[string], "SELECT node FROM locks JOIN lives ON id = life WHERE name = $1 AND "+beating, name)
	return append(nodes, "")[0], Explain(err)
}

const beating = "NOT pg_try_advisory_xact_lock_shared(id)"

// Served reports whether any node takes jobs.
func (db *DB) Served(ctx context.Context) bool {
	nodes, _ := sqlite.Query(ctx, db, sqlite.Column[string], "SELECT node FROM lives WHERE state = 'serving' AND "+beating) // none does, while the database is away
	return nodes != nil
}

// Announce says what this process offers the others: "" for nothing. It holds until its life ends.
func (db *DB) Announce(ctx context.Context, state, worker string) error {
	l, err := db.alive(ctx)
	if err != nil {
		return Explain(err)
	}
	known, err := db.changed(ctx, "UPDATE lives SET state = $2, worker = $3, beat = now() WHERE id = $1", l.id, state, worker)
	if err == nil && !known {
		l.end()
		return ErrFenced
	}
	return err
}
