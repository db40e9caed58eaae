package backendtest

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/testkit"
)

// Beat is a script that adds to the file "beats" for as long as it lives, up to some minutes.
// A process id would not do, for a backend may give each command a namespace of its own.
const Beat = `n=0; while [ $((n+=1)) -lt 6000 ]; do echo >>beats; sleep 0.05; done`

// AwaitBeat is a script that ends once [Beat] has begun.
const AwaitBeat = `until [ -s beats ]; do sleep 0.05; done`

// Beating reports whether a [Beat] is alive.
func (p Place) Beating() bool {
	p.Helper()
	return p.Sh(`: >beats; sleep 0.3; cat beats`) != ""
}

func isError(p Place, err, want error) {
	p.Helper()
	if !errors.Is(err, want) {
		p.Errorf("got the error %v, want %v", err, want)
	}
}

func output(p Place) {
	testkit.Equal(p, p.Sh(`echo a; echo b >&2; cat; printf 'c\r\n\000\377\036'`), "a\nb\nc\r\n\x00\xff\x1e")
	testkit.Equal(p, p.Sh("cat <<'END'\n"+awkward+"\nEND\n# a last comment"), awkward+"\n")
	testkit.Equal(p, p.Sh(""), "")
	sameBytes(p, p.Sh(`yes 123456789 | head -n 200000`), strings.Repeat("123456789\n", 200000))
}

func exitCodes(p Place) {
	for script, code := range map[string]int{
		"false": 1, "exit 255": 255, "no-such-program": 127, "if then": 2,
		"trap 'echo bye' EXIT; (exit 4)": 4, "exec sh -c 'exit 5'": 5, "sh -c 'kill -INT $$'; exit $?": 130,
	} {
		if exit := p.Start(backend.Command{Script: script}).Wait(); exit.Code != code || exit.Lingers {
			p.Errorf("%s ended with %+v, want the code %d", script, exit, code)
		}
	}
	killed := p.Start(backend.Command{Script: "export A=1; echo $$; kill -9 $$"})
	exit := killed.Wait()
	testkit.Equal(p, []any{exit.Code, exit.Dir, len(exit.Env)}, []any{137, "", 0})
	testkit.Equal(p, killed.Output(), strconv.Itoa(killed.PID())+"\n")
}

func directory(p Place) {
	exit := p.Start(backend.Command{Script: `mkdir "./$D" && cd "./$D" && exit 3`, Env: []string{"D=" + awkward}}).Wait()
	if exit.Code != 3 || !strings.HasSuffix(exit.Dir, "/"+awkward) {
		p.Fatalf("it ended with %+v", exit)
	}
	next := p.Start(backend.Command{Script: "pwd; touch file", Dir: exit.Dir})
	testkit.Equal(p, next.Wait().Dir, exit.Dir)
	testkit.Equal(p, next.Output(), exit.Dir+"\n")

	for _, dir := range []string{p.Path("missing"), exit.Dir + "/file"} {
		_, err := p.Try(backend.Command{Script: `touch "$D/ran"`, Dir: dir, Env: []string{"D=" + exit.Dir}})
		isError(p, err, fs.ErrNotExist)
	}
	_, err := p.Files().Stat(exit.Dir + "/ran")
	isError(p, err, fs.ErrNotExist)
}

func variables(p Place) {
	job := p.Start(backend.Command{
		Script: `printf %s "$KEPT${HOME-none}"; export NEW="$KEPT" EMPTY= CHANGED=2; unset GONE; PRIVATE=1`,
		Env:    []string{"KEPT=" + awkward, "CHANGED=1", "GONE=1", "HOME"},
	})
	testkit.Equal(p, slices.Sorted(slices.Values(job.Wait().Env)), []string{"CHANGED=2", "EMPTY=", "GONE", "NEW=" + awkward})
	testkit.Equal(p, job.Output(), awkward+"none")
	testkit.Equal(p, p.Sh(`echo "${NEW-fresh}"`), "fresh\n")
}

func cancel(p Place) {
	ctx, cancel := context.WithCancel(p.Context())
	command := backend.Command{Script: "read line; exit 6", Workspace: p.Workspace, Dir: p.Dir, Input: true, Output: io.Discard}
	process, err := p.Backend.Start(ctx, command)
	cancel()
	testkit.OK(p, err)
	_, err = p.Backend.Start(ctx, command)
	isError(p, err, context.Canceled)

	_, err = io.WriteString(process, "the context bounds only the start\n")
	testkit.OK(p, err)
	testkit.Equal(p, (&Job{Process: process, t: p.T}).Wait().Code, 6)
}

// stop is also what a timeout does.
func stop(p Place) {
	polite := p.Start(backend.Command{Script: `trap 'echo asked; exit 9' TERM; echo ready; while :; do sleep 0.05; done`})
	polite.Await("ready")
	polite.Stop()
	polite.Stop()
	testkit.Equal(p, polite.done(), true)
	testkit.Equal(p, polite.Exit().Code, 9)
	testkit.Contains(p, polite.Output(), "asked")

	stubborn := p.Start(backend.Command{Script: "trap '' TERM; (" + Beat + ") & " + AwaitBeat + "; echo ready; wait", Input: true})
	stubborn.Await("ready")
	var writer sync.WaitGroup
	writer.Go(func() { _, _ = stubborn.Write(make([]byte, 1<<20)) }) // input that is never read must not get in the way
	stubborn.Stop()
	writer.Wait()
	testkit.Equal(p, stubborn.Exit().Code, 137)
	testkit.Equal(p, p.Beating(), false)
}

func input(p Place) {
	job := p.Start(backend.Command{Script: `read name; echo "hello $name"; cat`, Input: true})
	_, err := io.WriteString(job, "you\n")
	testkit.OK(p, err)
	job.Await("hello you\n")
	_, err = io.WriteString(job, everyByte(300))
	testkit.OK(p, err)
	testkit.OK(p, job.CloseInput())
	testkit.Equal(p, job.Wait().Code, 0)
	sameBytes(p, job.Output(), "hello you\n"+everyByte(300))
	_, err = io.WriteString(job, "late")
	testkit.Fails(p, err)
}

func lingering(p Place) {
	job := p.Start(backend.Command{Script: "(" + Beat + ") & " + AwaitBeat + "; echo left"})
	exit := job.Wait()
	testkit.Equal(p, []any{exit.Code, exit.Lingers, job.Output()}, []any{0, true, "left\n"})
	testkit.Eventually(p, "the child to live on", p.Beating)
	job.Stop()
	testkit.Equal(p, p.Beating(), false)
}

// concurrent starts more commands than sshd allows on one connection.
func concurrent(p Place) {
	jobs, errs := make([]*Job, 12), make([]error, 12)
	var starts sync.WaitGroup
	for i := range jobs {
		starts.Go(func() { jobs[i], errs[i] = p.Try(backend.Command{Script: "cat; echo " + strconv.Itoa(i), Input: true}) })
	}
	starts.Wait()
	testkit.OK(p, errors.Join(errs...))
	for i, job := range jobs {
		testkit.OK(p, job.CloseInput())
		job.Wait()
		testkit.Equal(p, job.Output(), strconv.Itoa(i)+"\n")
	}
}

func closeEndsAll(p Place) {
	job := p.Start(backend.Command{Script: "echo ready; sleep 300"})
	job.Await("ready")
	p.Sh("sleep 300 &")
	testkit.OK(p, p.Backend.Close())
	testkit.Equal(p, job.done(), true)
	if code := job.Exit().Code; code <= 128 {
		p.Errorf("the code is %d, not that of a signal", code)
	}
	_, err := p.Try(backend.Command{Script: "true"})
	isError(p, err, backend.ErrClosed)
}
