package store

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/sqlite"
)

// millis scans a time, of which 0 is the zero one.
type millis struct{ into *time.Time }

func (m millis) Scan(value any) error {
	if n, _ := value.(int64); n != 0 {
		*m.into = time.UnixMilli(n)
	}
	return nil
}

func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// query collects one value from each row.
func query[T any](ctx context.Context, s *Store, scan func(*sql.Rows) (T, error), text string, args ...any) ([]T, error) {
	all, err := sqlite.Query(ctx, s.reader(), scan, text, args...)
	return all, s.explain(err)
}

// conditions builds a WHERE clause.
type conditions struct {
	tests []string
	args  []any
}

// add takes a test in which each ? stands for the value, if it applies.
func (c *conditions) add(applies bool, test string, value any) {
	if applies {
		c.args = append(c.args, value)
		c.tests = append(c.tests, strings.ReplaceAll(test, "?", fmt.Sprint("$", len(c.args))))
	}
}

func (c *conditions) String() string { return strings.Join(append(c.tests, "TRUE"), " AND ") }

func (s *Store) reader() sqlite.Querier {
	if s.Cluster != nil {
		return s.Cluster
	}
	return s.db
}
