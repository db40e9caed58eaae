// Package command holds the slash commands and their handlers, once for every
// front end.
package command

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/skills"
)

// ErrQuit is returned by the command that asks a front end to exit.
var ErrQuit = errors.New("quit")

// Conversation is what a command acts on. A front end implements it.
type Conversation interface {
	Runtime() *talaria.Runtime
	// Session is the current session, or "" before its first input.
	Session() string
	// Submit sends an op to the current session, as the person who typed.
	Submit(ctx context.Context, op core.Op) error
	// Ensure creates the current session if there is none yet, and returns it.
	Ensure(ctx context.Context) (string, error)
	// Open makes another session the current one; "" is a new one. A turn that is
	// left behind stays resumable.
	Open(id string)
}

// Command is a slash command. Run returns text to show.
type Command struct {
	Names []string // the first is the usual one
	Args  string
	Help  string
	Run   func(ctx context.Context, c Conversation, args string) (string, error)
}

// All returns the table.
func All() []Command {
	return []Command{
		{[]string{"steer"}, "TEXT", "Tell the agent something without stopping it", say(core.Steer, "It will see that before its next step.")},
		{[]string{"queue", "q"}, "TEXT", "Send a message after this turn", say(core.Queue, "Queued.")},
		{[]string{"stop"}, "", "Stop this turn", stop},
		{[]string{"new", "reset", "clear"}, "[TITLE]", "Start a new session", fresh},
		{[]string{"undo"}, "[COUNT]", "Take back the last exchange; files stay as they are", rewind(false)},
		{[]string{"rollback"}, "[diff] [N [FILE]]", "List the checkpoints of the files, show what changed since one, or restore it", rollback},
		{[]string{"retry"}, "", "Take back the last exchange and send its message again", rewind(true)},
		{[]string{"branch", "fork"}, "[TITLE] [--at N]", "Go on in a copy of this session, or of it up to message N", branch},
		{[]string{"resume", "sessions"}, "[ID|TITLE] [--at N]", "List the sessions, or reopen one", resume},
		{[]string{"title"}, "[TITLE]", "Show or change this session's title", title},
		{[]string{"history"}, "[COUNT]", "Show the newest messages, with their numbers", history},
		{[]string{"status"}, "", "Show this session, its model and how full the context is", status},
		{[]string{"compress", "compact"}, "[FOCUS|here [N]]", "Summarise the earlier messages now", compress},
		{[]string{"memory"}, "[log|undo|pending|approve|…]", "Show the memory, or review its changes", learned("memory", Memory)},
		{[]string{"skills"}, "[log|undo|pending|approve|…]", "List the skills, or review their changes; /NAME uses one", learned("skills", Skills)},
		{[]string{"learn"}, "[SUBJECT]", "Save what is worth keeping from this session, or learn about something", learn},
		{[]string{"personality"}, "[NAME]", "List the personalities, or take one on", personality},
		{[]string{"profile"}, "", "Show the profile", profile},
		{[]string{"model", "provider"}, "[NAME] [--provider P] [--global]", "Show or change the model", model},
		{[]string{"reasoning"}, "[LEVEL|show|hide]", "Show or change the reasoning effort", reasoning},
		{[]string{"moa"}, "[PRESET|TEXT]", "Switch to a mixture of agents, or use one for this message", mixture},
		{[]string{"usage"}, "", "Show this session's tokens and cost", usage},
		{[]string{"help"}, "", "List the commands", help},
		{[]string{"quit", "exit"}, "", "Leave; an unfinished turn can be resumed", quit},
	}
}

var syntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^/([\pL\pN_][\pL\pN_.-]*)(?:\s+(.*))?$`) })

// Taken reports whether a built-in command has a name.
func Taken(name string) bool {
	return slices.ContainsFunc(All(), func(cmd Command) bool { return slices.Contains(cmd.Names, strings.ToLower(name)) })
}

// Is reports whether text is meant as a command, known or not. One that begins with
// a path, such as /etc/hosts or /tmp, is not.
func Is(rt *talaria.Runtime, text string) bool {
	m := syntax().FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return false
	}
	_, missing := os.Lstat("/" + m[1])
	return missing != nil || Taken(m[1]) || slices.ContainsFunc(rt.Skills(), func(s talaria.Skill) bool { return skills.Same(s.Name, m[1]) })
}

// Run runs text if it [Is] a command. A unique prefix of a name will do. Call it only
// on an authorised person's own words.
func Run(ctx context.Context, c Conversation, text string) (reply string, isCommand bool, err error) {
	if !Is(c.Runtime(), text) {
		return "", false, nil
	}
	m := syntax().FindStringSubmatch(strings.TrimSpace(text))
	name := strings.ToLower(m[1])
	found := slices.DeleteFunc(All(), func(cmd Command) bool { return !slices.Contains(cmd.Names, name) })
	if len(found) == 0 {
		if reply, isSkill, err := useSkill(ctx, c, name, m[2]); isSkill {
			return reply, true, err
		}
		found = slices.DeleteFunc(All(), func(cmd Command) bool { return !strings.HasPrefix(cmd.Names[0], name) })
	}
	if len(found) > 1 {
		return "", true, fmt.Errorf("/%s could be /%s or /%s; write more of it", name, found[0].Names[0], found[1].Names[0])
	} else if len(found) == 0 {
		return "", true, fmt.Errorf("/%s is not a command or a skill; /help and /skills list them", name)
	}
	if cmd := found[0]; m[2] == "" && cmd.Args != "" && cmd.Args[0] != '[' {
		return "", true, fmt.Errorf("write it as /%s %s", cmd.Names[0], cmd.Args)
	}
	reply, err = found[0].Run(ctx, c, m[2])
	return reply, true, err
}

func say(mode core.Mode, reply string) func(context.Context, Conversation, string) (string, error) {
	return func(ctx context.Context, c Conversation, text string) (string, error) {
		return reply, c.Submit(ctx, core.Say{Text: text, Mode: mode})
	}
}

func stop(ctx context.Context, c Conversation, _ string) (string, error) {
	return "", c.Submit(ctx, core.Cancel{})
}

func quit(context.Context, Conversation, string) (string, error) { return "", ErrQuit }

func help(context.Context, Conversation, string) (string, error) {
	var lines []string
	for _, cmd := range All() {
		lines = append(lines, fmt.Sprintf("%-40s %s", "/"+cmd.Names[0]+" "+cmd.Args, cmd.Help))
	}
	return strings.Join(lines, "\n"), nil
}
