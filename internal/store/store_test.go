package store

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

func openStore(t testing.TB, home string) *Store {
	s, err := Open(t.Context(), home, "")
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
	id := NewID(time.Now())
	testkit.OK(t, s.Create(ctx, id, core.Setup{}, time.Now()))
	_, err := s.Submit(ctx, id, core.Input{Key: "k", Op: core.Say{Text: "hi"}}, time.Now())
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
				if _, unlock, _ := s.TryLock(t.Context(), "s"); unlock != nil {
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
		_, err = Open(t.Context(), home, "")
		testkit.Fails(t, err, want)
	}
}

// D3
func TestHomeOnANetworkFileSystemHasNoWriteAheadLog(t *testing.T) {
	home := t.TempDir()
	testkit.Write(t, home, lockDir+"/.keep", "")
	for _, c := range [][2]string{{"", "wal"}, {"NFS", "delete"}, {"", "wal"}} {
		s, err := open(t.Context(), home, func(string) string { return c[0] })
		testkit.OK(t, err)
		testkit.OK(t, s.Create(t.Context(), NewID(time.Now()), core.Setup{}, time.Now()))
		_, journal, _ := s.version(t.Context())
		testkit.Equal(t, journal, c[1])
		testkit.Equal(t, strings.Contains(s.Warning, "is on NFS"), c[0] != "")
		testkit.OK(t, s.Close())
	}
}

// D6
func TestFilesStayInProportionAndShrinkWhenPruned(t *testing.T) {
	ctx, s := t.Context(), openStore(t, t.TempDir())
	corpus, err := testkit.LoadCorpus(ctx)
	testkit.OK(t, err)
	var ids []string
	for range 30 {
		ids = append(ids, NewID(time.Now()))
		testkit.OK(t, s.Put(ctx, Session{ID: ids[len(ids)-1]}, corpus.Session(100)))
	}
	testkit.OK(t, s.Index(ctx))
	testkit.OK(t, s.Delete(ctx, ids[:1]))
	full, _ := s.Stats(ctx)
	if ratio := float64(full.Bytes) / float64(corpus.Bytes); ratio > 2.5 {
		t.Errorf("%.2f bytes are stored for each byte of text", ratio)
	}
	testkit.OK(t, s.Delete(ctx, ids[1:29]))
	if pruned, _ := s.Stats(ctx); pruned.Bytes > full.Bytes/4 {
		t.Errorf("%d of %d bytes are left", pruned.Bytes, full.Bytes)
	}
}
