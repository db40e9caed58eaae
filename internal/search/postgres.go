package search

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/sqlite"
)

// Table is the index in PostgreSQL: a row for each text, committed and deleted with it.
type Table struct {
	DB     *sql.DB
	Source Source
}

// Add puts a text in.
func (Table) Add(ctx context.Context, tx *sql.Tx, doc Doc) error {
	_, err := tx.ExecContext(ctx, "INSERT INTO texts VALUES ($1, $2) ON CONFLICT DO NOTHING", doc.ID, doc.words())
	return err
}

// Fill puts in texts until next returns nil.
func (Table) Fill(ctx context.Context, tx pgx.Tx, next func() (*Doc, error)) error {
	_, err := tx.CopyFrom(ctx, pgx.Identifier{"texts"}, []string{"entry", "words"}, pgx.CopyFromFunc(func() ([]any, error) {
		doc, err := next()
		if doc == nil {
			return nil, err
		}
		return []any{doc.ID, doc.words()}, nil
	}))
	return err
}

func (doc Doc) words() string { return spaced(doc.Text) + "_" + strings.Join(doc.Tags, " _") }

// Search is as [Index.Search].
func (t Table) Search(ctx context.Context, q Query) ([]Hit, error) {
	return search(q, func(f *finder) error {
		return f.both(func(loosely bool) error {
			where, args := f.conditions(loosely)
			// Unprepared, as the best plan depends on how rare the words are.
			ids, err := sqlite.Query(ctx, t.DB, sqlite.Column[int64], fmt.Sprintf("SELECT entry FROM texts WHERE %s ORDER BY entry %s LIMIT %d", where, f.order(), len(f.hits)+max(pool, f.Limit)),
				append([]any{pgx.QueryExecModeDescribeExec}, args...)...)
			if err != nil {
				return err
			}
			return f.check(ctx, t.Source, slices.DeleteFunc(ids, func(id int64) bool { return f.seen[id] }), loosely)
		})
	})
}

// conditions finds whole words by one index and their parts by another. No word has a character that LIKE minds.
func (f *finder) conditions(loosely bool) (where string, args []any) {
	const words = "string_to_array(words, ' ')"
	test := func(format string, value any) string {
		args = append(args, value)
		return fmt.Sprintf(format, len(args))
	}
	var alternatives []string
	for _, terms := range f.alternatives {
		var tests []string
		for _, t := range terms {
			tests = append(tests, test(cond.If(t.not, "NOT ")+"words LIKE $%d", "%"+t.pattern(loosely)+"%"))
			if whole := t.whole(loosely); whole != nil && !t.not {
				tests = append(tests, test(words+" @> $%d", whole))
			}
		}
		alternatives = append(alternatives, strings.Join(tests, " AND "))
	}
	where = "(" + strings.Join(alternatives, " OR ") + ")"
	for _, tags := range f.Tags {
		where += test(" AND "+words+" && $%d", strings.Fields("_"+strings.Join(tags, " _")))
	}
	return where, args
}
