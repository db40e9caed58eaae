//go:build linux

package remote

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/backendtest"
	"github.com/talaria/talaria/internal/ignore"
	"github.com/talaria/talaria/internal/testkit"
)

// nearby is a transport to a shell of this machine.
type nearby struct {
	sh, path string
	runs     atomic.Int32
}

func (n *nearby) run(ctx context.Context, _ string, stdin *os.File, stdout io.Writer) error {
	n.runs.Add(1)
	p := newProgram(ctx, n.sh, "-c", bootstrap)
	p.Env = []string{"PATH=" + n.path, "HOME=/nonexistent", "LC_ALL=C.UTF-8"}
	return p.relay(stdin, stdout)
}

func (*nearby) close() error { return nil }

// As on macOS, sh is bash and there is no setsid. The programs are those that the manual lists, and the suite's.
func TestWithoutSetsid(t *testing.T) {
	bin := t.TempDir()
	testkit.OK(t, os.Symlink(testkit.Need(t, "bash"), bin+"/sh"))
	for name := range strings.FieldsSeq(`base64 cat chmod cp cut find fold grep head mkdir mkfifo mktemp mv readlink rm rmdir
		sleep stat tar tr wc  ln ls touch yes`) {
		testkit.OK(t, os.Symlink(testkit.Need(t, name), filepath.Join(bin, name)))
	}
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		return &shell{transport: &nearby{sh: bin + "/sh", path: bin}, dir: t.TempDir()}
	})
}

func TestASearchTakesFewRoundTrips(t *testing.T) {
	transport, dir := &nearby{sh: testkit.Need(t, "sh"), path: os.Getenv("PATH")}, t.TempDir()
	testkit.Write(t, dir, ".git/HEAD", "", ".gitignore", "node_modules\n", "node_modules/ignored", "")
	// Between them they fill more than one archive, and are more than one tar is given.
	const count, size = 1500, 30_000
	for i := range count {
		testkit.Write(t, dir, fmt.Sprintf("%d/%0200d", i%3, i), strings.Repeat("x", size))
	}
	p := backendtest.Enter(t, &shell{transport: transport, dir: dir})
	tree, err := p.Files().Tree(dir)
	testkit.OK(t, err)
	total := 0
	testkit.OK(t, ignore.Walk(t.Context(), tree, dir, func(path string, entry fs.DirEntry) error {
		if !entry.IsDir() {
			total += len(p.Read(tree, strings.TrimPrefix(path, dir)))
		}
		return nil
	}))
	testkit.Equal(t, total, count*size+len("node_modules\n"))
	if runs := transport.runs.Load(); runs > 6 {
		t.Errorf("it took %d round trips", runs)
	}
}

func TestAWriteThatIsCutShortChangesNothing(t *testing.T) {
	dir := testkit.Write(t, t.TempDir(), "file", "old")
	p := backendtest.Enter(t, &shell{transport: &nearby{sh: testkit.Need(t, "sh"), path: os.Getenv("PATH")}, dir: dir})
	_, err := p.Files().(files).do("write", p.Path("file"), []byte("ne"), "3", "644")
	testkit.Fails(t, err, "cut short")
	testkit.Equal(t, p.Sh("ls -A; cat file"), "file\nold")
}

func TestAnAnswerPastTheLimitIsRefused(t *testing.T) {
	dir := t.TempDir()
	f := backendtest.Enter(t, &shell{transport: &nearby{sh: testkit.Need(t, "sh"), path: os.Getenv("PATH")}, dir: dir}).Files().(files)
	f.maxAnswer = 1
	_, err := f.Stat(dir)
	testkit.Fails(t, err, "over the limit of")
}
