package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/codepage"
	"github.com/talaria/talaria/internal/sandbox"
)

const (
	// killGrace is the time between asking a command to stop and killing it.
	killGrace = time.Second
	// How long to wait for output after the shell has exited, when something
	// that it started still holds the pipe, and when nothing seems to.
	lingerWait = 100 * time.Millisecond
	drainWait  = 500 * time.Millisecond
)

// child is a running shell and everything that it starts.
type child struct {
	sandbox.Started
	group *group
	input *os.File // nil unless asked for
	pty   bool
	// state is where the shell leaves its directory and variables. We keep it open, as a
	// command could put a link in its place.
	state *os.File
	env   backend.Env
	// absent is what the command must not create.
	absent []string

	done chan struct{}
	exit backend.Exit
}

// script runs the command from a variable: among the shell's arguments, the
// command's own "pkill -f" would find it.
const script = joinGuard + `talaria_command=$TALARIA_COMMAND talaria_state=$TALARIA_STATE; unset TALARIA_COMMAND TALARIA_STATE; ` + printStart +
	`[ -z "$talaria_state" ] || trap '{ talaria_code=$?; set +eux; { ` + printDir + `; printf "\0"; export -p; } >>"$talaria_state"; } 2>/dev/null; exit $talaria_code' EXIT; ` +
	`eval "$talaria_command"`

// Start implements [backend.Backend].
func (b *Backend) Start(ctx context.Context, command backend.Command) (backend.Process, error) {
	program, err := Shell()
	if info, missing := os.Stat(command.Dir); missing != nil || !info.IsDir() {
		err = fmt.Errorf("%s: %w", command.Dir, fs.ErrNotExist)
	}
	c := &child{pty: command.PTY, env: overlay(b.env(), command.Env), done: make(chan struct{})}
	if err = cmp.Or(ctx.Err(), err); isDone(b.closed) {
		err = backend.ErrClosed
	}
	if run := b.planner.Run(command.Session); err == nil {
		if err = os.MkdirAll(run, 0o700); err == nil {
			c.state, err = os.CreateTemp(run, "state-")
		}
	}
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-c", script) //nolint:noctx // stopping takes the whole group
	cmd.Dir, cmd.Env = command.Dir, c.env.With("PWD="+command.Dir, "TALARIA_COMMAND="+command.Script, "TALARIA_STATE="+c.state.Name()).List()
	output, theirs, err := c.connect(cmd, command.Input)
	if err == nil {
		err = b.launch(c, cmd, command)
	}
	if closeAll(theirs...); err != nil {
		closeAll(output, c.input, c.state)
		return nil, errors.Join(fmt.Errorf("cannot start the shell: %v", err), os.Remove(c.state.Name())) //nolint:errorlint // it must not pass for a missing Dir
	}
	go b.watch(c, output, command)
	return c, nil
}

func (b *Backend) launch(c *child, cmd *exec.Cmd, command backend.Command) (err error) {
	start := sandbox.Unconfined
	if b.Confines() && !slices.Contains(command.Grants, sandbox.GrantOutside) {
		plan := b.planner.Plan(command.Session, command.Workspace, command.Grants)
		c.absent, start = plan.Absent(), func(cmd *exec.Cmd) (sandbox.Started, error) { return b.boxes.Start(plan, cmd, c.pty) }
		if command.Input {
			c.absent = gitsOwn(c.absent)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if isDone(b.closed) {
		return backend.ErrClosed
	}
	if b.guard == nil || b.guard.gone() {
		if b.guard, err = newGuard(); err != nil {
			return err
		}
	}
	c.group, err = b.guard.start(cmd, c.pty, func() (pid int, err error) {
		c.Started, err = start(cmd)
		return c.Started.PID, err
	})
	if err != nil {
		return err
	}
	if c.Kind == sandbox.LandlockOnly && !command.Input && !b.warned.Swap(true) {
		c.exit.Notice = sandbox.Reduced
	}
	b.children[c] = true
	b.watching.Add(1)
	return nil
}

// gitsOwn is for a command that runs long: a start-up file that appears meanwhile may be the user's.
func gitsOwn(absent []string) []string {
	return slices.DeleteFunc(absent, func(path string) bool { return !strings.Contains(filepath.ToSlash(path), "/.git/") })
}

// connect gives the command its streams, and returns our end of its output and its own ends.
func (c *child) connect(cmd *exec.Cmd, input bool) (output *os.File, theirs []*os.File, err error) {
	if c.pty {
		var terminal *os.File
		c.input, terminal, err = openTerminal()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
		return c.input, []*os.File{terminal}, err
	}
	output, write, err := os.Pipe()
	if cmd.Stdout, cmd.Stderr = write, write; err != nil || !input {
		return output, []*os.File{write}, err
	}
	var read *os.File
	read, c.input, err = os.Pipe()
	cmd.Stdin = read
	return output, []*os.File{write, read}, err
}

func (b *Backend) watch(c *child, output *os.File, command backend.Command) {
	defer b.watching.Done()
	c.wait(output, command)
	closeAll(c.state)
	_ = os.Remove(c.state.Name()) // a command may have done so
	// Keep the group on the guard's list until it is empty, and no longer: its number may then go to a stranger.
	for c.exit.Lingers && c.group.alive() && !isDone(b.closed) {
		select {
		case <-time.After(time.Second):
		case <-b.closed:
		}
	}
	if c.exit.Lingers {
		sandbox.Disarm(gitsOwn(c.absent))
	}
	if !c.group.alive() {
		c.group.release()
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.children, c)
}

func (c *child) wait(output *os.File, command backend.Command) {
	sink, text, drained := &detachable{w: command.Output}, codepage.NewWriter(command.Output), make(chan struct{})
	if command.Text {
		sink.w = text
	}
	go func() {
		defer close(drained)
		defer closeAll(output, c.input)
		// To the very end, or a process left behind would die of a broken pipe.
		_, _ = io.CopyBuffer(sink, struct{ io.Reader }{output}, make([]byte, 16<<10))
	}()
	c.exit.Code = c.Wait()
	patience := drainWait
	if c.exit.Lingers = c.group.alive(); c.exit.Lingers {
		patience = lingerWait
	}
	select {
	case <-drained:
	case <-time.After(patience):
	}
	sink.detach()
	text.Flush()
	c.readState()
	if made := sandbox.Disarm(c.absent); made != nil {
		c.exit.Note = "it made " + strings.Join(made, ", ") + ", which would be run later outside the sandbox, so that has been renamed"
		c.exit.Notice = "A command was stopped from leaving something to run: " + c.exit.Note
	}
	close(c.done)
}

// readState finds nothing if the shell was killed.
func (c *child) readState() {
	data, _ := io.ReadAll(io.LimitReader(c.state, 4<<20))
	before := c.env
	if printStart != "" {
		var exports []byte
		exports, data, _ = bytes.Cut(data, []byte{0})
		before, _ = backend.ParseExports(exports)
	}
	if pwd, exports, complete := bytes.Cut(data, []byte("\n\x00")); complete {
		c.exit.Dir = filepath.Clean(string(pwd))
		if after, ok := backend.ParseExports(exports); ok {
			c.exit.Env = after.ChangesSince(before)
		}
	}
}

func (c *child) PID() int                    { return c.Started.PID }
func (c *child) Done() <-chan struct{}       { return c.done }
func (c *child) Exit() backend.Exit          { return c.exit }
func (c *child) Write(p []byte) (int, error) { return c.input.Write(p) }

func (c *child) CloseInput() error {
	if !c.pty {
		return c.input.Close()
	}
	_, err := c.input.WriteString("\x04") // Ctrl+D
	return err
}

func (c *child) Stop() {
	c.group.terminate()
	select {
	case <-c.done:
	case <-time.After(killGrace):
	}
	c.group.kill()
	<-c.done
}

// detachable is a writer that can be told to discard from now on.
type detachable struct {
	mu sync.Mutex
	w  io.Writer
}

func (d *detachable) Write(p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.w.Write(p)
}

func (d *detachable) detach() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.w = io.Discard
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // pipes, some nil or closed already
	}
}
