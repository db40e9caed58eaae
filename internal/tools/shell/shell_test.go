//go:build unix

package shell

import (
	"context"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type fixture struct {
	*testkit.Bench
	shell   *Shell
	notices chan string
}

func open(t *testing.T) fixture {
	t.Parallel()
	return openAlone(t)
}

func openAlone(t *testing.T) fixture {
	f := fixture{notices: make(chan string, 10)}
	env := func() []string { return []string{"PATH=" + os.Getenv("PATH"), "INHERITED=yes", "odd.name=kept"} }
	home := t.TempDir()
	place := local.New(&sandbox.Planner{Home: home, Root: home, UserHome: t.TempDir(), Getenv: os.Getenv, Network: true}, true, env)
	f.shell = &Shell{Config: Config{
		Options: backend.Options{Timeout: time.Minute}, Place: place, Confined: place.Confines, Getenv: os.Getenv, Masker: &secrets.Masker{},
		Grants: func(context.Context, string) ([]string, error) { return nil, nil }, Notify: func(_, text string) { f.notices <- text },
	}}
	f.Bench = testkit.NewBench(t, f.shell.Tools()...)
	t.Cleanup(func() { testkit.OK(t, f.shell.Close()) })
	return f
}

func (f fixture) run(command string, pairs ...any) string {
	f.T.Helper()
	return f.Call("terminal", append(pairs, "command", command)...)
}

func (f fixture) background(command string, pairs ...any) (do func(action string, pairs ...any) string) {
	id := strings.Fields(f.run(command, append(pairs, "background", true)...))[1]
	return func(action string, pairs ...any) string {
		return f.Call("process", append(pairs, "action", action, "session_id", id)...)
	}
}

func (f fixture) awaitEnd(pidFile string) {
	for pid := range strings.FieldsSeq(testkit.Read(f.Dir, pidFile)) {
		testkit.Eventually(f.T, "the end of "+pid, func() bool { return !testkit.Running(f.T, pid) })
	}
	testkit.Contains(f.T, testkit.Read(f.Dir, pidFile), "\n")
}

func TestOutputAndExitCode(t *testing.T) {
	f := open(t)
	testkit.Equal(t, f.run("echo out; echo err >&2; cat; exit 3"), "out\nerr\n[exit_code: 3]")
	testkit.Equal(t, f.run(`printf '\033[31mred\033[0m\n10%%\r100%%\r\n'`), "red\n100%\n[exit_code: 0]")
	testkit.Equal(t, f.run("cat <<'E'\n'$x' \"q\" # c\nE"), "'$x' \"q\" # c\n[exit_code: 0]")
	testkit.Equal(t, f.run("set -eu; false; echo no"), "[exit_code: 1]")
	testkit.Equal(t, f.run("kill -9 $$"), "[exit_code: 137]")
	testkit.Equal(t, f.run("test -t 1 && echo terminal", "pty", true), "terminal\n[exit_code: 0]")
	testkit.Contains(t, f.Fail("terminal", "command", strings.Repeat("x", maxCommandBytes+1)), "write_file")
}

func TestDirectoryAndVariablesCarryOver(t *testing.T) {
	f := open(t)
	root := f.Dir
	f.run(`mkdir 'a b'; cd 'a b'; export A='x "y" $z \ ~ * é' B=$(printf 'l1\nl2\001') EMPTY=; unset INHERITED; exit 1`)
	testkit.Equal(t, f.Dir, root+"/a b")
	testkit.Equal(t, f.run(`echo "$A|${INHERITED-gone}|${EMPTY-gone}"; printf %s "$B" | od -An -c | tr -d ' '; env | grep odd`),
		"x \"y\" $z \\ ~ * é|gone|\nl1\\nl2001\nodd.name=kept\n[exit_code: 0]")
	testkit.Contains(t, f.run("pwd; cd /", "workdir", ".."), root+"\n")
	testkit.Equal(t, f.Dir, root+"/a b")

	f.run(`rmdir "$PWD"`)
	testkit.Contains(t, f.Fail("terminal", "command", "touch misplaced"), "nothing ran")
	testkit.Equal(t, f.run("ls"), "[exit_code: 0]")
}

func TestTimeoutEndsTheWholeGroupAndKeepsTheOutput(t *testing.T) {
	f := open(t)
	command := "trap '' TERM; sleep 300 & echo $! $$ > pids; "
	if runtime.GOOS == "linux" {
		command += "setsid sleep 300 & echo $! >> pids; "
	}
	out, err := f.Try("terminal", "command", command+"echo so far; wait", "timeout", 2)
	testkit.Fails(t, err, "stopped after 2s", "background")
	testkit.Contains(t, out.Text, "so far")
	f.awaitEnd("pids")
}

// D20
func TestChildThatKeepsTheOutputOpenDoesNotHoldTheCall(t *testing.T) {
	f := open(t)
	testkit.Contains(t, f.run("sleep 3000 & echo $! > pid; echo started"), "started", "exit_code: 0", "may still run")
	testkit.Equal(t, testkit.Running(t, testkit.Read(f.Dir, "pid")), true)
	testkit.OK(t, f.shell.Close())
	f.awaitEnd("pid")
}

// D21
func TestFiveMillionLinesTakeBoundedMemory(t *testing.T) {
	f := openAlone(t)
	var peak uint64
	writes := 0
	f.Progress = func(string) {
		if writes++; writes%200 == 0 {
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			peak = max(peak, stats.HeapAlloc)
		}
	}
	text := f.run("seq -f %.0f 5000000")
	testkit.Contains(t, text, "of 5000000", "5000000\n[exit_code: 0]")
	if peak == 0 || peak > 8<<20 || len(text) > f.Budget {
		t.Errorf("39 MB of output took %d bytes of heap and gave %d of text", peak, len(text))
	}
	testkit.Contains(t, f.background("seq -f %.0f 5000000")("wait", "limit", 1), "Lines 5000000-5000000 of 5000000")
	testkit.Equal(t, cap(f.shell.background[0].output) < 4*keptBytes, true)
}

func TestBackgroundProcessTakesInput(t *testing.T) {
	f := open(t)
	for _, pty := range []bool{false, true} {
		do := f.background(`read name; echo "hello $name"; cat >/dev/null; exit 7`, "pty", pty)
		testkit.Contains(t, do("poll"), "running")
		do("write", "data", "wor")
		do("submit", "data", "ld")
		testkit.Eventually(t, "the greeting", func() bool { return strings.Contains(do("log"), "hello world") })
		do("close")
		testkit.Contains(t, do("wait"), "exit_code: 7")
	}
	testkit.Equal(t, strings.Count(f.Call("process", "action", "list"), "exited"), 2)
	f.Session = "another"
	testkit.Contains(t, f.Call("process", "action", "list"), "no background")
	testkit.Contains(t, f.Fail("process", "action", "kill", "session_id", f.shell.background[0].id), "action=list")
}

func TestWatchThenKill(t *testing.T) {
	f := open(t)
	do := f.background("sleep 300 & echo $! > pid; echo listening; wait", "watch_patterns", []string{"listening"}, "notify_on_complete", true)
	testkit.Contains(t, <-f.notices, `printed "listening"`)
	testkit.Contains(t, do("wait", "timeout", 1), "running")
	testkit.Contains(t, do("kill"), "exited")
	f.awaitEnd("pid")
	testkit.Equal(t, len(f.notices), 0)
}

func TestOnlyPlainObserversRunConcurrently(t *testing.T) {
	for command, want := range map[string]bool{
		"git status && git diff | head -5": true, "ls $(pwd) 2>&1 >/dev/null": true, "sleep 1; echo a": true,
		"git commit": false, "echo x > f": false, "ls $(make)": false, "cd x": false, "A=1": false, "export A=1": false, "ls (": false,
	} {
		testkit.Equal(t, onlyObserves(command), want)
	}
}

type endless struct{ backend.Process }

func (endless) Done() <-chan struct{} { return nil }

func TestAFullTableOfProcessesTakesNoMore(t *testing.T) {
	s := &Shell{}
	for range maxProcesses {
		s.background = append(s.background, &process{Process: endless{}})
	}
	testkit.Fails(t, s.makeRoom(), "64 background processes")
}
