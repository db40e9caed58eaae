//go:build unix

package e2e

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// D2
func TestBackupInMidTurnRestoresAResumableHome(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Early."), shell("echo > started; while [ ! -e go ]; do sleep 0.01; done"), text("Finished.")))
	testkit.Write(t, u.home, ".env", "A=1", "skills/a/SKILL.md", "A skill.")
	testkit.OK(t, os.Symlink(testkit.Write(t, t.TempDir(), "MEMORY.md", "Linked."), filepath.Join(u.home, "memories")))
	testkit.OK(t, os.Symlink(u.home, filepath.Join(u.home, "skills", "circle")))
	u.ok("-z", "an early message")
	working := u.start("-z", "work")
	u.await("started")
	file := parsed[struct{ File string }](u, "backup", "-l", "busy").File
	testkit.Contains(t, u.fails(1, "import", "-f", file), "the agent is working")
	testkit.Write(t, u.work, "go", "")
	testkit.Equal(t, working.wait().stdout, "Finished.\n")

	other := bareUser(t)
	other.ok("import", file)
	testkit.Equal(t, testkit.Read(other.home, ".env")+testkit.Read(other.home, "memories/MEMORY.md"), "A=1Linked.")
	testkit.Equal(t, other.ok("-c", "-Q"), "Finished.\n")
	testkit.Contains(t, u.lastRequest().Last().Text, "outcome is unknown")
	testkit.Contains(t, other.ok("sessions", "search", "early message"), "an early message")

	other.ok("-z", "made after the import")
	testkit.Contains(t, other.fails(1, "import", file), "--force")
	previous := parsed[struct{ Previous string }](other, "import", "-f", file).Previous
	testkit.Equal(t, other.ok("sessions", "search", "after import"), "No matches.\n")
	other.ok("import", "-f", previous)
	testkit.Contains(t, other.ok("sessions", "search", "after import"), "made after")
}

func TestBadBackupChangesNothing(t *testing.T) {
	t.Parallel()
	u := bareUser(t)
	archive := func(comment, name string) string {
		var b strings.Builder
		w := zip.NewWriter(&b)
		for _, name := range []string{"SOUL.md", name} {
			f, err := w.Create(name)
			testkit.OK(t, err)
			_, _ = f.Write(bytes.Repeat([]byte("text"), 100))
		}
		testkit.OK(t, errors.Join(w.SetComment(comment), w.Close()))
		return b.String()
	}
	for content, want := range map[string]string{
		"words": "not a whole zip", archive("", "a"): "not a backup", archive("talaria backup 2", "a"): "update Talaria",
		archive("talaria backup 1", "../a"): "outside the home", archive("talaria backup 1", "state.db"): "damaged",
	} {
		testkit.Write(t, u.work, "b.zip", content)
		testkit.Contains(t, u.fails(1, "import", "b.zip"), want)
		left, _ := os.ReadDir(u.home)
		testkit.Equal(t, len(left), 0)
	}
}

// spoil overwrites the page of a database that holds a text.
func spoil(t *testing.T, path, text string) {
	data := []byte(testkit.Read(path))
	at := bytes.LastIndex(data, []byte(text))
	if at < 0 {
		t.Fatalf("%s lacks %q", path, text)
	}
	copy(data[at/4096*4096:], bytes.Repeat([]byte{0xAA}, 4096))
	testkit.OK(t, os.WriteFile(path, data, 0o600))
}

// D4
func TestDamagedSearchIndexIsRebuilt(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	u.ok("-z", "a marmalade recipe")
	for _, page := range []string{"marmalade", "SQLite format"} {
		u.ok("sessions", "search", "recipe")
		spoil(t, filepath.Join(u.home, "search.db"), page)
		u.ok("-c", "-z", "turns go on")
		testkit.Contains(t, u.ok("sessions", "search", "armalad"), "a marmalade recipe")
	}
}

// D5
func TestDamagedMessagesStopWritesKeepACopyAndCanBeSalvaged(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, echo)
	u.ok("-z", "a session that is whole")
	u.ok("-z", "the doomed session")
	for i := range 16 {
		u.ok("-c", "-z", fmt.Sprintf("filler %d. %s", i, strings.Repeat("x", 500)))
	}
	testkit.Contains(t, u.ok("sessions", "repair"), "is whole")
	spoil(t, filepath.Join(u.home, "state.db"), "filler 8.")
	damaged := testkit.Read(u.home, "state.db")

	testkit.Contains(t, u.fails(1, "-c", "-Q"), "damaged", "talaria sessions repair")
	testkit.Contains(t, u.fails(1, "-z", "a new one"), "nothing more is written")
	copies, _ := filepath.Glob(filepath.Join(u.home, "backups/damaged-*/state.db"))
	testkit.Equal(t, testkit.Read(copies...) == damaged && testkit.Read(u.home, "state.db") == damaged, true)

	testkit.Contains(t, u.ok("sessions", "repair"), "Saved 1 session whole and 1 in part")
	testkit.Equal(t, u.ok("-c", "-z", "again"), "echo again\n")
	testkit.Contains(t, said(u.lastRequest()), "the doomed session", "filler 15.")
	testkit.Equal(t, parsed[struct{ Total struct{ Calls int } }](u, "insights").Total.Calls, 19)
}

func TestFullDiskGivesAClearErrorAndLosesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if n := len(r.Results()); n < 30 {
			return shell(fmt.Sprintf("echo %d >> effects; head -c 3000 /dev/urandom | base64", n))
		}
		return text("Done.")
	})
	u.ok("sessions", "stats")
	// No file of this process may grow past 600 blocks.
	p := u.command("-z", "fill it")
	p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 600; exec "$@"`, "sh"}, p.Args...)
	testkit.OK(t, p.Start())
	r := p.wait()
	testkit.Equal(t, r.code, 1)
	testkit.Contains(t, r.stderr, "the disk is full", "talaria chat -c")
	before := u.lastRequest().Results()

	testkit.Equal(t, u.ok("-c", "-Q"), "Done.\n")
	testkit.Equal(t, u.lastRequest().Results()[:len(before)], before)
	effects := strings.Fields(testkit.Read(u.work, "effects"))
	testkit.Equal(t, len(slices.Compact(slices.Clone(effects))), len(effects))
	testkit.Equal(t, len(before) > 0 && len(effects) >= 29, true)
}
