package talaria

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/tools"
)

const (
	// An outside toolset is listed in the request if it is small, while they all stay so.
	maxListedSetBytes, maxListedOutsideBytes = 1800, 6000
	maxIndexBytes                            = 1500
)

func sizeOf(set tools.Set) (n int) {
	for _, tool := range set.Tools {
		n += len(tool.Name) + len(tool.Description) + len(tool.Schema) + 70 // and the wire's framing
	}
	return n
}

// present chooses the tools of a new session's request, and writes the lines that tell of the
// others. A toolset that was asked for by name is listed, unless it is huge.
func (r *Runtime) present(setup core.Setup, named []string) (listed []core.ToolSpec, index string) {
	inChat := setup.Source != "cli" && setup.Source != "library"
	var others []string
	outside := 0
	for _, set := range r.reachable(setup) {
		size := sizeOf(set)
		deferred := set.Deferred && (!inChat || set.Name != "cronjob") && set.Name != setup.Source // a board's worker has its tools at hand
		if !slices.ContainsFunc(r.toolsets, func(own tools.Set) bool { return own.Name == set.Name }) {
			if deferred = size > maxListedSetBytes || outside+size > maxListedOutsideBytes; !deferred {
				outside += size
			}
		}
		if deferred && (!slices.Contains(named, set.Name) || size > 20*maxListedSetBytes) {
			others = append(others, fmt.Sprintf("%s (%.200s)", set.Name, cmp.Or(set.About, set.Tools[0].Name)))
			continue
		}
		for _, tool := range set.Tools {
			listed = append(listed, tool.ToolSpec)
		}
	}
	if others == nil {
		return listed, ""
	}
	index = "tool_search finds more tools: " + strings.Join(others, ", ")
	return append(listed, r.enabled["tool_search"].ToolSpec, r.enabled["tool_call"].ToolSpec), fmt.Sprintf("%.*s.", maxIndexBytes, index)
}

type searchArgs struct {
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty"`
}

type callArgs struct {
	Name      string         `json:"name"`
	Arguments map[string]any `json:"arguments,omitempty"`
}

func (r *Runtime) deferralTools() []core.Tool {
	return []core.Tool{
		tools.New("tool_search", "Find tools that are not listed, by words or a toolset's name.", tools.Looks[searchArgs], r.searchTools),
		// A call that names a tool is turned into that tool's before the gate sees it, so only a wrong one arrives here.
		tools.New("tool_call", "Call a tool that tool_search found.", tools.Looks[callArgs], func(_ context.Context, _ core.Invocation, args callArgs) (core.Output, error) {
			return core.Output{}, fmt.Errorf("no tool named %q is available; use tool_search", args.Name)
		}),
	}
}

func (r *Runtime) searchTools(ctx context.Context, inv core.Invocation, args searchArgs) (out core.Output, _ error) {
	setup, err := r.setupOf(ctx, inv.Session)
	if err != nil {
		return out, err
	}
	type hit struct {
		core.ToolSpec
		set string
	}
	var all []hit
	var sets []string
	limit := min(cmp.Or(max(args.Limit, 0), 5), 50)
	for _, set := range append(r.reachable(setup), r.borrowed(inv.Session)...) {
		before := len(all)
		for _, tool := range set.Tools {
			if !lists(setup, tool.Name) {
				all = append(all, hit{tool.ToolSpec, set.Name + " " + set.About})
			}
		}
		if len(all) > before {
			sets = append(sets, set.Name)
		}
		if strings.EqualFold(set.Name, strings.TrimSpace(args.Query)) {
			limit = max(limit, min(len(set.Tools), 15))
		}
	}
	found := skills.Rank(all, args.Query, func(h hit) (string, string) { return h.Name, h.Description + " " + h.set })
	if i := slices.IndexFunc(all, func(h hit) bool { return h.Name == args.Query }); i >= 0 {
		found = all[i : i+1]
	}
	if len(found) == 0 {
		return out, errors.New("nothing matches; the toolsets that are not listed are: " + strings.Join(sets, ", "))
	}
	for _, h := range found[:min(len(found), limit)] {
		out.Text += fmt.Sprintf("%s: %s\n%s\n\n", h.Name, h.Description, h.Schema)
	}
	out.Text, out.Echo = out.Text+fmt.Sprintf("%d match. Use one through tool_call.", len(found)), true
	return out, nil
}

func lists(setup core.Setup, tool string) bool {
	return slices.ContainsFunc(setup.Tools, func(t core.ToolSpec) bool { return t.Name == tool })
}

// find returns the tool that a call means, and the call as that tool is to see it.
func (r *Runtime) find(setup core.Setup, call core.Call) (core.Tool, core.Call, bool) {
	var wrapped struct {
		Name      string
		Arguments json.RawMessage
	}
	if call.Name == "tool_call" && json.Unmarshal([]byte(call.Args), &wrapped) == nil && wrapped.Name != call.Name {
		inner := core.Call{ID: call.ID, Name: wrapped.Name, Args: string(wrapped.Arguments)}
		if _ = json.Unmarshal(wrapped.Arguments, &inner.Args); inner.Args == "" || inner.Args == "null" { // some models send them as text
			inner.Args = "{}"
		}
		if tool, _, ok := r.find(setup, inner); ok {
			return tool, inner, true
		}
	}
	if tool, ok := r.enabled[call.Name]; ok && lists(setup, call.Name) {
		return tool, call, true
	}
	for _, set := range r.reachable(setup) {
		if i := slices.IndexFunc(set.Tools, func(t core.Tool) bool { return t.Name == call.Name }); i >= 0 {
			return r.guarded(set.Tools[i]), call, true
		}
	}
	tool, possible := r.borrowedTool(call.Name)
	return tool, call, possible
}

func (r *Runtime) setupOf(ctx context.Context, id string) (core.Setup, error) {
	choices, err := r.store.Choices(ctx, id)
	if err != nil {
		return core.Setup{}, err
	}
	return choices[0].Body.(core.Setup), nil
}

// callAside runs a tool for a script or another program: through the same gate, with nobody to ask.
func (r *Runtime) callAside(ctx context.Context, setup core.Setup, inv core.Invocation, name string, args json.RawMessage) (core.Output, error) {
	tool, call, ok := r.find(setup, core.Call{ID: inv.Call, Name: name, Args: string(args)})
	if !ok || slices.Contains([]string{"execute_code", "delegate_task", "clarify", "todo"}, call.Name) {
		return core.Output{}, fmt.Errorf("no tool named %q is available here", call.Name)
	}
	inv.Args, inv.State, inv.Answer, inv.Asked, inv.From.Attended, inv.Progress = json.RawMessage(call.Args), nil, core.Answer{}, core.Ask{}, false, func(string) {}
	effects, err := tool.Effects(inv)
	if err != nil {
		return core.Output{}, err
	}
	proposal := core.Proposal{Call: call, Effects: effects, From: inv.From, Session: inv.Session, Workspace: inv.Workspace, Dir: inv.Dir}
	verdict := r.gate(ctx, proposal)
	if verdict.Reason != "" {
		r.decided(proposal, verdict, cond.If(verdict.Decision == core.AskFirst, &core.Answer{Missing: true}))
	}
	switch {
	case verdict.Decision == core.AskFirst || effects.Question != nil:
		return core.Output{}, fmt.Errorf("not run: this needs approval (%s), which cannot be asked for from here", verdict.Reason)
	case verdict.Decision != core.Allow:
		return core.Output{}, fmt.Errorf("refused: %s", verdict.Reason)
	}
	return tool.Run(ctx, inv)
}

// Tools describes those of some toolsets.
func (r *Runtime) Tools(toolsets ...string) (specs []core.ToolSpec) {
	for _, set := range r.reachable(core.Setup{Toolsets: toolsets}) {
		for _, tool := range set.Tools {
			specs = append(specs, tool.ToolSpec)
		}
	}
	return specs
}

// Call runs one tool outside any session, in the home's workspace. It passes the gate, and
// what would be asked about is an error. Nothing is logged, so a crash loses its result.
func (r *Runtime) Call(ctx context.Context, name string, args json.RawMessage) (core.Output, error) {
	dir, err := r.Workspace()
	if err != nil {
		return core.Output{}, err
	}
	inv := core.Invocation{Call: rand.Text(), Workspace: dir, Dir: dir, Scratch: r.scratch("calls"), Budget: 50_000}
	return r.callAside(ctx, core.Setup{Toolsets: []string{"all"}}, inv, name, args)
}
