//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// killedInMidCall runs a turn up to its third call, and kills the agent there.
func killedInMidCall(t *testing.T, format string, signal syscall.Signal) *user {
	stubborn := `trap '' TERM; echo cut >> ../effects; sleep 300 & echo $! >> ../pids; `
	if runtime.GOOS == "linux" {
		stubborn += `setsid sleep 300 & echo $! >> ../pids; `
	}
	u := newUser(t, format, inOrder(
		shell("echo first >> effects; mkdir sub; cd sub; export KEPT=yes; echo finished result"),
		call("terminal", "command", "echo $$ > ../server; exec sleep 300", "background", true),
		shell(stubborn+`echo $$ >> ../pids; echo > ../ready; wait`),
		shell(`echo "$KEPT in $(basename "$PWD")"`),
		text("All done."),
	))
	p := u.start("-z", "do the long job")
	u.await("ready")
	pids := strings.Fields(u.await("pids") + u.await("server"))
	testkit.OK(t, p.Process.Signal(signal))
	if r := p.wait(); signal != syscall.SIGKILL {
		testkit.Equal(t, r.code, 130)
		testkit.Contains(t, r.stderr, "talaria chat -r ")
	}
	for _, pid := range pids {
		testkit.Eventually(t, "the end of process "+pid, func() bool { return !testkit.Running(t, pid) })
	}
	return u
}

func checkResumed(t *testing.T, u *user) {
	testkit.Contains(t, u.ok("chat", "-c"), "All done.")
	req := u.lastRequest()
	testkit.Contains(t, req.Messages[0].Text, "do the long job")
	testkit.Contains(t, req.Results()[0], "finished result")
	testkit.Contains(t, req.Results()[2], "cut off and its outcome is unknown")
	testkit.Contains(t, req.Results()[3], "yes in sub")
	testkit.Equal(t, testkit.Read(u.work, "effects"), "first\ncut\n")
	testkit.OK(t, llmtest.Extends(u.server.Requests()))

	// With nothing left to finish, it repeats the answer and asks the model nothing.
	testkit.Equal(t, u.ok("chat", "-c", "-Q"), "All done.\n")
	testkit.Equal(t, len(u.server.Requests()), 5)
}

// A1
func TestKill9LosesNothingAndRepeatsNothing(t *testing.T) {
	eachDatabase(t, func(t *testing.T) {
		eachFormat(t, func(t *testing.T, format string) { checkResumed(t, killedInMidCall(t, format, syscall.SIGKILL)) })
	})
}

func TestSignalLeavesTheTurnResumable(t *testing.T) {
	eachDatabase(t, func(t *testing.T) {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			checkResumed(t, killedInMidCall(t, llmtest.Chat, signal))
		}
	})
}

func TestNewMessageClosesTheInterruptedTurn(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := killedInMidCall(t, format, syscall.SIGKILL)
		testkit.Equal(t, u.ok("chat", "-c", "-Q", "-q", "never mind"), "All done.\n")
		next := u.server.Requests()[3]
		testkit.Contains(t, next.Results()[2], "cut off")
		testkit.Contains(t, next.Last().Text, "never mind")
		testkit.Equal(t, testkit.Read(u.work, "effects"), "first\ncut\n")
	})
}

// worker records the newest message in a file, then answers with it.
func worker(req llmtest.Request) llmtest.Reply {
	if last := req.Last(); last.Role == "user" {
		return shell("sleep 0.1; echo " + strings.Fields(last.Text)[0] + " | tee -a effects")
	}
	return text(strings.Fields(req.Last().Text)[0])
}

func (u *user) database() *sql.DB {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(u.home, "state.db")+"?_pragma=busy_timeout(60000)")
	testkit.OK(u.t, err)
	u.t.Cleanup(func() { testkit.OK(u.t, db.Close()) })
	return db
}

func (u *user) scalar(query string) (value string) {
	testkit.OK(u.t, u.database().QueryRowContext(u.t.Context(), query).Scan(&value))
	return value
}

func runTogether(u *user, n int, meanwhile func(), args ...string) {
	var processes []*process
	for i := range n {
		processes = append(processes, u.start(append(args[:len(args):len(args)], "-z", fmt.Sprintf("job-%d.", i))...))
	}
	meanwhile()
	for i, p := range processes {
		job := fmt.Sprintf("job-%d.\n", i)
		testkit.Equal(u.t, p.wait(), result{stdout: job})
		testkit.Equal(u.t, strings.Count(testkit.Read(u.work, "effects"), job), 1)
	}
}

// D1
func TestTwentyProcessesShareANewHomeDuringMaintenance(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, worker)
	runTogether(u, 20, func() {
		u.await("effects")
		db := u.database()
		for range 10 {
			_, err := db.ExecContext(t.Context(), "VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
			testkit.OK(t, err)
		}
	})
	testkit.Equal(t, u.scalar("SELECT count(*) FROM entries WHERE kind = 'end'"), "20")
	testkit.Equal(t, u.scalar("PRAGMA integrity_check"), "ok")
	testkit.Equal(t, u.scalar("PRAGMA journal_mode"), "wal")
}

func TestProcessesOnOneSessionTakeTurns(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, worker)
	u.ok("-z", "first")
	runTogether(u, 4, func() {}, "-c")
	testkit.Equal(t, u.scalar("SELECT count(DISTINCT session) || ' ' || count(*) FROM entries WHERE kind = 'end'"), "1 5")
	testkit.OK(t, llmtest.Extends(u.server.Requests()))
}

// D2
func TestFileToolsNeverOpenTheLiveDatabase(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(
		shell("ln ../.talaria/state.db hard; ln -s ../.talaria/state.db-shm soft"),
		llmtest.Calls(
			llmtest.Tool("read_file", "path", "~/.talaria/state.db"),
			llmtest.Tool("read_file", "path", "hard"),
			llmtest.Tool("read_file", "path", "soft"),
			llmtest.Tool("write_file", "path", "~/.talaria/state.db-wal", "content", ""),
			llmtest.Tool("read_file", "path", "~/.talaria/.env"),
			llmtest.Tool("write_file", "path", "~/.talaria/config.yaml", "content", ""),
			llmtest.Tool("search_files", "path", "~", "pattern", "SQLite|hunter2"),
		),
		shell("echo > ready; while [ ! -e go ]; do sleep 0.01; done"),
		text("Done."),
	))
	testkit.Write(t, u.home, ".env", "PASSWORD=hunter2\n")
	u.configure(unconfined) // or there would be no hard link
	p := u.start("--yolo", "-z", "pry")
	u.await("ready")
	for _, name := range []string{"state.db", "state.db-shm"} {
		f, err := os.Open(filepath.Join(u.home, name))
		testkit.OK(t, err)
		lock := syscall.Flock_t{Type: syscall.F_WRLCK}
		testkit.OK(t, syscall.FcntlFlock(f.Fd(), syscall.F_GETLK, &lock))
		testkit.Equal(t, int(lock.Pid), p.Process.Pid)
		info, _ := f.Stat()
		testkit.Equal(t, info.Mode().Perm(), 0o600)
		testkit.OK(t, f.Close())
	}
	testkit.Write(t, u.work, "go", "")
	testkit.Equal(t, p.wait().code, 0)
	results := u.lastRequest().Results()
	for _, result := range results[1:7] {
		testkit.Contains(t, result, "Refused", "Talaria's own")
	}
	testkit.Equal(t, results[7], "No matches.")
}
