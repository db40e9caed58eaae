package search

import (
	"context"
	"database/sql"
	"testing"

	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/sqlite"
	"github.com/talaria/talaria/internal/testkit"
)

type searcher interface {
	Search(context.Context, Query) ([]Hit, error)
}

// tableOf has no indexes, which change no answer. The store's tests have them.
func tableOf(t *testing.T, url string, texts list) Table {
	ctx := t.Context()
	docs, _, _ := texts.DocsAfter(ctx, 0, len(texts))
	db, err := postgres.Open(url, "", "node", func(db *postgres.DB) error {
		return sqlite.Transact(ctx, db.DB, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, "CREATE SCHEMA "+db.Schema+`; CREATE TABLE texts (entry BIGINT PRIMARY KEY, words TEXT COLLATE "C")`)
			for i := 0; i < len(docs) && err == nil; i++ {
				err = Table{}.Add(ctx, tx, docs[i])
			}
			return err
		})
	})
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, db.Close()) })
	return Table{DB: db.DB, Source: &texts}
}

func TestBothIndexesFindTheSame(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, fresh func() string) {
		of := func(texts ...string) searcher {
			if url := fresh(); url != "" {
				return tableOf(t, url, texts)
			}
			return indexOf(t, texts...)
		}
		testQueries(t, of(samples...))
		testOldMatchIsFoundBehindManyNearMisses(t, of)
	})
}
