// Package hooks runs the user's own programs at points of the agent's life, in Hermes's wire format.
package hooks

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"mvdan.cc/sh/v3/shell"

	"github.com/talaria/talaria/internal/paths"
)

// The events whose answer counts, so that the agent waits for it.
const (
	PreTool   = "pre_tool_call"
	PreTurn   = "pre_llm_call"
	Transform = "transform_tool_result"
)

// Events lists them all.
func Events() []string {
	return strings.Fields(PreTool + " post_tool_call " + Transform + " " + PreTurn + ` post_llm_call pre_api_request post_api_request
		on_session_start on_session_end on_session_finalize on_session_reset subagent_stop pre_approval_request post_approval_response`)
}

const maxReplyBytes = 1 << 20

// Hook is one of the settings, or of a plugin.
type Hook struct {
	Event   string        `json:"event"`
	Command string        `json:"command" yaml:"command" scalar:"true"`
	Matcher string        `json:"matcher,omitempty" yaml:"matcher"`
	Timeout time.Duration `json:"-" yaml:"timeout" max:"300"`
	// Call takes the place of running Command.
	Call func(ctx context.Context, p Payload) (string, error) `json:"-"`
}

// Options is the settings of hooks.
type Options struct {
	Hooks      map[string][]Hook `yaml:"hooks"`
	AutoAccept bool              `yaml:"hooks_auto_accept"`
}

// All returns them in the order of the events, and what is wrong with any.
func (o Options) All() (all []Hook, problems []string) {
	for event := range o.Hooks {
		if !slices.Contains(Events(), event) {
			problems = append(problems, fmt.Sprintf("hooks.%s is no event that Talaria has; \"talaria hooks list\" names them", event))
		}
	}
	for _, event := range Events() {
		for _, h := range o.Hooks[event] {
			h.Event = event
			if _, err := regexp.Compile(h.Matcher); err != nil || strings.TrimSpace(h.Command) == "" {
				problems = append(problems, fmt.Sprintf("a hook of %s needs a command, and a matcher that is a regular expression", event))
			} else {
				all = append(all, h)
			}
		}
	}
	return all, problems
}

// Payload is what a hook reads.
type Payload struct {
	Event   string          `json:"hook_event_name"`
	Tool    *string         `json:"tool_name"`
	Input   json.RawMessage `json:"tool_input"`
	Session string          `json:"session_id"`
	Dir     string          `json:"cwd"`
	Extra   map[string]any  `json:"extra"`
}

// Reply is what the hooks of one event said.
type Reply struct {
	// Block is the reason to, if the call is not to run.
	Block   string
	Context string
	Result  *string
}

// Runner has the hooks that may run.
type Runner struct {
	Hooks []Hook
	Dir   string
	Env   func() []string
	Log   *slog.Logger
}

// Has reports whether an event has any.
func (r *Runner) Has(event string) bool {
	return slices.ContainsFunc(r.Hooks, func(h Hook) bool { return h.Event == event })
}

// Fire runs those of an event in order, until one blocks. One that fails is logged, and the agent goes on.
func (r *Runner) Fire(ctx context.Context, p Payload) (all Reply) {
	for _, h := range r.Hooks {
		if h.Event != p.Event || p.Tool != nil && !h.Matches(*p.Tool) {
			continue
		}
		reply, err := r.Run(ctx, h, p)
		if err != nil {
			r.Log.Warn("a hook failed", "event", h.Event, "command", h.Command, "error", err)
		}
		all.Context, all.Result = strings.TrimSpace(all.Context+"\n"+reply.Context), cmp.Or(reply.Result, all.Result)
		if all.Block = reply.Block; all.Block != "" {
			break
		}
	}
	return all
}

// Matches reports whether the matcher fits a tool's whole name.
func (h Hook) Matches(tool string) bool {
	fits, _ := regexp.MatchString("^(?:"+h.Matcher+")$", tool) // it has been checked
	return fits || h.Matcher == ""
}

// Run runs one.
func (r *Runner) Run(ctx context.Context, h Hook, p Payload) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(h.Timeout, time.Minute))
	defer cancel()
	if p.Extra == nil {
		p.Extra = map[string]any{}
	}
	call := h.Call
	if call == nil {
		call = func(ctx context.Context, p Payload) (string, error) { return r.execute(ctx, h.Command, p) }
	}
	output, err := call(ctx, p)
	reply, unreadable := parse(output)
	return reply, cmp.Or(err, unreadable)
}

// capped keeps one byte more than a reply may have.
type capped struct{ bytes.Buffer }

func (c *capped) Write(p []byte) (int, error) {
	c.Buffer.Write(p[:min(len(p), maxReplyBytes+1-c.Len())])
	return len(p), nil
}

// execute splits the command into words, and uses no shell.
func (r *Runner) execute(ctx context.Context, command string, p Payload) (string, error) {
	argv, err := shell.Fields(command, os.Getenv)
	if err != nil || len(argv) == 0 {
		return "", errors.Join(errors.New("a hook is a program and its arguments; for pipes, write: sh -c '…'"), err)
	}
	if strings.HasPrefix(argv[0], "~") {
		argv[0] = paths.Abs("", argv[0])
	}
	input, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	var output capped
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	// Not in the workspace: there the agent could have put what a relative path or an import finds.
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.WaitDelay = r.Dir, r.Env(), bytes.NewReader(input), struct{ io.Writer }{&output}, time.Second
	if err = cmd.Run(); output.Len() > maxReplyBytes {
		return "", fmt.Errorf("it printed over %d MiB", maxReplyBytes>>20)
	}
	return output.String(), err
}

func parse(output string) (reply Reply, err error) {
	var said struct {
		Decision, Reason, Action, Message, Context string
		Result                                     *string
	}
	if strings.TrimSpace(output) != "" && json.Unmarshal([]byte(strings.TrimPrefix(output, "\ufeff")), &said) != nil {
		return reply, errors.New("what it printed is not a JSON object of strings")
	}
	if reply.Context, reply.Result = said.Context, said.Result; said.Decision == "block" || said.Action == "block" {
		reply.Block = cmp.Or(said.Reason, said.Message, "it gave no reason")
	}
	return reply, nil
}
