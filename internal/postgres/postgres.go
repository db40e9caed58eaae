// Package postgres is what several machines need of the database that they share: a
// heartbeat, locks that go with it, a fence for commits, and signals.
package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

const (
	// Lease is how long the server waits for a silent process before it frees what that holds.
	Lease = 8 * time.Second
	// Patience is how long a query or a transaction may take.
	Patience       = time.Minute
	maxConnections = 10
)

// ErrUnreachable is wrapped by the errors that pass once the database is back.
var ErrUnreachable = errors.New("the database cannot be reached")

// DB is one process's use of one schema. It is safe for concurrent use.
type DB struct {
	*sql.DB
	// Config is for connections of one's own.
	Config *pgx.ConnConfig
	Schema string
	// Node names this machine's home.
	Node string

	key   [3]string
	users int
	heart
	signals
}

// opened lets the stores of a process share their connections.
var opened struct {
	sync.Mutex
	all map[[3]string]*DB
}

// Open connects when the database is first used. The schema is the URL's search_path, or else
// "talaria", followed by the suffix. prepare is called by the first in the process to open it.
func Open(url, suffix, node string, prepare func(*DB) error) (*DB, error) {
	opened.Lock()
	defer opened.Unlock()
	key := [3]string{url, suffix, node}
	if db := opened.all[key]; db != nil {
		db.users++
		return db, nil
	}
	config, err := pgx.ParseConfig(url)
	if err != nil || !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://") { // its error may quote the password
		return nil, errors.New("it is not the address of a database; write it as postgres://USER:PASSWORD@HOST:5432/NAME, with any of @ : / ? # % in the password as %XX")
	}
	db := &DB{Config: config, Schema: cmp.Or(config.RuntimeParams["search_path"], "talaria") + suffix, Node: node, key: key, users: 1}
	if len(db.Schema) > 46 || strings.Trim(db.Schema, "abcdefghijklmnopqrstuvwxyz0123456789_") != "" || db.Schema[0] <= '9' { // River's limits
		return nil, fmt.Errorf("%q cannot name a schema; make its search_path one word of lower-case letters, of at most 46 with the profile's name", db.Schema)
	}
	lease := fmt.Sprint(Lease.Milliseconds())
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 5*time.Second)
	maps.Copy(config.RuntimeParams, map[string]string{
		"search_path": pgx.Identifier{db.Schema}.Sanitize(), "application_name": "talaria", "idle_in_transaction_session_timeout": lease, "tcp_user_timeout": lease,
		"default_transaction_isolation": "read committed", "client_encoding": "UTF8",
	})
	db.DB = sql.OpenDB(connector{stdlib.GetConnector(*config)})
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	if err := prepare(db); err != nil {
		return nil, errors.Join(Explain(err), db.DB.Close())
	}
	if opened.all == nil {
		opened.all = map[[3]string]*DB{}
	}
	opened.all[key] = db
	return db, nil
}

// Close frees its locks, once the last in the process has closed it.
func (db *DB) Close() error {
	opened.Lock()
	defer opened.Unlock()
	if db.users--; db.users > 0 {
		return nil
	}
	delete(opened.all, db.key)
	db.hush()
	db.retire()
	return db.DB.Close()
}

// Where names the database without its password.
func (db *DB) Where() string {
	return fmt.Sprintf("%s:%d/%s", db.Config.Host, db.Config.Port, db.Config.Database)
}

// String names the schema too.
func (db *DB) String() string {
	return fmt.Sprintf("PostgreSQL at %s (schema %s)", db.Where(), db.Schema)
}

// Explain wraps [ErrUnreachable] around an error of the connection.
func Explain(err error) error {
	if err == nil || errors.Is(err, ErrUnreachable) {
		return err
	}
	_, lost := errors.AsType[*net.OpError](err)
	_, unconnected := errors.AsType[*pgconn.ConnectError](err)
	lost = lost || unconnected || pgconn.SafeToRetry(err) || pgconn.Timeout(err) ||
		slices.ContainsFunc([]error{io.ErrUnexpectedEOF, driver.ErrBadConn, sql.ErrConnDone, pgconn.ErrConnClosed}, func(kind error) bool { return errors.Is(err, kind) })
	if refusal, answered := errors.AsType[*pgconn.PgError](err); answered { // shutting down, starting, full, a standby, or tired of waiting for us
		if refusal.Code == "54000" {
			return fmt.Errorf("%w; a key or an id may have 2,000 bytes, so use a shorter one", err)
		}
		lost = strings.HasPrefix(refusal.Code, "57P") || strings.HasPrefix(refusal.Code, "08") || slices.Contains([]string{"53300", "25006", "25P03"}, refusal.Code)
	}
	if lost {
		return fmt.Errorf("%w (%s); what was saved is safe, so try again when it is back", ErrUnreachable, strings.Join(strings.Fields(err.Error()), " "))
	}
	return err
}

// Readable is text for a column of bytes.
type Readable string

type connector struct{ driver.Connector }

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	inner, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return conn{inner.(*stdlib.Conn)}, nil
}

type conn struct{ *stdlib.Conn }

// Text replaces what SQLite takes in a text, and PostgreSQL refuses.
func Text(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

// CheckNamedValue makes each argument one that PostgreSQL takes.
func (conn) CheckNamedValue(arg *driver.NamedValue) error {
	switch value := arg.Value.(type) {
	case Readable:
		arg.Value = []byte(value)
	case string:
		arg.Value = Text(value)
	case *string, driver.Valuer:
		plain, err := driver.DefaultParameterConverter.ConvertValue(value)
		arg.Value = plain
		return cmp.Or(err, conn{}.CheckNamedValue(arg))
	}
	return nil
}

// QueryContext gives up on a server that hangs.
func (db *DB) QueryContext(ctx context.Context, text string, args ...any) (*sql.Rows, error) {
	ctx, cancel := context.WithCancelCause(ctx) // the rows outlive the call, and nothing is tied to ctx
	defer time.AfterFunc(Patience, func() { cancel(os.ErrDeadlineExceeded) }).Stop()
	return db.DB.QueryContext(ctx, text, args...)
}
