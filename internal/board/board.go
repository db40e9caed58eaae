// Package board is the task board that all profiles share: its rules, and its verbs for every front end.
package board

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/store"
)

// Name is that of the toolset, and the source of the workers' sessions.
const Name = "kanban"

// Options are the settings under kanban.
type Options struct {
	Dispatch      bool `yaml:"dispatch_in_gateway"`
	FailureLimit  int  `yaml:"failure_limit" min:"1" max:"100"`
	MaxInProgress int  `yaml:"max_in_progress" min:"1" max:"1000"`
}

// Defaults returns them.
func Defaults() Options { return Options{Dispatch: true, FailureLimit: 2, MaxInProgress: 4} }

// ErrNotFound is wrapped by the error for a task or a board that is not there.
var ErrNotFound = errors.New("there is no")

// Board is all the boards, as one profile sees them.
type Board struct {
	// Store is that of the first home, which is Root.
	Store         *store.Store
	Root, Profile string
}

// Opener opens a home's store, as its settings say.
type Opener func(ctx context.Context, home string) (*store.Store, error)

// Open opens the boards, given any profile's home. The caller closes the store.
func Open(ctx context.Context, home string, open Opener) (b Board, err error) {
	b.Root, b.Profile = config.Locate(home)
	b.Store, err = open(ctx, b.Root)
	return b, err
}

// Request is what the tools, the slash command, the subcommand and the API all ask.
type Request struct {
	Action string
	// Board is "" for the current one.
	Board, Task string
	Fields
	Parents []string
	// Status is where to move a task, where to create it, or which to list.
	Status string
	// Text is a comment, a summary, a reason or a board's name.
	Text             string
	Result, Metadata string
	// Key makes creating a task again harmless.
	Key string
	TTL time.Duration
	// All lists the archived too, and removes a board with its tasks.
	All, Mine bool

	// Dir is where a relative workspace lies.
	Dir    string
	Author string
	Chat   store.Target
	// Agent is nil for a person.
	Agent *Agent
}

// Agent is the session that asks.
type Agent struct {
	Session string
	// Family stands for its turn.
	Family  string
	Tainted bool
}

// Reply is what came of a request, for programs and for people.
type Reply struct {
	Value any
	Text  string
	// Untrusted says that strangers may have had a hand in the text.
	Untrusted bool
}

// act is a request that is being carried out.
type act struct {
	*store.Cards
	Request
	root, profile string
	// own is the run whose worker asks, if one does.
	own store.TaskRun
}

// Do carries out a request in one transaction, given any profile's home.
func Do(ctx context.Context, home string, opener Opener, r Request) (reply Reply, _ error) {
	b, err := Open(ctx, home, opener)
	if err != nil {
		return reply, err
	}
	do, reads := map[string]func(*act) (Reply, error){
		"list": (*act).list, "show": (*act).show, "context": (*act).context, "gc": (*act).sweep, "boards": (*act).boards, "board": (*act).current,
	}[r.Action]
	open := b.Store.ReadCards
	if !reads {
		do, open = (*act).change, b.Store.ChangeCards
	}
	err = open(ctx, func(c *store.Cards) (err error) {
		a := b.act(c, r)
		if err = a.check(); err == nil {
			reply, err = do(a)
		}
		return err
	})
	return reply, errors.Join(err, b.Store.Close())
}

func (b Board) act(c *store.Cards, r Request) *act {
	a := &act{Cards: c, Request: r, root: b.Root, profile: b.Profile}
	if a.Author = cmp.Or(r.Author, "user"); r.Agent != nil {
		a.Author, a.own = b.Profile, c.RunOf(r.Agent.Session)
	}
	if mine, err := a.find(a.own.Task); err == nil {
		a.Board, a.Task = mine.Board, cmp.Or(r.Task, mine.ID)
	}
	return a
}

func (a *act) find(id string) (store.Task, error) {
	if id == "" {
		return store.Task{}, errors.New("give a task's id, which begins with t_")
	} else if found := a.Tasks(store.TaskFilter{ID: id}); len(found) > 0 {
		return found[0], nil
	}
	return store.Task{}, fmt.Errorf("%w task %.40q; see: talaria kanban list", ErrNotFound, id)
}

func (a *act) change() (Reply, error) {
	switch a.Action {
	case "create":
		return a.create()
	case "add board", "rename board", "switch board", "remove board":
		return a.changeBoard()
	}
	do := map[string]func(store.Task) error{
		"edit": a.edit, "move": a.move, "unblock": a.unblock, "comment": a.comment, "link": a.link, "unlink": a.unlink, "claim": a.claimByHand, "heartbeat": a.heartbeat,
	}[a.Action]
	t, err := a.find(a.Task)
	if err == nil {
		err = do(t)
	}
	if err != nil {
		return Reply{}, err
	}
	return a.outcome(t.ID)
}

// outcome tells how a task now stands.
func (a *act) outcome(id string) (Reply, error) {
	t, err := a.find(id)
	return Reply{Value: t, Text: line(t)}, err
}

// save stores a task with the event that tells of its change.
func (a *act) save(t store.Task, kind, text string) {
	t.Untrusted = t.Untrusted || a.Agent != nil && a.Agent.Tainted
	a.Put(t)
	a.Record(store.TaskEvent{Board: t.Board, Task: t.ID, Kind: kind, Author: a.Author, Text: text, Owed: t.Asker.Chat != "" && (kind == Done || kind == Blocked)})
}
