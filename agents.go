package talaria

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/agents"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/policy"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/session"
)

// otherAgents are the programs that a task can be handed to.
type otherAgents struct {
	agents.Pool
	found map[string]agents.Agent
}

func (r *Runtime) wireAgents(host *local.Backend) {
	found, problems := agents.Find(r.settings.Agents)
	r.problems = append(r.problems, problems...)
	r.others.found, r.others.Host, r.others.AfterTurn = found, host, r.afterTurn
	r.others.Adopt = func(id, title string, p backend.Process) (string, error) { return r.shell.Adopt(rootOf(id), title, p) }
}

// Agents names the other agents that tasks can be handed to.
func (r *Runtime) Agents() []string {
	if !r.isLocal() {
		return nil
	}
	return slices.Sorted(maps.Keys(r.others.found))
}

// agentChoice is the part of delegate_task that chooses another agent.
type agentChoice struct {
	Agent   string   `json:"agent,omitempty"`
	Command string   `json:"acp_command,omitempty"`
	Args    []string `json:"acp_args,omitempty"`
}

func (c agentChoice) chosen() bool { return c.Agent != "" || c.Command != "" || len(c.Args) > 0 }

func (r *Runtime) agentOf(c agentChoice) (agents.Agent, error) {
	a, found := r.others.found[c.Agent]
	switch {
	case !r.isLocal():
		return a, errors.New("other agents work on this machine, so they need terminal.backend to be local")
	case c.Agent == "" && c.Command != "" && c.Command[0] != '-':
		return agents.Agent{Command: c.Command, Args: c.Args}, nil
	case c.Agent == "" || c.Command != "" || len(c.Args) > 0:
		return a, errors.New("give either agent, or a program as acp_command with its acp_args")
	case !found && len(r.others.found) > 0:
		return a, fmt.Errorf("there is no agent %.100q; the agents are %s", c.Agent, strings.Join(r.Agents(), ", "))
	case !found:
		return a, errors.New("no other agent was found; install claude, codex or pi, or name one under agents in the settings")
	}
	return a, nil
}

// agentEffects are never repeatable: unlike a subagent's, its steps are not in our log.
func (r *Runtime) agentEffects(inv core.Invocation, args delegateArgs) (core.Effects, error) {
	a, err := r.agentOf(args.agentChoice)
	switch line := a.Line(); {
	case err != nil:
		return core.Effects{}, err
	case inv.Guest != "":
		return core.Effects{}, errors.New("only an owner can use other agents, as they work under the owner's login")
	case strings.TrimSpace(args.Goal) == "" || len(args.Tasks) > 0:
		return core.Effects{}, errors.New("another agent takes one goal, and no tasks; make a call for each")
	case len(args.text())+len(line) > agents.MaxTask:
		return core.Effects{}, fmt.Errorf("the task is over %d bytes; put it in a file, and name that", agents.MaxTask)
	case a.Name == "":
		caution := core.Caution{Reason: "start an agent outside the sandbox", Grant: sandbox.GrantOutside + ":" + line}
		return core.Effects{Commands: []string{line}, Cautions: []core.Caution{caution}}, nil
	}
	reason := "start the agent " + a.Name + ", which works under its own login and outside Talaria's sandbox"
	return core.Effects{Cautions: []core.Caution{{Reason: reason, Grant: policy.GrantAgent + a.Name}}}, nil
}

func (r *Runtime) runAgent(ctx context.Context, inv core.Invocation, args delegateArgs) (core.Output, error) {
	a, err := r.agentOf(args.agentChoice)
	if err != nil {
		return core.Output{}, err
	}
	notice, show := r.checkpoint(ctx, inv, core.Effects{Commands: []string{a.Line()}}), r.settings.Vault.Masker.Writer(secrets.Sink(inv.Progress))
	defer show.Flush()
	inv.Progress = func(text string) { _, _ = show.Write([]byte(text)) } // a sink cannot fail
	out, err := r.others.Run(ctx, inv, a, r.mask(args.text()))
	if asking, ok := errors.AsType[*core.Asking](err); ok {
		asking.Text, asking.Detail = r.mask(asking.Text), r.mask(asking.Detail)
	}
	out.Notice = notice
	return out, err
}

// afterTurn watches the session at the top, as a subagent's turn stays open when it is cancelled.
func (r *Runtime) afterTurn(id string, f func()) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	now, err := r.Status(ctx, rootOf(id))
	if err != nil {
		return stop // the agent then ends with the runtime
	}
	go func() {
		for ev := range r.Watch(ctx, now.ID, now.Head) {
			if ev.Entry != nil && ev.Entry.Body.Kind() == (core.End{}).Kind() {
				f()
				return
			}
		}
	}()
	return stop
}

const (
	// agentModel, and a name, is the model of a message that is for another agent.
	agentModel = "@agent:"
	// relayWindow is too large to need compaction, as the relay reads only its own turn.
	relayWindow = 10_000_000
)

// ForAgent makes the message that hands a task, word for word, to one of [Runtime.Agents].
// Its turn is a call of delegate_task and the agent's reply, and asks no model.
func (r *Runtime) ForAgent(name, task string) (core.Say, error) {
	_, err := r.agentOf(agentChoice{Agent: name})
	return core.Say{Text: task, Mode: core.Queue, Model: agentModel + name, Note: "It is for the agent " + name + "."}, err
}

// relay stands in for the model in a turn that [Runtime.ForAgent] began. What steers it is a follow-up.
func relay(agent string, turn int64) core.Model {
	return core.ModelFunc(func(_ context.Context, req core.Request, _ func(core.Delta)) (core.Message, error) {
		var tasks, replies []string
		var failed bool
		for _, m := range req.Messages {
			if m.Role == core.RoleAssistant || m.Seq == turn {
				tasks, replies, failed = nil, nil, false
			}
			if m.Role == core.RoleUser && m.From.ID != session.Runtime && m.Text() != "" {
				tasks = append(tasks, m.Text())
			}
			for _, result := range m.Results {
				replies, failed = append(replies, result.Text), result.Status != core.StatusOK
			}
		}
		if failed && tasks == nil {
			return core.Message{}, errors.New(strings.TrimPrefix(strings.Join(replies, "\n\n"), "Error: "))
		}
		reply := core.Message{Role: core.RoleAssistant}
		if replies != nil {
			reply.Parts = []core.Part{{Kind: core.PartText, Text: strings.Join(replies, "\n\n")}}
		}
		if tasks != nil {
			args, _ := json.Marshal(map[string]string{"agent": agent, "goal": strings.Join(tasks, "\n\n")}) // only strings
			reply.Parts = append(reply.Parts, core.Part{Kind: core.PartCall, Call: &core.Call{ID: fmt.Sprint("agent_", turn), Name: "delegate_task", Args: string(args)}})
		}
		return reply, nil
	})
}
