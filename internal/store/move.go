package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/search"
	"github.com/talaria/talaria/internal/sqlite"
)

// movedMark holds the digest of what was moved in, by which a second run knows its own work.
const movedMark = "moved"

// Count is how many rows of a table were moved.
type Count struct {
	Table string `json:"table"`
	Rows  int64  `json:"rows"`
}

// Move copies a home's SQLite into an empty PostgreSQL, all or nothing. It then calls finish with
// the new store, while still no one can write to the old one. Doing it twice does no harm.
func Move(ctx context.Context, home, url string, finish func(*Store) error) (counts []Count, err error) {
	from, err := openAlone(ctx, home)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	to, err := connect(ctx, home, url)
	if err != nil {
		return nil, err
	}
	defer to.Close()
	m := move{from: from, target: to.Cluster}
	if err := m.survey(ctx); err != nil {
		return nil, from.explain(err)
	}
	conn, err := pgx.ConnectConfig(ctx, to.Cluster.Config)
	if err == nil {
		defer conn.Close(ctx)
		err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error { m.to = tx; return m.run(ctx) })
	}
	if err != nil {
		return nil, postgres.Explain(err)
	}
	return m.counts, finish(to)
}

// openAlone keeps every other process out of the database until it is closed.
func openAlone(ctx context.Context, home string) (*Store, error) {
	busy := fmt.Errorf("a gateway, a dashboard or a chat is using %s; stop it (\"talaria gateway stop\" stops the gateway), then try again", home)
	if Busy(home) {
		return nil, busy
	}
	s, err := Open(ctx, home, "")
	if err != nil {
		return nil, err
	}
	s.db.SetMaxOpenConns(1)
	if err = s.knownDamage(); err == nil {
		if _, err = s.db.ExecContext(ctx, "PRAGMA busy_timeout = 500; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT"); sqlite.IsBusy(err) {
			err = busy
		}
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

type move struct {
	from   *Store
	target *postgres.DB
	to     pgx.Tx
	counts []Count
	digest string
}

// survey reads all that is to be moved. Tables come in the order of their making, so each after those that it refers to.
func (m *move) survey(ctx context.Context) error {
	tables, err := query(ctx, m.from, sqlite.Column[string], "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY rowid")
	digest := sha256.New()
	for i := 0; i < len(tables) && err == nil; i++ {
		count := Count{Table: tables[i]}
		err = m.read(ctx, count.Table, "*", func(next func() ([]any, error)) error {
			for ; ; count.Rows++ {
				row, err := next()
				if row == nil {
					return err
				}
				hashRow(digest, row)
			}
		})
		m.counts = append(m.counts, count)
	}
	m.digest = fmt.Sprintf("%x", digest.Sum(nil))
	return err
}

func hashRow(digest io.Writer, row []any) {
	for _, value := range row {
		if bytes, ok := value.([]byte); ok {
			value = string(bytes)
		}
		fmt.Fprint(digest, value, "\x00")
	}
}

// read streams a table of the source. After its last row, next returns nil.
func (m *move) read(ctx context.Context, table, columns string, use func(next func() ([]any, error)) error) error {
	rows, err := m.from.db.QueryContext(ctx, "SELECT "+columns+" FROM "+quoted(table)+" ORDER BY rowid") //nolint:gosec // the names are the schema's
	if err != nil {
		return err
	}
	defer rows.Close()
	names, _ := rows.Columns() // they are open
	row, places := make([]any, len(names)), make([]any, len(names))
	for i := range row {
		places[i] = &row[i]
	}
	return use(func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		} else if err := rows.Scan(places...); err != nil {
			return nil, err
		}
		return row, nil
	})
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func (m *move) run(ctx context.Context) error {
	var tables, used []string
	for _, c := range m.counts {
		if tables = append(tables, quoted(c.Table)); c.Table != "boards" { // it begins with a row, and task_events tells of any other
			used = append(used, "EXISTS (SELECT FROM "+quoted(c.Table)+")")
		}
	}
	var taken, ours bool
	_, err := m.to.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = '10min'; SET LOCAL statement_timeout = 0; LOCK "+strings.Join(tables, ", ")+" IN EXCLUSIVE MODE")
	if err == nil {
		err = m.to.QueryRow(ctx, "SELECT "+strings.Join(used, " OR ")+", EXISTS (SELECT FROM marks WHERE key = $1 AND value = $2)", movedMark, m.digest).Scan(&taken, &ours)
	}
	if err != nil || ours {
		return err
	} else if taken {
		return fmt.Errorf(`%s already has data, so nothing was moved. To join it as it is, run "talaria config set database.url URL"; `+
			`to move beside it, add search_path=NAME to the URL; or if nobody needs that data, run "DROP SCHEMA %s CASCADE" there and try again`, m.target, m.target.Schema)
	}
	if _, err := m.to.Exec(ctx, "DELETE FROM boards"); err != nil {
		return err
	}
	for _, c := range m.counts {
		if err := m.copyTable(ctx, c); err != nil {
			return fmt.Errorf("nothing was moved, as the table %s could not be: %w", c.Table, err)
		}
	}
	if err := m.index(ctx); err != nil {
		return err
	}
	_, err = m.to.Exec(ctx, setMark, movedMark, m.digest)
	if err == nil {
		_, err = m.to.Exec(ctx, "ANALYZE texts, "+strings.Join(tables, ", "))
	}
	return err
}

// copyTable also counts what has arrived, and makes new ids follow the old ones.
func (m *move) copyTable(ctx context.Context, c Count) error {
	table := quoted(c.Table)
	shape, err := m.to.Prepare(ctx, "", "SELECT * FROM "+table)
	if err != nil {
		return err
	}
	var names, columns []string
	for _, field := range shape.Fields {
		names, columns = append(names, field.Name), append(columns, table+"."+quoted(field.Name))
	}
	err = m.read(ctx, c.Table, strings.Join(columns, ", "), func(next func() ([]any, error)) error {
		_, err := m.to.CopyFrom(ctx, pgx.Identifier{c.Table}, names, pgx.CopyFromFunc(func() ([]any, error) {
			row, err := next()
			for i, value := range row {
				row[i] = typed(value, shape.Fields[i])
			}
			return row, err
		}))
		return err
	})
	if err != nil {
		return err
	}
	var arrived int64
	var identity string
	err = m.to.QueryRow(ctx, "SELECT count(*), coalesce((SELECT attname FROM pg_attribute WHERE attrelid = $1::text::regclass AND attidentity <> ''), '') FROM "+table, table).Scan(&arrived, &identity)
	if err == nil && arrived != c.Rows {
		err = fmt.Errorf("%d of its %d rows arrived", arrived, c.Rows)
	} else if err == nil && identity != "" {
		_, err = m.to.Exec(ctx, "SELECT setval(pg_get_serial_sequence($1, $2), max("+quoted(identity)+")) FROM "+table, table, identity)
	}
	return err
}

// typed gives a value its column's type, which SQLite does not insist on.
func typed(value any, column pgconn.FieldDescription) any {
	switch v := value.(type) {
	case int64:
		if column.DataTypeOID == pgtype.BoolOID {
			return v != 0
		}
	case string:
		if column.DataTypeOID == pgtype.ByteaOID {
			return []byte(v)
		}
		return postgres.Text(v)
	}
	return value
}

// index builds the search texts, from a few entries at a time.
func (m *move) index(ctx context.Context) error {
	var docs []search.Doc
	var after int64
	return search.Table{}.Fill(ctx, m.to, func() (*search.Doc, error) {
		for len(docs) == 0 {
			more, last, err := texts{m.from}.DocsAfter(ctx, after, indexEvery)
			if err != nil || last == after {
				return nil, err
			}
			docs, after = more, last
		}
		doc := &docs[0]
		docs = docs[1:]
		return doc, nil
	})
}

// HasSessions reports whether it has any.
func (s *Store) HasSessions(ctx context.Context) bool {
	found, _ := query(ctx, s, sqlite.Column[int], "SELECT 1 FROM sessions LIMIT 1") // the next real use reports a failure
	return found != nil
}

// leftBehind warns of a home that was pointed at a shared database in place of being moved there.
func (s *Store) leftBehind(ctx context.Context) string {
	path := filepath.Join(s.home, File)
	if _, err := os.Stat(path); err != nil || s.HasSessions(ctx) {
		return ""
	}
	old := sqlite.Open(path)
	defer old.Close()
	if old.QueryRowContext(ctx, "SELECT 1 FROM sessions LIMIT 1").Scan(new(int)) != nil {
		return ""
	}
	return fmt.Sprintf("database.url names a database with no sessions, and those in %s are not used. To bring them along, first run: talaria db migrate-to URL", path)
}
