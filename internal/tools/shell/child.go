package shell

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/termtext"
)

const (
	// killGrace is the time between asking a command to stop and killing it.
	killGrace = time.Second
	// How long to wait for output after the shell has exited, when something
	// that it started still holds the pipe, and when nothing seems to.
	lingerWait = 100 * time.Millisecond
	drainWait  = 500 * time.Millisecond
)

// launch describes a command to start.
type launch struct {
	command   string
	dir       string
	env       []string
	stateFile string // where the shell leaves its directory and variables, if anywhere
	pty       bool
	input     bool
	output    io.Writer
}

// child is a running shell and everything that it starts.
type child struct {
	pid   int
	group *group
	input *os.File // nil unless asked for
	pty   bool

	// done is closed once the shell has exited and its output has been written.
	done     chan struct{}
	exitCode int
	lingers  bool // it left processes behind
}

// script runs the command from a variable: among the shell's arguments, the
// command's own "pkill -f" would find it.
const script = joinGuard + `talaria_command=$TALARIA_COMMAND talaria_state=$TALARIA_STATE; unset TALARIA_COMMAND TALARIA_STATE; ` +
	`[ -z "$talaria_state" ] || trap '{ talaria_code=$?; set +eux; { ` + printDir + `; printf "\0"; export -p; } >|"$talaria_state"; } 2>/dev/null; exit $talaria_code' EXIT; ` +
	`eval "$talaria_command"`

func (s *Shell) start(l launch) (*child, error) {
	program, err := findShell()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-c", script) //nolint:noctx // stopping takes the whole group
	cmd.Dir = l.dir
	cmd.Env = slices.Concat(l.env, []string{"PWD=" + l.dir, "TALARIA_COMMAND=" + l.command, "TALARIA_STATE=" + l.stateFile})
	output, input, theirs, err := connect(cmd, l)
	if err != nil {
		return nil, err
	}
	c := &child{input: input, pty: l.pty, done: make(chan struct{})}
	err = s.launchGuarded(cmd, c)
	closeAll(theirs...)
	if err != nil {
		closeAll(output, input)
		return nil, fmt.Errorf("cannot start the shell: %w", err)
	}
	go func() {
		defer s.watching.Done()
		c.wait(cmd, output, l.output)
		// Keep the group on the guard's list until it is empty, and no longer:
		// its number may then go to a stranger.
		for c.group.alive() && !s.isClosed() {
			select {
			case <-time.After(time.Second):
			case <-s.closed:
			}
		}
		if !c.group.alive() {
			c.group.release()
		}
	}()
	return c, nil
}

func (s *Shell) launchGuarded(cmd *exec.Cmd, c *child) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isClosed() {
		return errClosed
	}
	if s.guard == nil || s.guard.gone() {
		if s.guard, err = newGuard(); err != nil {
			return err
		}
	}
	if c.group, err = s.guard.start(cmd, c.pty); err == nil {
		c.pid = cmd.Process.Pid
		s.watching.Add(1)
	}
	return err
}

// connect gives the command its streams, and returns our ends and its ends.
func connect(cmd *exec.Cmd, l launch) (output, input *os.File, theirs []*os.File, err error) {
	if l.pty {
		ours, terminal, err := openTerminal()
		cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
		return ours, ours, []*os.File{terminal}, err
	}
	output, write, err := os.Pipe()
	cmd.Stdout, cmd.Stderr = write, write
	if err != nil || !l.input {
		return output, nil, []*os.File{write}, err
	}
	read, input, err := os.Pipe()
	if err != nil {
		closeAll(output, write)
	}
	cmd.Stdin = read
	return output, input, []*os.File{write, read}, err
}

func (c *child) wait(cmd *exec.Cmd, output *os.File, to io.Writer) {
	sink, drained := &detachable{w: to}, make(chan struct{})
	go func() {
		defer close(drained)
		defer closeAll(output, c.input)
		// To the very end, or a process left behind would die of a broken pipe.
		_, _ = io.CopyBuffer(sink, struct{ io.Reader }{output}, make([]byte, 16<<10))
	}()
	if err := cmd.Wait(); err != nil {
		c.exitCode = -1
		if exit, ok := errors.AsType[*exec.ExitError](err); ok {
			c.exitCode = exitCode(exit)
		}
	}
	patience := drainWait
	if c.lingers = c.group.alive(); c.lingers {
		patience = lingerWait
	}
	select {
	case <-drained:
	case <-time.After(patience):
	}
	sink.detach()
	close(c.done)
}

// stop ends the command and all that it started, politely first.
func (c *child) stop() {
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

// cleanOutput reduces what a program drew on a terminal to what would be left on it.
func cleanOutput(text string) string {
	lines := strings.Split(termtext.StripEscapes(text), "\n")
	for i, line := range lines {
		line = strings.TrimRight(line, "\r")
		lines[i] = line[strings.LastIndexByte(line, '\r')+1:]
	}
	return termtext.Safe(strings.TrimRight(strings.Join(lines, "\n"), "\n"))
}
