package sqlite

import (
	"context"
	"database/sql/driver"

	"modernc.org/sqlite"
)

const maxStatements = 100

type connector string

func (connector) Driver() driver.Driver { return &sqlite.Driver{} }

func (uri connector) Connect(context.Context) (driver.Conn, error) {
	opened, err := uri.Driver().Open(string(uri))
	if err != nil {
		return nil, err
	}
	return &conn{driverConn: opened.(driverConn), statements: map[string]driver.Stmt{}}, nil
}

type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ExecerContext
	driver.SessionResetter
	driver.Validator
	NewRestore(uri string) (*sqlite.Backup, error)
}

// conn keeps the statements that it has run, as compiling one costs more than running
// it. A query's rows must be closed before the same transaction makes it again.
type conn struct {
	driverConn
	statements map[string]driver.Stmt
	unsynced   bool
}

type unsyncedKey struct{}

// Unsynced spares a transaction the wait for the disk. It still survives the end of the process, and reaches the
// disk with the next that waits. It is only for a database with a write-ahead log and synchronous(FULL).
func Unsynced(ctx context.Context) context.Context {
	return context.WithValue(ctx, unsyncedKey{}, true)
}

func (c *conn) BeginTx(ctx context.Context, opts driver.TxOptions) (driver.Tx, error) {
	if unsynced := ctx.Value(unsyncedKey{}) != nil; unsynced != c.unsynced {
		pragma := "PRAGMA synchronous = FULL"
		if unsynced {
			pragma = "PRAGMA synchronous = NORMAL"
		}
		if _, err := c.driverConn.ExecContext(ctx, pragma, nil); err != nil {
			return nil, err
		}
		c.unsynced = unsynced
	}
	return c.driverConn.BeginTx(ctx, opts)
}

func (c *conn) statement(text string) (statement driver.Stmt, err error) {
	if statement = c.statements[text]; statement == nil {
		if len(c.statements) == maxStatements {
			return nil, driver.ErrSkip // database/sql prepares it for one use
		}
		if statement, err = c.Prepare(text); err == nil {
			c.statements[text] = statement
		}
	}
	return statement, err
}

func (c *conn) QueryContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.statement(text)
	if err != nil {
		return nil, err
	}
	return statement.(driver.StmtQueryContext).QueryContext(ctx, args)
}

func (c *conn) ExecContext(ctx context.Context, text string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.statement(text)
	if err != nil {
		return nil, err
	}
	return statement.(driver.StmtExecContext).ExecContext(ctx, args)
}

func (c *conn) Close() error {
	for _, statement := range c.statements {
		_ = statement.Close() // it would only repeat the statement's last error
	}
	return c.driverConn.Close()
}
