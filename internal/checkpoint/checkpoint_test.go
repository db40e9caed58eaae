package checkpoint

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/internal/testkit"
)

type fixture struct {
	Store
	t   testing.TB
	dir string
}

func setup(t testing.TB, pairs ...string) *fixture {
	return &fixture{Store{Options: Defaults(), Dir: filepath.Join(t.TempDir(), "store")}, t, testkit.Write(t, t.TempDir(), pairs...)}
}

func (f *fixture) path(name string) string { return filepath.Join(f.dir, name) }
func (f *fixture) read(name string) string { return testkit.Read(f.dir, name) }
func (f *fixture) write(pairs ...string)   { testkit.Write(f.t, f.dir, pairs...) }

func (f *fixture) take(turn int, named ...string) {
	f.t.Helper()
	for i, name := range named {
		named[i] = f.path(name)
	}
	testkit.OK(f.t, f.Take(f.t.Context(), f.dir, "s", int64(turn), named...))
}

func (f *fixture) restore(number int, file string) []string {
	f.t.Helper()
	changed, err := f.Restore(f.t.Context(), f.dir, number, file)
	testkit.OK(f.t, err)
	return changed
}

func (f *fixture) list() []Snapshot {
	f.t.Helper()
	list, err := f.List(f.dir)
	testkit.OK(f.t, err)
	return list
}

// contents describes everything below dir.
func contents(t testing.TB, dir string) map[string]string {
	all := map[string]string{}
	testkit.OK(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		text, err := os.Readlink(path)
		if err != nil {
			text = testkit.Read(path)
		}
		all[path] = info.Mode().String() + " " + text
		return nil
	}))
	return all
}

func needUnix(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs links and modes")
	}
}

var oversized = strings.Repeat("x", 1<<20+1)

func TestAnyChangesAreRolledBackAndTheRollbackUndone(t *testing.T) {
	needUnix(t)
	for seed := range uint64(40) {
		f, random := setup(t), rand.New(rand.NewPCG(seed, 0))
		outside := testkit.Write(t, t.TempDir(), "a", "outside")
		untouched := contents(t, outside)
		mutate := func() {
			for range 12 {
				path := f.dir
				for range 1 + random.IntN(3) {
					if info, err := os.Lstat(path); err != nil || !info.IsDir() {
						_ = os.Remove(path)
						testkit.OK(t, os.Mkdir(path, 0o750))
					}
					path = filepath.Join(path, []string{"a", "a.b", "c \"é\n"}[random.IntN(3)])
				}
				testkit.OK(t, os.RemoveAll(path))
				switch random.IntN(5) {
				case 0:
					testkit.OK(t, os.Symlink([]string{outside, "a", ".."}[random.IntN(3)], path))
				case 1:
					testkit.OK(t, os.Mkdir(path, 0o700))
				case 2, 3:
					testkit.OK(t, os.WriteFile(path, fmt.Append(nil, random.IntN(3)), 0o600|fs.FileMode(random.IntN(0o200))))
				}
			}
		}
		mutate()
		before := contents(t, f.dir)
		f.take(1)
		mutate()
		f.take(1)
		after := contents(t, f.dir)
		f.restore(1, "")
		testkit.Equal(t, contents(t, f.dir), before)
		f.restore(1, "")
		testkit.Equal(t, contents(t, f.dir), after)
		testkit.Equal(t, contents(t, outside), untouched)
	}
}

func TestOneFileComesBackThoughItsFolderIsNowALink(t *testing.T) {
	needUnix(t)
	f := setup(t, "src/a", "old", "b", "old")
	f.take(1)
	outside := testkit.Write(t, t.TempDir(), "a", "outside")
	testkit.OK(t, os.RemoveAll(f.path("src")))
	testkit.OK(t, os.Symlink(outside, f.path("src")))
	f.write("b", "new")
	testkit.Equal(t, f.restore(1, "src/a"), []string{"src", "src/a"})
	testkit.Equal(t, []string{f.read("src/a"), f.read("b"), testkit.Read(outside, "a")}, []string{"old", "new", "outside"})
}

func TestWhatWasNotKeptIsNeverRemoved(t *testing.T) {
	f := setup(t, ".gitignore", "data/\n*.log\n", "data/db", "rows", "big", oversized, "secret/key", "hunter2")
	f.MaxFileMB, f.Dir = 1, f.path("store")
	f.Skip = func(path string) bool { return filepath.Base(path) == "secret" }
	f.take(1, "secret/key", "../outside")
	f.write(".gitignore", "*.log\n", "big", "small", "new/a.log", "log", "huge", oversized, "secret/key", "changed")
	testkit.Equal(t, f.restore(1, ""), []string{".gitignore"})
	testkit.Lacks(t, fmt.Sprint(contents(t, f.Dir)), "hunter2", "changed", "outside")
}

func TestAFileThatCannotBeSavedIsNotOverwritten(t *testing.T) {
	f := setup(t, "a", "old", "b", "old")
	f.MaxFileMB = 1
	f.take(1)
	f.write("a", oversized, "b", "new")
	changed, err := f.Restore(t.Context(), f.dir, 1, "")
	testkit.Fails(t, err, "a was not restored", "max_file_size_mb")
	testkit.Equal(t, changed, []string{"b"})
}

func TestNamedFilesAreCoveredThoughIgnored(t *testing.T) {
	f := setup(t, ".gitignore", "*.local\n", "a.local", "first")
	f.take(1)
	f.take(1, "a.local", "b.local")
	f.write("a.local", "second", "b.local", "made")
	f.take(1, "a.local", "b.local")
	testkit.Equal(t, f.restore(1, ""), []string{"a.local", "b.local"})
	testkit.Equal(t, f.read("a.local")+f.read("b.local"), "first")
	f.restore(1, "")
	testkit.Equal(t, f.read("a.local")+f.read("b.local"), "secondmade")
}

func TestAWorkspaceOverTheCapKeepsOnlyNamedFiles(t *testing.T) {
	f := setup(t, "big", oversized, "a", "old", "b", "old")
	f.MaxTotalMB = 1
	f.take(1, "a", "c")
	f.write("a", "new", "b", "new", "c", "new", "d", "new")
	testkit.Equal(t, []any{f.list()[0].Partial, f.list()[0].Files}, []any{true, 1})
	testkit.Equal(t, f.restore(1, ""), []string{"a", "c"})
}

func TestAnOutgrownWorkspaceIsRestoredAsFarAsCanBe(t *testing.T) {
	f := setup(t, "a", "old")
	f.MaxTotalMB = 1
	f.take(1)
	f.write("a", "new", "big", oversized)
	changed, err := f.Restore(t.Context(), f.dir, 1, "")
	testkit.Fails(t, err, "too large to walk")
	testkit.Equal(t, changed, []string{"a"})
}

func TestARemovedWorkspaceComesBack(t *testing.T) {
	f := setup(t, "src/a", "old")
	f.take(1)
	testkit.OK(t, os.RemoveAll(f.dir))
	testkit.Equal(t, f.restore(1, ""), []string{"src/a"})
}

func TestIdenticalSnapshotsAreListedOnceAndNotRetaken(t *testing.T) {
	f := setup(t, "a", "old")
	for turn := range 3 {
		f.take(turn)
	}
	f.write("a", "new")
	f.take(1, "a")
	testkit.Equal(t, len(f.list()), 1)
	testkit.Equal(t, f.restore(1, ""), []string{"a"})
}

func TestAChangeThatKeepsSizeAndTimeIsSeen(t *testing.T) {
	f := setup(t, "a", "old")
	info, err := os.Stat(f.path("a"))
	testkit.OK(t, err)
	f.take(1)
	f.write("a", "new")
	testkit.OK(t, os.Chtimes(f.path("a"), info.ModTime(), info.ModTime()))
	testkit.Equal(t, f.restore(1, ""), []string{"a"})
}

func TestDiffIsUnifiedAndBounded(t *testing.T) {
	f := setup(t, "a", "one\n", "gone", "bye\n", "bin", "\x00a")
	f.take(1)
	f.write("a", "two\n", "bin", "\x00b", "long", strings.Repeat("line\n", 50_000))
	testkit.OK(t, os.Remove(f.path("gone")))
	all, err := f.Diff(t.Context(), f.dir, 1, "")
	testkit.OK(t, err)
	testkit.Contains(t, all, "Files a/bin and b/bin differ", "+++ /dev/null", "-bye", "[cut here")
	testkit.Equal(t, len(all) < maxDiff+200, true)
	one, err := f.Diff(t.Context(), f.dir, 1, f.path("a"))
	testkit.OK(t, err)
	testkit.Equal(t, one, "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+two\n")
}

func TestBadRequestsSayWhatToDo(t *testing.T) {
	f := setup(t, "a", "old")
	fails := func(number int, file, want string) {
		_, err := f.Restore(t.Context(), f.dir, number, file)
		testkit.Fails(t, err, want)
	}
	f.Enabled = false
	f.take(1)
	fails(1, "", "has no checkpoints")
	f.Enabled = true
	f.take(1)
	fails(2, "", "choose from 1 to 1")
	fails(1, "../a", "outside the workspace")
	fails(1, "typo", "check the name")
}

func TestASpoiledStoreHarmsNoFileAndHeals(t *testing.T) {
	f := setup(t, "a", "old")
	f.take(1)
	f.write("a", "new")
	spoil := func(pattern string) {
		files, _ := filepath.Glob(filepath.Join(f.home(), "*", pattern))
		for _, file := range files {
			testkit.OK(t, os.Truncate(file, 1))
		}
	}
	spoil(digest([]byte("old")))
	_, err := f.Restore(t.Context(), f.dir, 1, "")
	testkit.Fails(t, err, "damaged")
	testkit.Equal(t, f.read("a"), "new")
	spoil("*")
	f.take(1)
	f.write("a", "newer")
	f.restore(1, "")
	testkit.Equal(t, f.read("a"), "new")
}

func TestOldSnapshotsAndTheirContentArePruned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(200 * 365 * day) // every file has settled, so the cache is used
		f, abandoned := setup(t, "same", "kept"), setup(t, "a", "abandoned")
		f.MaxSnapshots, abandoned.Store = 2, f.Store
		abandoned.take(1)
		for turn := range 5 {
			time.Sleep(2 * day)
			f.write("a", strings.Repeat("v", turn)+"ersion.")
			f.take(turn)
		}
		testkit.Equal(t, len(f.list()), 2)
		testkit.Lacks(t, fmt.Sprint(contents(t, f.Dir)), "abandoned", " vversion.")
		time.Sleep(time.Second)
		f.write("same", "changed")
		f.restore(2, "")
		testkit.Equal(t, f.read("a")+f.read("same"), "vvversion.kept")
	})
}

func TestTheOldestGoWhenTheStoreIsFull(t *testing.T) {
	f := setup(t)
	f.MaxTotalMB = 1
	for turn := range 5 {
		f.write("a", strings.Repeat(fmt.Sprint(turn), 400<<10))
		f.take(turn)
	}
	testkit.Equal(t, []int64{int64(len(f.list())), f.list()[0].Turn}, []int64{2, 4})
}

func TestConcurrentTakesLoseNothingAndStayPrivate(t *testing.T) {
	needUnix(t)
	f := setup(t, ".gitignore", "*\n")
	var group sync.WaitGroup
	for i := range 8 {
		f.write(fmt.Sprint(i), "old")
	}
	for i := range 8 {
		group.Go(func() { f.take(1, fmt.Sprint(i)) })
	}
	group.Wait()
	testkit.Equal(t, f.list()[0].Files, 8)
	for _, state := range contents(t, f.Dir) {
		testkit.Equal(t, state[4:10], "------")
	}
}

func FuzzRecord(f *testing.F) {
	named := tree{"a/\xff\n": {kind: regular, perm: 0o644, size: 1, hash: digest(nil)}, "b": {kind: absent}}
	f.Add(append([]byte("{\"partial\":true}\n"), named.encode()...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := parseRecord(data); err == nil {
			again, err := parseTree(string(r.named.encode()))
			testkit.OK(t, err)
			testkit.Equal(t, again, r.named)
		}
	})
}

func BenchmarkTake(b *testing.B) {
	for _, files := range []int{0, 20, 1000, maxFiles, maxFiles + 1} {
		b.Run(fmt.Sprint(files, "files"), func(b *testing.B) {
			f := setup(b)
			for i := range files {
				f.write(fmt.Sprintf("%d/%d.go", i/50, i), strings.Repeat(fmt.Sprintln(i), 400))
			}
			time.Sleep(settleTime)
			turn := 0
			f.take(turn)
			measure := func(name string, take func()) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						take()
					}
				})
			}
			measure("new turn", func() { turn++; f.take(turn) })
			measure("repeated", func() { f.take(turn) })
			measure("repeated with a name", func() { f.take(turn, "0/0.go") })
			measure("new store", func() { f.Dir = b.TempDir(); f.take(turn) })
		})
	}
}
