package store

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

func openStore(t testing.TB, home string) *Store {
	s, err := Open(t.Context(), home)
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, s.Close()) })
	return s
}

func TestCommitsAreSyncedWhateverTheHomeIsCalled(t *testing.T) {
	s := openStore(t, t.TempDir()+"/a b#c%20é")
	var mode string
	testkit.OK(t, s.db.QueryRowContext(t.Context(), "SELECT journal_mode || synchronous FROM pragma_journal_mode, pragma_synchronous").Scan(&mode))
	testkit.Equal(t, mode, "wal2")
}

func TestSecondDriverCannotCommitAndTakesNoInput(t *testing.T) {
	ctx, s := t.Context(), openStore(t, t.TempDir())
	id, err := s.Create(ctx, core.Setup{}, time.Now())
	testkit.OK(t, err)
	_, err = s.Submit(ctx, id, core.Input{Key: "k", Op: core.Say{Text: "hi"}}, time.Now())
	testkit.OK(t, err)
	testkit.OK(t, s.Append(ctx, id, []core.Entry{{Seq: 2, Body: core.Resumed{}}}, ""))
	testkit.Fails(t, s.Append(ctx, id, []core.Entry{{Seq: 3, Body: core.Resumed{}}, {Seq: 2, Body: core.Resumed{}}}, "k"), "UNIQUE")
	entries, _ := s.Entries(ctx, id, 0)
	inbox, _ := s.Inbox(ctx, id)
	testkit.Equal(t, []int{len(entries), len(inbox)}, []int{2, 1})
}

func TestLockHasOneHolder(t *testing.T) {
	s := openStore(t, t.TempDir())
	var holders atomic.Int32
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for held := 0; held < 50; {
				if unlock, _ := s.TryLock("s"); unlock != nil {
					testkit.Equal(t, holders.Add(1), 1)
					time.Sleep(10 * time.Microsecond)
					holders.Add(-1)
					unlock()
					held++
				}
			}
		})
	}
	wg.Wait()
}

func TestDatabaseOfAnotherVersionOrProgramIsLeftAlone(t *testing.T) {
	for version, want := range map[string]string{"999": "update Talaria", "0": "another program"} {
		home := t.TempDir()
		_, err := openStore(t, home).db.ExecContext(t.Context(), "PRAGMA user_version = "+version)
		testkit.OK(t, err)
		_, err = Open(t.Context(), home)
		testkit.Fails(t, err, want)
	}
}
