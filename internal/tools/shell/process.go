package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/tools"
)

const (
	pollLines = 20
	logLines  = 200
	// inputTimeout is how long a process has to take what is written to it.
	inputTimeout = 5 * time.Second
	// replyWait lets a quick answer to some input come back in the same call.
	replyWait = 200 * time.Millisecond
)

type processArgs struct {
	Action  string `json:"action" enum:"list,poll,log,wait,kill,write,submit,close"`
	ID      string `json:"session_id,omitempty"`
	Data    string `json:"data,omitempty"`
	Timeout int    `json:"timeout,omitempty"`
	Offset  int    `json:"offset,omitempty"`
	Limit   int    `json:"limit,omitempty"`
}

func (s *Shell) processTool() core.Tool {
	return tools.New("process", "Manage background commands. write sends data, submit adds Enter, close ends the input.",
		func(_ core.Invocation, args processArgs) (core.Effects, error) {
			looks := slices.Contains([]string{"list", "poll", "log"}, args.Action)
			effects := core.Effects{Repeatable: looks, Concurrent: looks}
			if args.Action == "write" || args.Action == "submit" {
				effects.Commands, effects.Typed = []string{args.Data}, true // the process may be a shell
			}
			return effects, nil
		},
		func(ctx context.Context, inv core.Invocation, args processArgs) (core.Output, error) {
			return s.manage(ctx, inv.Session, args)
		})
}

func (s *Shell) manage(ctx context.Context, session string, args processArgs) (core.Output, error) {
	all := s.processesOf(session)
	if args.Action == "list" {
		var lines []string
		for _, p := range all {
			lines = append(lines, fmt.Sprintf("%s: %.200s", p.status(), p.command))
		}
		return core.Output{Text: cmp.Or(strings.Join(lines, "\n"), "There are no background processes.")}, nil
	}
	i := slices.IndexFunc(all, func(p *process) bool { return p.id == args.ID })
	if i < 0 {
		return core.Output{}, fmt.Errorf("no process has the session_id %q; use action=list. Those of an earlier run of Talaria ended with it", args.ID)
	}
	p, shown := all[i], pollLines
	var err error
	switch args.Action {
	case "log":
		shown = logLines
	case "wait":
		shown = logLines
		if p.await(1); !finishes(ctx, p, s.timeout(args.Timeout)) {
			p.await(-1)
			err = ctx.Err()
		}
	case "kill":
		p.await(1)
		p.Stop()
	case "write", "submit", "close":
		if err = p.send(ctx, args); err == nil {
			finishes(ctx, p, replyWait)
		}
	}
	out := core.Output{Text: p.status() + "\n" + p.lines(args.Offset, cmp.Or(max(args.Limit, 0), shown)), Untrusted: fetches().MatchString(p.command)}
	if isDone(p) {
		if out.Notice = p.Exit().Notice; s.remarks(p.Exit(), p.grants, out.Text) != "" {
			out.Text += "\n[It has ended" + s.remarks(p.Exit(), p.grants, out.Text) + "]"
		}
	}
	return out, err
}

func (p *process) send(ctx context.Context, args processArgs) error {
	switch {
	case isDone(p):
		return errors.New("it has exited and takes no input; start it again")
	case args.Action == "close":
		return p.CloseInput()
	case args.Action == "submit" && p.pty:
		args.Data += "\r"
	case args.Action == "submit":
		args.Data += "\n"
	}
	written := make(chan error, 1)
	go func() {
		_, err := io.WriteString(p, args.Data)
		written <- err
	}()
	select {
	case err := <-written:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(inputTimeout):
		return errors.New("it is not reading its input; poll it, or kill it")
	}
}
