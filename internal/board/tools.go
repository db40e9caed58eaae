package board

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools"
)

// Desk is where one profile's sessions reach the board. It opens nothing until a tool is called.
type Desk struct {
	Home string
	Open Opener
	// Store is the profile's own.
	Store *store.Store
}

type taskArgs struct {
	Task string `json:"task_id,omitempty" jsonschema:"Default: your own"`
}

type completeArgs struct {
	taskArgs
	Summary  string         `json:"summary,omitempty" jsonschema:"For the user, and for the tasks that wait for this one"`
	Result   string         `json:"result,omitempty"`
	Metadata map[string]any `json:"metadata,omitempty"`
	Created  []string       `json:"created_cards,omitempty"`
}

func (args completeArgs) request() Request {
	r := Request{Action: "move", Status: Done, Task: args.Task, Text: args.Summary, Result: args.Result}
	if len(args.Created) > 0 {
		r.Result = strings.TrimSpace(r.Result + "\nCreated " + strings.Join(args.Created, ", "))
	}
	if len(args.Metadata) > 0 {
		data, _ := json.Marshal(args.Metadata) // it came from JSON
		r.Metadata = string(data)
	}
	return r
}

type createArgs struct {
	Title      string   `json:"title"`
	Assignee   string   `json:"assignee" jsonschema:"A profile, such as default"`
	Body       *string  `json:"body,omitempty" jsonschema:"Self-contained: its worker starts afresh"`
	Parents    []string `json:"parents,omitempty" jsonschema:"Tasks that must be done first"`
	Tenant     *string  `json:"tenant,omitempty"`
	Priority   *int     `json:"priority,omitempty"`
	Kind       string   `json:"workspace_kind,omitempty" enum:"scratch,dir,worktree"`
	Path       string   `json:"workspace_path,omitempty"`
	Triage     bool     `json:"triage,omitempty"`
	Key        string   `json:"idempotency_key,omitempty"`
	MaxRuntime *int     `json:"max_runtime_seconds,omitempty"`
	Skills     []string `json:"skills,omitempty"`
}

func (args createArgs) request() Request {
	r := Request{Action: "create", Parents: args.Parents, Key: args.Key, Status: cond.If(args.Triage, Triage)}
	r.Fields = Fields{Title: &args.Title, Body: args.Body, Assignee: &args.Assignee, Tenant: args.Tenant, Priority: args.Priority, MaxRuntime: args.MaxRuntime, Skills: args.Skills}
	if args.Kind != scratch && args.Kind+args.Path != "" {
		r.Workspace = new(cmp.Or(args.Kind, "dir") + ":" + args.Path)
	}
	return r
}

// Set returns the kanban tools.
func (d Desk) Set() tools.Set {
	type listArgs struct {
		Status   string  `json:"status,omitempty"`
		Assignee *string `json:"assignee,omitempty"`
	}
	type blockArgs struct {
		taskArgs
		Reason string `json:"reason"`
	}
	type heartbeatArgs struct {
		taskArgs
		Note string `json:"note,omitempty"`
	}
	type commentArgs struct {
		taskArgs
		Body string `json:"body"`
	}
	type linkArgs struct {
		Parent string `json:"parent_id"`
		Child  string `json:"child_id"`
	}
	return tools.Set{Name: Name, About: "task board", Deferred: true, Tools: []core.Tool{
		tool(d, "show", "Read a task, with its comments and its parents' results.", func(a taskArgs) Request { return Request{Action: "context", Task: a.Task} }),
		tool(d, "list", "List the board's tasks.", func(a listArgs) Request {
			return Request{Action: "list", Status: a.Status, Fields: Fields{Assignee: a.Assignee}}
		}),
		tool(d, "create", "Add a task, which its assignee works on in the background.", createArgs.request),
		tool(d, "complete", "Finish a task.", completeArgs.request),
		tool(d, "block", "Stop a task that needs a person, and say what for.", func(a blockArgs) Request {
			return Request{Action: "move", Status: Blocked, Task: a.Task, Text: a.Reason}
		}),
		tool(d, "unblock", "Let a blocked task go on.", func(a taskArgs) Request { return Request{Action: "unblock", Task: a.Task} }),
		tool(d, "heartbeat", "Note your progress.", func(a heartbeatArgs) Request { return Request{Action: "heartbeat", Task: a.Task, Text: a.Note} }),
		tool(d, "comment", "Comment on a task.", func(a commentArgs) Request { return Request{Action: "comment", Task: a.Task, Text: a.Body} }),
		tool(d, "link", "Have the child wait for the parent.", func(a linkArgs) Request { return Request{Action: "link", Task: a.Child, Parents: []string{a.Parent}} }),
	}}
}

func tool[T any](d Desk, name, description string, request func(T) Request) core.Tool {
	return tools.New(Name+"_"+name, description,
		func(inv core.Invocation, args T) (core.Effects, error) { return effects(inv, name, request(args)) },
		func(ctx context.Context, inv core.Invocation, args T) (core.Output, error) {
			return d.run(ctx, inv, request(args))
		})
}

// effects asks about whatever would let a later, unwatched worker do more than this turn may.
func effects(inv core.Invocation, name string, r Request) (core.Effects, error) {
	e := core.Effects{Repeatable: name != "comment" && name != "unblock"}
	reads, own := name == "show" || name == "list", r.Task == "" || strings.HasPrefix(inv.Session, sessionPrefix(r.Task))
	if inv.Tainted && !reads && (!own || name == "create" || name == "link") {
		e.Cautions = append(e.Cautions, core.Caution{Reason: fmt.Sprintf("%s a task after reading untrusted text: %s", name, inv.Args), Grant: "kanban:untrusted"})
	}
	workspace, err := parseWorkspace(valueOf(r.Workspace), inv.Workspace)
	if _, dir, _ := strings.Cut(workspace, ":"); dir != "" && (inv.Remote || !paths.Within(paths.Real(inv.Workspace), dir)) {
		e.Cautions = append(e.Cautions, core.Caution{Reason: "let a task change the files in " + dir, Grant: "kanban:workdir:" + dir})
	}
	return e, err
}

func (d Desk) run(ctx context.Context, inv core.Invocation, r Request) (core.Output, error) {
	route, err := d.Store.Route(ctx, inv.Session)
	if err != nil {
		return core.Output{}, err
	}
	// A script's calls share one id, so the arguments count too.
	r.Key = cmp.Or(r.Key, fmt.Sprintf("%.12x", sha256.Sum256(fmt.Append(nil, inv.Session, inv.Turn, inv.Call, string(inv.Args)))))
	r.Chat, r.Dir, r.Agent = route.Target, inv.Workspace, &Agent{inv.Session, fmt.Sprint(cmp.Or(inv.Session, inv.Call), " ", inv.Turn), inv.Tainted}
	reply, err := Do(ctx, d.Home, d.Open, r)
	if err != nil {
		return core.Output{}, err
	}
	return core.Output{Text: reply.Text, Untrusted: reply.Untrusted}, nil
}
