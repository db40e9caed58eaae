// Package script is execute_code: Python that calls tools, so that many steps cost one model call.
package script

import (
	"bufio"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/tools"
)

//go:embed runner.py
var runner string

const (
	maxCodeBytes = 100_000
	maxLineBytes = 8 << 20
	// A script can take more than a model's window can.
	resultBudget = 1 << 20
)

// offered are the tools of hermes_tools, with their arguments in Hermes's order.
var offered = map[string][]string{
	"terminal": {"command", "timeout", "workdir"}, "read_file": {"path", "offset", "limit"}, "write_file": {"path", "content"},
	"patch": {"path", "old_string", "new_string", "replace_all"}, "search_files": {"pattern", "target", "path", "file_glob", "limit"},
	"web_search": {"query", "limit"}, "web_extract": {"urls"}, "tool_call": {"name", "arguments"},
}

// Options is the code_execution section of the settings.
type Options struct {
	Timeout  time.Duration `yaml:"timeout" min:"1"`
	MaxCalls int           `yaml:"max_tool_calls"`
}

// Runner is what scripts work with.
type Runner struct {
	Options
	// Python is the interpreter.
	Python string
	// Start runs a command as the terminal tool would, with its input open.
	Start func(ctx context.Context, inv core.Invocation, script string, output io.Writer) (backend.Process, error)
	// Call runs a tool through the gate, with nobody to ask.
	Call func(ctx context.Context, inv core.Invocation, name string, args json.RawMessage) (core.Output, error)
	Mask func(string) string
}

type arguments struct {
	Code string `json:"code"`
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// Tool returns execute_code.
func (r Runner) Tool() core.Tool {
	return tools.New("execute_code", "Run Python that calls tools in a loop or filters their output; only what it prints comes back. "+
		"from hermes_tools import terminal, read_file, write_file, patch, search_files, web_search, web_extract, tool_call. "+
		"Each takes its tool's arguments and returns a dict with output, and error if it failed. What needs approval fails here.",
		func(_ core.Invocation, args arguments) (core.Effects, error) {
			if len(args.Code) > maxCodeBytes {
				return core.Effects{}, fmt.Errorf("the code is over %d bytes; save it with write_file and run the file", maxCodeBytes)
			}
			return core.Effects{Commands: []string{"python3 -c " + quote(args.Code)}}, nil
		}, r.run)
}

func (r Runner) run(ctx context.Context, inv core.Invocation, args arguments) (out core.Output, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, r.Timeout, fmt.Errorf("stopped after %v", r.Timeout))
	defer cancel()
	reader, writer := io.Pipe()
	p, err := r.Start(ctx, inv, "exec "+r.Python+" -u -c "+quote(runner), writer)
	if err != nil {
		return out, err
	}
	go func() {
		select {
		case <-p.Done():
		case <-ctx.Done():
			_ = reader.Close() // or its output could not end
			p.Stop()
		}
		_ = writer.Close()
	}()
	mark, replies := "\x1e"+rand.Text(), json.NewEncoder(p)
	_ = replies.Encode(map[string]any{"code": args.Code, "mark": mark, "tools": offered}) // if Python is missing, the shell says so
	printed, calls, lines := clip.New(max(inv.Budget-200, 400), inv.Scratch), 0, bufio.NewScanner(reader)
	for lines.Buffer(nil, maxLineBytes); lines.Scan(); {
		text, request, isCall := strings.Cut(lines.Text(), mark)
		if text = r.Mask(text); !isCall {
			text += "\n"
		}
		inv.Progress(text)
		if _, _ = printed.Write([]byte(text)); isCall {
			calls++
			_ = replies.Encode(r.answer(ctx, inv, request, calls, &out)) // its exit says why it is not listening
		}
	}
	if err = context.Cause(ctx); errors.Is(lines.Err(), bufio.ErrTooLong) {
		err = fmt.Errorf("it printed a line of over %d MiB; print less", maxLineBytes>>20)
	}
	cancel()
	<-p.Done()
	out.Text = fmt.Sprintf("%s[exit_code: %d; %d tool calls]", printed.Finish(), p.Exit().Code, calls)
	return out, err
}

// answer makes one call of the script's. What it reads taints the whole, and what it changes is shown.
func (r Runner) answer(ctx context.Context, inv core.Invocation, request string, number int, whole *core.Output) map[string]any {
	var call struct {
		Name      string
		Arguments json.RawMessage
	}
	var out core.Output
	err := json.Unmarshal([]byte(request), &call)
	if inv.Call, inv.Budget, inv.Tainted = fmt.Sprint(inv.Call, ".", number), resultBudget, inv.Tainted || whole.Untrusted; number > r.MaxCalls {
		err = fmt.Errorf("a script may make %d tool calls", r.MaxCalls)
	} else if err == nil {
		out, err = r.Call(ctx, inv, call.Name, call.Arguments)
	}
	whole.Untrusted, whole.Detail = whole.Untrusted || out.Untrusted, whole.Detail+out.Detail
	reply := map[string]any{"output": out.Text, "content": out.Text, "success": err == nil}
	if data, _ := json.Marshal(out.Data); out.Data != nil {
		var more map[string]any
		_ = json.Unmarshal([]byte(r.Mask(string(data))), &more) // the text is there anyway
		maps.Copy(reply, more)
	}
	if err != nil {
		reply["error"] = err.Error()
	}
	return reply
}
