package shell

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/tools"
)

const (
	maxCommandBytes = 100_000
	maxTimeout      = 600 * time.Second
	// footerRoom is kept free in a result for the lines after the output.
	footerRoom = 400
)

type terminalArgs struct {
	Command    string   `json:"command"`
	Timeout    int      `json:"timeout,omitempty" jsonschema:"Seconds, up to 600"`
	Workdir    string   `json:"workdir,omitempty" jsonschema:"For this call only"`
	Background bool     `json:"background,omitempty" jsonschema:"For servers and long jobs; see process"`
	Notify     bool     `json:"notify_on_complete,omitempty"`
	Watch      []string `json:"watch_patterns,omitempty" jsonschema:"Notify when background output has one"`
	PTY        bool     `json:"pty,omitempty"`
}

func (s *Shell) terminalTool() core.Tool {
	return tools.New("terminal", "Run a bash command, with no input. The directory and exported variables carry over between calls.",
		s.terminalEffects, s.terminal)
}

func (s *Shell) terminalEffects(inv core.Invocation, args terminalArgs) (core.Effects, error) {
	effects := core.Effects{Commands: []string{args.Command}, Reads: []string{paths.Abs(inv.Dir, args.Workdir)}}
	switch {
	case s.opts.Backend != "local":
		// Running here would surprise a user who asked for a container.
		return effects, fmt.Errorf("terminal.backend is %q, and only local is available; tell the user to change it in config.yaml", s.opts.Backend)
	case strings.TrimSpace(args.Command) == "" || strings.Contains(args.Command, "\x00"):
		return effects, errors.New("the command is empty or has a NUL character")
	case len(args.Command) > maxCommandBytes:
		return effects, fmt.Errorf("the command is over %d bytes; save it with write_file and run the file", maxCommandBytes)
	case len(args.Watch) > maxWatches:
		return effects, fmt.Errorf("give at most %d watch_patterns", maxWatches)
	}
	effects.Concurrent = onlyObserves(args.Command)
	return effects, nil
}

func (s *Shell) terminal(ctx context.Context, inv core.Invocation, args terminalArgs) (core.Output, error) {
	env := s.sessionEnvironment(inv.Scratch)
	l := launch{command: args.Command, dir: paths.Abs(inv.Dir, args.Workdir), env: env.list(), pty: args.PTY}
	if !isDir(l.dir) {
		return missingDir(inv, args, l.dir)
	}
	if args.Background {
		return s.startBackground(inv, args, l)
	}
	if err := os.MkdirAll(inv.Scratch, 0o700); err != nil {
		return core.Output{}, err
	}
	l.stateFile = filepath.Join(inv.Scratch, "state-"+rand.Text()[:8])
	defer os.Remove(l.stateFile)
	buffer := clip.New(max(inv.Budget-footerRoom, footerRoom), inv.Scratch)
	l.output = writerFunc(func(p []byte) (int, error) {
		inv.Progress(string(p))
		return buffer.Write(p)
	})
	c, err := s.start(l)
	if err != nil {
		return core.Output{}, err
	}
	timeout := s.timeout(args.Timeout)
	if !c.finishes(ctx, timeout) {
		c.stop()
		return core.Output{Text: cleanOutput(buffer.Finish())}, fmt.Errorf(
			"stopped after %v; give a longer timeout, or set background if it is meant to keep running", timeout)
	}

	out := core.Output{Text: cleanOutput(buffer.Finish()), Untrusted: fetches().MatchString(args.Command)}
	footer := fmt.Sprint("exit_code: ", c.exitCode)
	dir, err := s.carryOver(l.stateFile, inv.Scratch, env)
	if dir != "" && dir != inv.Dir && args.Workdir == "" {
		out.Dir, footer = dir, footer+", now in "+dir
	}
	if c.lingers {
		footer += "; processes that it started may still run, unseen. Use background to follow one"
	}
	out.Text = strings.TrimLeft(out.Text+"\n["+footer+"]", "\n")
	return out, err
}

// fetches finds the programs that print what strangers wrote.
var fetches = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[\s;&|(/"'` + "`" + `])(curl|wget|https?|xh|lynx|w3m|gh|glab|himalaya|notmuch|mutt|yt-dlp)\s`)
})

func (s *Shell) timeout(seconds int) time.Duration {
	if seconds <= 0 {
		return s.opts.Timeout
	}
	limit := max(maxTimeout, s.opts.Timeout)
	return time.Duration(min(seconds, int(limit.Seconds()))) * time.Second
}

func (c *child) finishes(ctx context.Context, timeout time.Duration) bool {
	select {
	case <-c.done:
	case <-ctx.Done():
	case <-time.After(timeout):
	}
	return isDone(c.done)
}

// missingDir moves a session out of a directory that is gone. It runs nothing:
// the command was meant for another place.
func missingDir(inv core.Invocation, args terminalArgs, dir string) (core.Output, error) {
	if args.Workdir != "" {
		return core.Output{}, fmt.Errorf("workdir %s is not a folder; create it first, or leave it out (you are in %s)", dir, inv.Dir)
	}
	parent := dir
	for !isDir(parent) && parent != filepath.Dir(parent) {
		parent = filepath.Dir(parent)
	}
	return core.Output{Dir: parent}, fmt.Errorf("nothing ran, because %s no longer exists; you are now in %s", dir, parent)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
