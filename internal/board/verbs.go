package board

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
)

// Verb is one that the subcommand and the slash command share. Use names its arguments.
type Verb struct{ Use, Alias, Help, action, status string }

// Verbs returns those for tasks.
func Verbs() []Verb {
	return []Verb{
		{"list", "ls", "List the tasks", "list", ""},
		{"create TITLE...", "add", "Add a task", "create", ""},
		{"show ID", "", "Show a task, with its history", "show", ""},
		{"context ID", "", "Show what its worker is told", "context", ""},
		{"edit ID", "", "Change a task", "edit", ""},
		{"assign ID PROFILE", "", "Give a task to a profile, or to none", "edit", ""},
		{"link PARENT ID", "", "Have a task wait for another", "link", ""},
		{"unlink PARENT ID", "", "Undo that", "unlink", ""},
		{"comment ID TEXT...", "", "Add a comment, which its next worker reads", "comment", ""},
		{"claim ID", "", "Take a ready task, to do it yourself", "claim", ""},
		{"heartbeat ID", "", "Renew that claim", "heartbeat", ""},
		{"complete ID...", "", "Mark tasks as done", "move", Done},
		{"block ID [REASON...]", "", "Stop a task until it is unblocked", "move", Blocked},
		{"schedule ID [REASON...]", "", "Put a task aside for later, until it is unblocked", "move", Scheduled},
		{"unblock ID...", "promote", "Let tasks go on that are blocked, scheduled or in triage", "unblock", ""},
		{"archive ID...", "", "Take tasks off the board", "move", Archived},
		{"gc", "", "Delete the scratch folders of archived tasks", "gc", ""},
		{"init", "", "Check that the board is there; it needs no setting up", "board", ""},
	}
}

// VerbsOfBoards returns those that follow "boards".
func VerbsOfBoards() []Verb {
	return []Verb{
		{"list", "ls", "List the boards", "boards", ""},
		{"create SLUG", "new", "Add a board", "add board", ""},
		{"switch SLUG", "use", "Choose the board that is used when none is named", "switch board", ""},
		{"show", "current", "Say which that is", "board", ""},
		{"rename SLUG NAME...", "", "Change a board's name", "rename board", ""},
		{"rm SLUG", "remove", "Delete a board", "remove board", ""},
	}
}

// Call is a verb whose flags have been bound.
type Call struct {
	verb Verb
	Request
}

// Bind gives a verb its flags.
func (v Verb) Bind(flags *pflag.FlagSet) *Call {
	c := &Call{v, Request{Action: v.action, Status: v.status}}
	if !strings.Contains(v.Use, "SLUG") {
		flags.StringVar(&c.Board, "board", "", "the `SLUG` of the board (default: the current one)")
	}
	switch {
	case v.action == "list":
		flags.BoolVar(&c.Mine, "mine", false, "only this profile's")
		flags.BoolVar(&c.All, "archived", false, "the archived too")
		flags.StringVar(&c.Status, "status", "", "only those with this `STATUS`")
		optional(flags, &c.Assignee, "assignee", "only this `PROFILE`'s", verbatim)
		optional(flags, &c.Tenant, "tenant", "only those with this `LABEL`", verbatim)
	case v.action == "create":
		flags.StringSliceVar(&c.Parents, "parent", nil, "the `ID` of a task that must be done first; can be repeated")
		flags.StringVar(&c.Key, "idempotency-key", "", "make no second task with this `KEY`")
		flags.BoolFunc("triage", "keep it from starting until it is unblocked", func(on string) error { c.Status = map[string]string{"true": Triage}[on]; return nil })
		c.bind(flags)
	case v.Use == "edit ID":
		optional(flags, &c.Title, "title", "the new `TITLE`", verbatim)
		c.bind(flags)
	case v.status == Done:
		flags.StringVar(&c.Text, "summary", "", "what was done, for the tasks that wait for it")
		flags.StringVar(&c.Result, "result", "", "the result itself")
		flags.StringVar(&c.Metadata, "metadata", "", "further facts, as a `JSON` object")
	case v.action == "comment":
		flags.StringVar(&c.Author, "author", "", "the `NAME` to sign it with")
	case v.action == "claim" || v.action == "heartbeat":
		flags.StringVar(&c.Text, "note", "", "how it is going")
		flags.Func("ttl", "the `TIME` after which the claim lapses (default 15m)", func(text string) error {
			n, err := seconds(text)
			c.TTL = time.Duration(n) * time.Second
			return err
		})
	case v.action == "add board":
		flags.StringVar(&c.Text, "name", "", "what to call it")
	case v.action == "remove board":
		flags.BoolVar(&c.All, "delete", false, "even with tasks that are not archived")
	}
	return c
}

func (f *Fields) bind(flags *pflag.FlagSet) {
	optional(flags, &f.Body, "body", "what is to be done, as `TEXT`", verbatim)
	optional(flags, &f.Assignee, "assignee", "the `PROFILE` that does it", verbatim)
	optional(flags, &f.Workspace, "workspace", "its `PLACE`: scratch (the default), dir:PATH, worktree or worktree:PATH", verbatim)
	optional(flags, &f.Tenant, "tenant", "a `LABEL` to list it by", verbatim)
	optional(flags, &f.Priority, "priority", "a higher `N` starts sooner", whole)
	optional(flags, &f.MaxRuntime, "max-runtime", "the `TIME` after which its worker is stopped, such as 90s or 2h", seconds)
	optional(flags, &f.MaxRetries, "max-retries", "block it after `N` failures in a row (default kanban.failure_limit)", whole)
	flags.StringSliceVar(&f.Skills, "skill", nil, "a skill to load; can be repeated")
}

// optional binds a flag whose field stays nil unless it is given.
func optional[T any](flags *pflag.FlagSet, field **T, name, help string, parse func(string) (T, error)) {
	flags.Func(name, help, func(text string) error {
		value, err := parse(text)
		*field = &value
		return err
	})
}

func verbatim(text string) (string, error) { return text, nil }

func whole(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("write a whole number")
	}
	return n, nil
}

func seconds(text string) (int, error) {
	digits := strings.TrimRight(text, "smhd")
	unit := map[string]int{"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}[text[len(digits):]]
	n, err := strconv.Atoi(digits)
	if err != nil || unit == 0 || n < 0 || n > int(maxRuntime.Seconds())/unit {
		return 0, errors.New("write a time such as 90s, 30m or 2h, up to 7d")
	}
	return n * unit, nil
}

// Do carries the verb out, on each task if it names several, and stops at the first refusal.
func (c Call) Do(ctx context.Context, home string, open Opener, args []string) (all Reply, _ error) {
	names := strings.Fields(c.verb.Use)[1:]
	if len(args) < len(names)-strings.Count(c.verb.Use, "[") || len(args) > len(names) && !strings.Contains(c.verb.Use, "...") {
		return all, fmt.Errorf("write it as: %s", c.verb.Use)
	}
	ids := []string{""}
	for i, name := range names[:min(len(names), len(args))] {
		switch rest := strings.Join(args[i:], " "); name {
		case "ID":
			ids = args[i : i+1]
		case "ID...":
			ids = args[i:]
		case "PARENT":
			c.Parents = args[i : i+1]
		case "SLUG":
			c.Board = args[i]
		case "PROFILE":
			c.Assignee = &rest
		case "TITLE...":
			c.Title = &rest
		default:
			c.Text = rest
		}
	}
	var values []any
	for _, c.Task = range ids {
		reply, err := Do(ctx, home, open, c.Request)
		if err != nil {
			return all, err
		}
		values, all.Text = append(values, reply.Value), strings.TrimSpace(all.Text+"\n"+reply.Text)
		if all.Value = values; len(ids) == 1 {
			all.Value = reply.Value
		}
	}
	return all, nil
}
