package talaria

import (
	"context"
	"slices"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/tools/plan"
	"github.com/talaria/talaria/internal/tools/shell"
)

// Status is where a session stands.
type Status struct {
	Session
	// Guest is whose it is, unless it is an owner's.
	Guest string `json:"guest,omitempty"`
	// Head is its newest entry, and Open says that a turn is unfinished.
	Head int64 `json:"head"`
	Open bool  `json:"open"`
	// Due says that a driver would have work to do, and Driven that one is at it.
	Due    bool `json:"due"`
	Driven bool `json:"driven"`
	// Ask is the question that the turn waits on, and From who began the turn.
	Ask  *core.Ask    `json:"ask,omitempty"`
	From core.Speaker `json:"from,omitzero"`
	// Goal is as it will be once the inbox has been read.
	Goal core.Goal `json:"goal,omitzero"`
	Todo []Todo    `json:"todo,omitempty"`
	// Tokens estimates its next request.
	Tokens int `json:"tokens"`
}

type (
	// Todo is an item of the agent's task list.
	Todo = plan.Item
	// Process is a command that runs in the background.
	Process = shell.Running
	// Draft is what the deltas of the step under way add up to.
	Draft = engine.Draft
)

// Status reads where a session stands.
func (r *Runtime) Status(ctx context.Context, id string) (Status, error) {
	row, err := r.store.Get(ctx, id)
	if err != nil {
		return Status{}, err
	}
	inbox, err := r.store.Inbox(ctx, id) // first, or an input could slip between the two reads
	if err != nil {
		return Status{}, err
	}
	state, err := r.store.Load(ctx, id, 0)
	s := Status{Session: r.session(row), Guest: state.Setup.Guest, Head: state.Head, Goal: state.Goal, Todo: plan.Items(state.ToolState("todo")), Tokens: state.Tokens()}
	if s.Open = state.Turn != nil; s.Open {
		s.Ask, s.From = state.Turn.Question(), state.Turn.From
	}
	for _, in := range inbox {
		s.Goal = session.GoalAfter(s.Goal, in.Input)
	}
	_, waits := session.Next(&state, inbox, r.engine.Now(), r.engine.MaxSteps).(session.Wait)
	s.Due = !waits
	s.Driven = s.Due && r.store.Held(ctx, id)
	return s, err
}

// Waiting returns the messages that a session has been sent and has not yet taken up.
func (r *Runtime) Waiting(ctx context.Context, id string) (says []core.Say, _ error) {
	inbox, err := r.store.Inbox(ctx, id)
	for _, in := range inbox {
		if say, ok := in.Op.(core.Say); ok && in.From.ID != session.Runtime {
			says = append(says, say)
		}
	}
	return says, err
}

// Draft returns what a session has streamed since its last entry, if this runtime or a node of its cluster drives it.
func (r *Runtime) Draft(session string) Draft { return r.engine.Draft(session) }

// Processes lists those that a session has running in this runtime, or with "" all.
func (r *Runtime) Processes(session string) []Process { return r.shell.Running(session) }

// StopProcesses ends them, and returns how many there were.
func (r *Runtime) StopProcesses(session string) int { return r.shell.Stop(session) }

// Prompts returns what people have lately sent to a front end's sessions, oldest first.
func (r *Runtime) Prompts(ctx context.Context, source string) (texts []string, _ error) {
	entries, err := r.store.RecentMessages(ctx, source, 5000)
	for _, e := range slices.Backward(entries) {
		if m := e.Body.(core.Message); m.Role == core.RoleUser && m.From.ID != session.Runtime && m.Text() != "" {
			texts = append(texts, m.Text())
		}
	}
	return texts, err
}
