package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/postgres"
	"github.com/talaria/talaria/internal/testkit"
)

func TestPostgreSQL(t *testing.T) {
	server := pgtest.New(t)
	t.Run("nodes start together", func(t *testing.T) { testNodesStartTogether(t, server.URL()) }) // first, while there is no extension either
	t.Run("a lost lock fences", func(t *testing.T) { testLostLockFences(t, server.URL()) })
	t.Run("move", func(t *testing.T) { testMove(t, server.URL()) })
}

func testNodesStartTogether(t *testing.T, url string) {
	var all sync.WaitGroup
	for range 8 {
		home := t.TempDir()
		all.Go(func() {
			s, err := Open(t.Context(), home, url)
			if err == nil {
				err = s.Close()
			}
			testkit.Equal(t, err, nil)
		})
	}
	all.Wait()
	s := newSuite(t, t.TempDir(), url)
	s.ok(s.all(t.Context(), statement("INSERT INTO migrations VALUES ('999_later.sql')")))
	_, err := Open(t.Context(), t.TempDir(), url)
	testkit.Fails(t, err, "update Talaria")
}

func testLostLockFences(t *testing.T, url string) {
	ctx, s, other := t.Context(), newSuite(t, t.TempDir(), url), newSuite(t, t.TempDir(), url)
	s.put(Session{ID: "s"}, core.Setup{})
	held, unlock, err := s.Lock(ctx, "s")
	s.ok(err, s.SettleHere(held, "s"))
	defer unlock()
	s.ok(other.all(ctx, statement(`SELECT pg_terminate_backend(pg_locks.pid) FROM pg_locks JOIN lives ON id = classid::bigint << 32 | objid::bigint WHERE locktype = 'advisory'`)))
	taken, release, err := other.Lock(ctx, "s")
	s.ok(err)
	defer release()
	next := []core.Entry{{Seq: 2, Body: core.Resumed{}}}
	testkit.Equal(t, errors.Is(s.Append(held, "s", next, ""), postgres.ErrFenced), true)
	<-held.Done()
	s.ok(other.Append(taken, "s", next, ""))
	testkit.Equal(t, must(other.Whereabouts(ctx, "s")), Whereabouts{s.Cluster.Node, s.home})
}

func testMove(t *testing.T, url string) {
	ctx, home, stop := t.Context(), t.TempDir(), errors.New("stopped")
	move := func(finish error) error {
		_, err := Move(ctx, home, url, func(*Store) error { return finish })
		return err
	}
	old := suite{must(Open(ctx, home, "")), t, ""}
	for _, fill := range []func(*testing.T, suite){testLog, testLearning, testApprovals, testSpending, testAPI, testChats, testOutbox, testRuns, testBoard, testOddTexts} {
		fill(t, old)
	}
	must(old.AddAPIKey(ctx, APIKey{Name: "kept"}))
	old.ok(old.Reschedule(ctx, []Schedule{{Job: "kept"}}), old.SetMark(ctx, noise(5000), "too long"))
	tables := old.tables()
	for _, table := range tables {
		testkit.Equal(t, []any{table, old.dump(table) != nil}, []any{table, true})
	}
	testkit.Fails(t, move(nil), "is using")
	old.ok(old.Close())
	testkit.Fails(t, move(nil), "nothing was moved", "marks", "2,000 bytes")
	testkit.Contains(t, newSuite(t, home, url).Warning, "talaria db migrate-to")

	old.Store = must(Open(ctx, home, ""))
	old.ok(old.all(ctx, statement("DELETE FROM marks WHERE value = 'too long'")))
	rows := old.dump(tables...)
	old.ok(old.Close())
	file := must(os.ReadFile(filepath.Join(home, File)))
	testkit.Equal(t, move(stop), stop)
	old.ok(move(nil))
	testkit.Equal(t, slices.Equal(file, must(os.ReadFile(filepath.Join(home, File)))), true)

	s := newSuite(t, home, url)
	digest := must(s.Mark(ctx, movedMark))
	s.ok(s.SetMark(ctx, movedMark, ""))
	testkit.Equal(t, each(s.dump(tables...), postgres.Text), each(rows, postgres.Text))
	s.ok(s.SetMark(ctx, movedMark, digest))
	s.put(Session{ID: "new"}, core.Setup{}, said(core.RoleUser, "a longer one"))
	testkit.Equal(t, []string{s.found(Query{Text: "long"}), s.Warning}, []string{"log3 new2", ""})

	old.Store = must(Open(ctx, home, ""))
	old.ok(old.Rename(ctx, "log", "Changed since", ByPerson), old.Close())
	testkit.Fails(t, move(nil), "already has data", "DROP SCHEMA "+s.Cluster.Schema)
}
