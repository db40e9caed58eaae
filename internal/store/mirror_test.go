//go:build unix

package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/testkit"
)

type node struct {
	*Store
	t        *testing.T
	warnings string
}

func newNode(t *testing.T, home, url string) *node {
	s, err := Open(t.Context(), home, url)
	testkit.OK(t, err)
	t.Cleanup(func() { testkit.OK(t, s.Close()) })
	n := &node{Store: s, t: t}
	s.Warn = func(text string) { n.warnings += text + "\n" }
	return n
}

// edit writes files by hand, and syncs.
func (n *node) edit(pairs ...string) {
	testkit.Write(n.t, n.home, pairs...)
	testkit.OK(n.t, n.SyncFiles(n.t.Context()))
}

// has lists the files that fit some patterns, with their texts.
func (n *node) has(patterns ...string) string {
	testkit.OK(n.t, n.PullFiles(n.t.Context()))
	var all []string
	for _, pattern := range patterns {
		files, _ := filepath.Glob(filepath.Join(n.home, pattern))
		for _, file := range files {
			all = append(all, filepath.Base(file)+"="+testkit.Read(file))
		}
	}
	return strings.Join(all, " ")
}

func TestSharedFiles(t *testing.T) {
	server := pgtest.New(t)
	for name, test := range map[string]func(t *testing.T, a, b *node){
		"edits, modes and deletions travel, and secrets do not": func(t *testing.T, a, b *node) {
			a.edit("skills/s/run", "1", "skills/s/empty", "", "skills/s/.env", "secret", ".env", "secret", "webhook_subscriptions.json", "secret")
			testkit.Equal(t, b.has("skills/s/*", ".env", "*.json"), "empty= run=1")
			testkit.OK(t, os.Chmod(b.home+"/skills/s/run", 0o700))
			b.edit("skills/s/run", "2")
			testkit.Equal(t, a.has("skills/s/run"), "run=2")
			info, _ := os.Stat(a.home + "/skills/s/run")
			testkit.Equal(t, info.Mode(), 0o700)
			testkit.OK(t, os.RemoveAll(a.home+"/skills/s"))
			a.edit("skills/s", "a file now")
			testkit.Equal(t, b.has("skills/*")+a.warnings+b.warnings, "s=a file now")
		},
		"changes at the same moment are all kept": func(t *testing.T, a, b *node) {
			var writers sync.WaitGroup
			for i, n := range []*node{a, b, a, b, a, b} {
				writers.Go(func() {
					if err := n.ChangeFiles(t.Context(), func() error {
						return put(n.home+"/memories/m", fmt.Append([]byte(testkit.Read(n.home, "memories/m")), i), 0o600)
					}); err != nil {
						t.Error(err)
					}
				})
			}
			writers.Wait()
			testkit.Contains(t, a.has("memories/m"), strings.Split("012345", "")...)
		},
		"the loser of a conflict is kept": func(t *testing.T, a, b *node) {
			a.edit("SOUL.md", "first", "memories/m", "first")
			b.edit()
			testkit.OK(t, os.Remove(a.home+"/memories/m"))
			a.edit("SOUL.md", "a's")
			b.edit("SOUL.md", "b's", "memories/m", "b's")
			testkit.Equal(t, b.has("SOUL.md", "memories/*", "backups/conflicts/*/SOUL.md", "backups/conflicts/*/memories/*"), "SOUL.md=a's SOUL.md=b's m=b's")
			testkit.Contains(t, b.warnings, "SOUL.md was changed both here and on another node", "backups/conflicts")
		},
		"a base that is stale, damaged or another database's deletes nothing": func(t *testing.T, a, b *node) {
			a.edit("memories/m", "1")
			stale := testkit.Read(a.home, baseFile)
			a.edit("memories/m", "2", "memories/n", "3")
			a.edit(baseFile, stale) // as after a kill
			b.edit(baseFile, strings.Replace(stale, `"origin":"`, `"origin":"other`, 1))
			testkit.OK(t, os.RemoveAll(b.home+"/memories"))
			b.edit(baseFile, stale[:len(stale)/2])
			testkit.Equal(t, a.has("memories/*")+b.has("memories/*")+a.warnings+b.warnings, "m=2 n=3m=2 n=3")
			testkit.OK(t, a.all(t.Context(), statement("DELETE FROM files; UPDATE files_head SET revision = 1"))) // as after a restore
			testkit.Equal(t, a.has("memories/*"), "m=2 n=3")
		},
		"links, strange paths and huge files are left alone": func(t *testing.T, a, b *node) {
			a.edit("skills/s/f", "ours", "scripts/big", "small")
			outside := testkit.Write(t, t.TempDir(), "own", "private")
			testkit.Write(t, b.home, "skills/other", "")
			testkit.OK(t, os.Symlink(outside, b.home+"/skills/s"))
			testkit.OK(t, a.all(t.Context(), statement("INSERT INTO files VALUES ('config.yaml', 'h', 'x'), ('skills/../.env', 'h', 'x'), ('skills/../auth.json', 'h', 'x')")))
			testkit.OK(t, os.Truncate(a.home+"/scripts/big", maxMirroredBytes+1))
			a.edit()
			b.edit()
			b.edit()
			testkit.Equal(t, b.has("skills/s/*", "config.yaml", ".env", "auth.json", "scripts/*")+" "+a.has("skills/s/*"), "own=private big=small f=ours")
			testkit.Equal(t, strings.Count(b.warnings, "skills/s is not shared with the other nodes: links"), 1)
			testkit.Contains(t, a.warnings, "scripts/big is not shared", "32 MiB")
		},
		"saved files come when they are needed, and go with their session": func(t *testing.T, a, b *node) {
			ctx := t.Context()
			testkit.OK(t, a.Create(ctx, "s", core.Setup{}, time.Now()))
			testkit.Write(t, a.home, "SOUL.md", "", "outbox/p-0", "p", "scratch/s/output-1.txt", "o", "scratch/s/files/f", "f",
				"scratch/s/environment", "secret", "scratch/s/run/r", "", "scratch/s2/output-2.txt", "")
			n, err := a.ShareAll(ctx)
			testkit.OK(t, err)
			testkit.Equal(t, n, 5)
			testkit.OK(t, b.FetchOutputs(ctx, "s"))
			testkit.Equal(t, b.has("scratch/*/[eo]*", "scratch/*/*/*", "outbox/*"), "output-1.txt=o f=f")
			testkit.OK(t, a.Delete(ctx, []string{"s"}))
			testkit.OK(t, b.TidySaved(ctx))
			testkit.OK(t, b.Fetch(ctx, ""))
			testkit.Equal(t, b.has("scratch/*", "outbox/*"), "s2= p-0=p")
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := server.URL()
			test(t, newNode(t, t.TempDir(), url), newNode(t, t.TempDir(), url))
		})
	}
}
