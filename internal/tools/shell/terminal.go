package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/tools"
)

const (
	maxCommandBytes = 100_000
	maxTimeout      = 600 * time.Second
	// footerRoom is kept free in a result for the lines after the output.
	footerRoom = 700
)

type terminalArgs struct {
	Command    string   `json:"command"`
	Timeout    int      `json:"timeout,omitempty" jsonschema:"Seconds, up to 600"`
	Workdir    string   `json:"workdir,omitempty" jsonschema:"For this call only"`
	Background bool     `json:"background,omitempty" jsonschema:"For servers and long jobs; see process"`
	Notify     bool     `json:"notify_on_complete,omitempty"`
	Watch      []string `json:"watch_patterns,omitempty" jsonschema:"Notify when background output has one"`
	PTY        bool     `json:"pty,omitempty"`
	Needs      []string `json:"needs,omitempty" jsonschema:"Ask the user to widen the sandbox: write:PATH (DIR/ if new), read:PATH, env:NAME, network, or unsandboxed (sudo, ssh, docker)"`
}

func (s *Shell) terminalTool() core.Tool {
	return tools.New("terminal", "Run a bash command, with no input. The directory and exported variables carry over between calls.",
		s.terminalEffects, s.terminal)
}

func (s *Shell) terminalEffects(inv core.Invocation, args terminalArgs) (core.Effects, error) {
	effects := core.Effects{Commands: []string{args.Command}, Reads: []string{tools.Path(inv, args.Workdir)}}
	switch {
	case strings.TrimSpace(args.Command) == "" || strings.Contains(args.Command, "\x00"):
		return effects, errors.New("the command is empty or has a NUL character")
	case len(args.Command) > maxCommandBytes:
		return effects, fmt.Errorf("the command is over %d bytes; save it with write_file and run the file", maxCommandBytes)
	case len(args.Watch) > maxWatches:
		return effects, fmt.Errorf("give at most %d watch_patterns", maxWatches)
	}
	var err error
	effects.Grants, err = grantsOf(inv.Dir, args.Needs)
	effects.Concurrent = onlyObserves(args.Command)
	return effects, err
}

// command gathers what a call may have: the gate has passed its needs.
func (s *Shell) command(ctx context.Context, inv core.Invocation, args terminalArgs) (c backend.Command, err error) {
	c = backend.Command{Script: args.Command, Session: inv.Session, Workspace: inv.Workspace, Dir: tools.Path(inv, args.Workdir), PTY: args.PTY, Env: strings.Fields(unattended)}
	standing, err := s.Grants(ctx, inv.Session)
	if c.Grants, _ = grantsOf(inv.Dir, args.Needs); err == nil && s.Confined() {
		err = prepare(inv.Dir, args.Needs)
	}
	// Leaving the sandbox must be asked for each time, even if it is never refused.
	c.Grants = append(c.Grants, slices.DeleteFunc(standing, func(grant string) bool { return grant == sandbox.GrantOutside })...)
	names := slices.Clone(s.Passthrough)
	for _, grant := range c.Grants {
		if name, ok := strings.CutPrefix(grant, sandbox.GrantEnv); ok {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if value := s.Getenv(name); value != "" {
			c.Env = append(c.Env, name+"="+value)
		}
	}
	if !slices.Contains(c.Grants, sandbox.GrantOutside) || !s.Confined() { // a sandboxed command could have set PATH or BASH_ENV
		c.Env = append(c.Env, changesOf(inv.Scratch)...)
	}
	return c, err
}

// Start runs a script as a call of the terminal tool would be run, with its input open.
func (s *Shell) Start(ctx context.Context, inv core.Invocation, script string, output io.Writer) (backend.Process, error) {
	c, err := s.command(ctx, inv, terminalArgs{Command: script})
	if c.Input, c.Output = true, output; err != nil {
		return nil, err
	}
	return s.Place.Start(ctx, c)
}

func (s *Shell) terminal(ctx context.Context, inv core.Invocation, args terminalArgs) (core.Output, error) {
	c, err := s.command(ctx, inv, args)
	if c.Text = true; err != nil {
		return core.Output{}, err
	} else if args.Background {
		return s.startBackground(ctx, inv, args, c)
	}
	buffer := clip.New(max(inv.Budget-footerRoom, 400), inv.Scratch)
	masked := s.Masker.Writer(secrets.Sink(func(text string) {
		inv.Progress(text)
		_, _ = buffer.Write([]byte(text)) // it cannot fail
	}))
	c.Output = masked
	p, err := s.Place.Start(ctx, c)
	if err != nil {
		return s.failedStart(ctx, inv, args, err)
	}
	timeout := s.timeout(args.Timeout)
	finished := finishes(ctx, p, timeout)
	if !finished {
		p.Stop()
	}
	masked.Flush()
	exit := p.Exit()
	out := core.Output{Text: cleanOutput(buffer.Finish()), Untrusted: fetches().MatchString(args.Command), Notice: exit.Notice}
	if !finished {
		return out, fmt.Errorf("stopped after %v; give a longer timeout, or set background if it is meant to keep running", timeout)
	}
	footer := fmt.Sprint("exit_code: ", exit.Code)
	out.Data = map[string]any{"output": out.Text, "exit_code": exit.Code}
	if exit.Dir != "" && exit.Dir != inv.Dir && args.Workdir == "" {
		out.Dir, footer = exit.Dir, footer+", now in "+exit.Dir
	}
	if exit.Lingers {
		footer += "; processes that it started may still run, unseen. Use background to follow one"
	}
	out.Text = strings.TrimLeft(out.Text+"\n["+footer+s.remarks(exit, c.Grants, out.Text)+"]", "\n")
	return out, carryOver(inv.Scratch, exit.Env)
}

// remarks is what the backend and the sandbox have to say about how a command ended.
func (s *Shell) remarks(exit backend.Exit, grants []string, output string) (text string) {
	if exit.Note != "" {
		text = "; " + exit.Note
	}
	if s.Confined() && !slices.Contains(grants, sandbox.GrantOutside) && looksBlocked(output, exit.Code != 0) {
		text += ". " + fmt.Sprintf(sandboxHint, cond.If(!s.Network, ", and no network"))
	}
	return text
}

func (s *Shell) timeout(seconds int) time.Duration {
	if seconds <= 0 {
		return s.Timeout
	}
	limit := max(maxTimeout, s.Timeout)
	return time.Duration(min(seconds, int(limit.Seconds()))) * time.Second
}

// failedStart moves a session out of a directory that is gone. It runs nothing: the
// command was meant for another place.
func (s *Shell) failedStart(ctx context.Context, inv core.Invocation, args terminalArgs, err error) (core.Output, error) {
	if !errors.Is(err, fs.ErrNotExist) {
		return core.Output{}, err
	} else if args.Workdir != "" {
		return core.Output{}, fmt.Errorf("workdir %s is not a folder; create it first, or leave it out (you are in %s)", args.Workdir, inv.Dir)
	}
	parent, files := inv.Dir, s.Place.Files(ctx, inv.Workspace)
	for info, err := files.Stat(parent); (err != nil || !info.IsDir()) && parent != filepath.Dir(parent); info, err = files.Stat(parent) {
		parent = filepath.Dir(parent)
	}
	return core.Output{Dir: parent}, fmt.Errorf("nothing ran, because %s no longer exists; you are now in %s", inv.Dir, parent)
}
