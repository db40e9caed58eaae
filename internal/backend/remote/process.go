package remote

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/backend"
)

//go:embed process.sh
var processScript string

// commandSetup is the end of what a command's shell reads before its script. The two files
// hold its variables at the start, and its folder and variables at the end, with NULs between.
const commandSetup = `
talaria_tmp=$1
talaria_save() {
	set -- $?
	{ printf '\000%s\000' "$PWD"; export -p; } >|"$talaria_tmp/after"
	return $1
}
export -p >"$1/before"
trap '{ talaria_save || :; } 2>/dev/null' EXIT
echo $$ >"$1/pid"
echo $$ >"$1/ready"
`

const (
	// stopPatience is how long a far side that does not answer can hold up Stop.
	stopPatience  = 15 * time.Second
	maxStateBytes = 8 << 20
	// lostCode is also what ssh exits with when its connection fails.
	lostCode = 255
)

var errInputClosed = errors.New("the process is not reading input")

func (b *shell) Start(ctx context.Context, c backend.Command) (backend.Process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	l, err := b.dial(context.WithoutCancel(ctx), c.Workspace, b.commandScript(c))
	if err != nil {
		return nil, err
	}
	disarm := context.AfterFunc(ctx, func() { l.abort(ctx.Err()) })
	var before tail // what a login prints is not the command's
	verb, pid, err := l.next(&before)
	switch {
	case !disarm():
		err = ctx.Err()
	case verb == "missing":
		err = &fs.PathError{Op: "chdir", Path: c.Dir, Err: fs.ErrNotExist}
	case verb == "no-pty":
		err = fmt.Errorf("%s: a pseudo-terminal needs util-linux's script program where commands run; install it, or run the command without pty", b.name)
	case verb != "started" && len(before) > 0:
		err = errors.Join(err, fmt.Errorf("%s: the shell did not start: %s", b.name, bytes.TrimSpace(before)))
	case verb != "started" && err == nil:
		err = fmt.Errorf("%s: the shell did not start", b.name)
	}
	if err != nil {
		l.abort(err)
		return nil, err
	}
	p := &process{link: l, inputOpen: c.Input || c.PTY, wrote: make(chan bool, 1), done: make(chan struct{})}
	p.pid, _ = strconv.Atoi(strings.TrimSpace(pid))
	if !c.Input && c.PTY { // script types the end of input
		_ = p.CloseInput()
	}
	b.mu.Lock()
	l.process = p
	b.mu.Unlock()
	go p.follow(cmp.Or(c.Output, io.Discard))
	return p, nil
}

func (b *shell) commandScript(c backend.Command) string {
	var setup strings.Builder
	if c.PTY {
		setup.WriteString("export TERM=xterm\n")
	}
	for _, change := range slices.Concat(b.env, c.Env) {
		switch name, value, set := strings.Cut(change, "="); {
		case !syntax.ValidName(name): // a shell cannot hold it
		case set:
			fmt.Fprintf(&setup, "export %s=%s\n", name, quote(value))
		default:
			fmt.Fprintf(&setup, "unset %s\n", name)
		}
	}
	setup.WriteString("talaria_script=" + quote(c.Script) + commandSetup)
	if c.PTY {
		setup.WriteString("stty rows 40 cols 160\n")
	} else if !c.Input { // some programs read any pipe that they find there
		setup.WriteString("exec </dev/null\n")
	}
	setup.WriteString(`printf '\036%s started %s\n' "$TALARIA_OWNER" $$`)

	script := fmt.Sprintf("talaria_dir=%s talaria_pty=%t talaria_setup=%s\n", quotePath(cmp.Or(c.Dir, b.dir)), c.PTY, quote(setup.String()))
	if b.makeDir {
		script += "[ -d " + quotePath(b.dir) + " ] || mkdir -p " + quotePath(b.dir) + "\n"
	}
	return script + processScript
}

// process is the near end of process.sh.
type process struct {
	link    *link
	pid     int
	stopped atomic.Bool
	done    chan struct{}
	exit    backend.Exit

	writing   sync.Mutex
	inputOpen bool
	wrote     chan bool
}

func (p *process) PID() int              { return p.pid }
func (p *process) Done() <-chan struct{} { return p.done }
func (p *process) Exit() backend.Exit    { return p.exit }

func (p *process) follow(output io.Writer) {
	p.exit = p.awaitExit(tolerant{output})
	close(p.done)
	if !p.exit.Lingers {
		_ = p.link.in.Close() // some clients do not exit while their input is open
	}
	_, _ = io.Copy(io.Discard, p.link.out) // what it left behind must not block on a full pipe
}

func (p *process) awaitExit(output io.Writer) backend.Exit {
	var state []byte
	for {
		switch verb, rest, err := p.link.next(output); {
		case err != nil:
			p.link.abort(err)
			return backend.Exit{Code: lostCode, Note: fmt.Sprintf(
				"The connection was lost (%v). The command may have run in part or in full, and was not run again. The next command reconnects.", err)}
		case verb == "wrote":
			select {
			case p.wrote <- rest == "0":
			default:
			}
		case verb == "state" && len(state) < maxStateBytes:
			state, _ = base64.StdEncoding.AppendDecode(state, []byte(rest))
		case verb == "exit":
			var exit backend.Exit
			code, lingers := strings.CutSuffix(rest, " lingers")
			if !p.stopped.Load() { // bash saves its state even as it is terminated
				exit.Dir, exit.Env = parseState(string(state))
				exit.Lingers = lingers
			}
			exit.Code, _ = strconv.Atoi(code)
			return exit
		}
	}
}

// parseState reads what [commandSetup] saved.
func parseState(state string) (dir string, changes []string) {
	parts := strings.Split(state, "\x00")
	if len(parts) != 3 {
		return "", nil
	}
	before, readBefore := backend.ParseExports([]byte(parts[0]))
	after, readAfter := backend.ParseExports([]byte(parts[2]))
	if readBefore && readAfter {
		changes = after.ChangesSince(before)
	}
	return parts[1], changes
}

// Write sends a piece at a time, and waits until the command's input has taken it.
func (p *process) Write(data []byte) (n int, err error) {
	p.writing.Lock()
	defer p.writing.Unlock()
	for piece := range slices.Chunk(data, 16<<10) {
		if !p.inputOpen || !p.deliver(piece) {
			return n, errInputClosed
		}
		n += len(piece)
	}
	return n, nil
}

func (p *process) deliver(piece []byte) bool {
	if isClosed(p.done) {
		return false
	}
	if _, err := p.link.in.Write(escapeLine(piece)); err != nil {
		return false
	}
	select {
	case ok := <-p.wrote:
		return ok
	case <-p.done: // a command that exits on its input can outrun the receipt
		return !p.stopped.Load() && p.exit.Note == ""
	}
}

func (p *process) CloseInput() error {
	p.writing.Lock()
	defer p.writing.Unlock()
	if p.inputOpen {
		p.inputOpen = false
		_, _ = p.link.in.Write([]byte("\n")) // it fails only when the process has gone
	}
	return nil
}

func (p *process) Stop() {
	p.stopped.Store(true)
	_ = p.link.in.Close()
	giveUp := time.AfterFunc(stopPatience, func() { p.link.abort(errors.New("no answer to the request to stop")) })
	defer giveUp.Stop()
	<-p.done
	<-p.link.ended
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// tolerant keeps a failing writer from ending the command that writes to it.
type tolerant struct{ io.Writer }

func (t tolerant) Write(p []byte) (int, error) {
	_, _ = t.Writer.Write(p)
	return len(p), nil
}
