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

// These are returned by the commands that ask a front end to exit, and to open its runtime afresh.
var (
	ErrQuit   = errors.New("quit")
	ErrReload = errors.New("reload")
)

// Conversation is what a command acts on. A front end implements it.
type Conversation interface {
	Runtime() *talaria.Runtime
	// Source names the front end, as in [talaria.SessionOptions].
	Source() string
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

// Waiter is a [Conversation] that can do slow work while the user goes on, and show what comes of it.
type Waiter interface {
	Meanwhile(work func(context.Context) (string, error))
}

// meanwhile does some work aside if the front end can, and else now.
func meanwhile(ctx context.Context, c Conversation, begun string, work func(context.Context) (string, error)) (string, error) {
	if waiter, ok := c.(Waiter); ok {
		waiter.Meanwhile(work)
		return begun, nil
	}
	return work(ctx)
}

type handler = func(ctx context.Context, c Conversation, args string) (string, error)

// Command is a slash command. Run returns text to show.
type Command struct {
	Names []string // the first is the usual one
	Args  string
	Help  string
	Run   handler
	Traits
}

// Traits say where a command is offered.
type Traits int

const (
	anywhere Traits = 0
	// inTerminal needs a [Terminal].
	inTerminal Traits = 1 << iota
	// inChat needs a [Chat].
	inChat
	// forAll is for members too, and not only for owners.
	forAll
	// once must not be run again after a crash: it does more than submit ops, which have keys.
	once
	// toAgent needs the agent of its name, or any if that is "agent".
	toAgent
)

// For returns the built-in commands that a conversation is offered.
func For(c Conversation) []Command {
	return slices.DeleteFunc(All(), func(cmd Command) bool { return !cmd.suits(c) })
}

func (cmd Command) suits(c Conversation) bool {
	_, isTerminal := c.(Terminal)
	_, isChat := c.(Chat)
	return (cmd.Traits&inTerminal == 0 || isTerminal) && (cmd.Traits&inChat == 0 || isChat) && (cmd.Traits&forAll != 0 || isOwner(c)) && !cmd.lacksAgent(c)
}

func isOwner(c Conversation) bool {
	chat, isChat := c.(Chat)
	return !isChat || chat.Owner()
}

// ForChats returns the commands of a platform's menu.
func ForChats() []Command {
	return slices.DeleteFunc(All(), func(cmd Command) bool { return cmd.Traits&(inTerminal|toAgent) != 0 })
}

// Repeatable reports whether a command that a crash cut off can be run again.
func Repeatable(rt *talaria.Runtime, text string) bool {
	name := strings.ToLower(strings.TrimPrefix(append(strings.Fields(text), "")[0], "/"))
	return (Taken(name) || quickCommands(rt)[name].Type == "") && !slices.ContainsFunc(All(), func(cmd Command) bool {
		return cmd.Traits&once != 0 && (slices.Contains(cmd.Names, name) || !Taken(name) && strings.HasPrefix(cmd.Names[0], name))
	})
}

var syntax = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^/([\pL\pN_][\pL\pN_.-]*)(?:\s+(.*))?$`) })

// Taken reports whether a built-in command has a name.
func Taken(name string) bool {
	return slices.ContainsFunc(All(), func(cmd Command) bool { return slices.Contains(cmd.Names, strings.ToLower(name)) })
}

// Is reports whether text is meant as a command, known or not. One that begins with
// a path, such as /etc/hosts or /tmp, is not.
func Is(rt *talaria.Runtime, text string) bool {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "/") { // which spares most starts the pattern
		return false
	}
	m := syntax().FindStringSubmatch(text)
	if m == nil {
		return false
	}
	_, missing := os.Lstat("/" + m[1])
	return missing != nil || Taken(m[1]) || quickCommands(rt)[strings.ToLower(m[1])].Type != "" ||
		slices.ContainsFunc(rt.Skills(), func(s talaria.Skill) bool { return skills.Same(s.Name, m[1]) })
}

// Run runs text if it [Is] a command. A unique prefix of a name will do. Call it only
// on an authorised person's own words.
func Run(ctx context.Context, c Conversation, text string) (reply string, isCommand bool, err error) {
	if !Is(c.Runtime(), text) {
		return "", false, nil
	}
	m := syntax().FindStringSubmatch(strings.TrimSpace(text))
	name, args := strings.ToLower(m[1]), m[2]
	if quick, ok := quickCommands(c.Runtime())[name]; ok && !Taken(name) && isOwner(c) {
		reply, err = runQuick(ctx, c, name, quick, args)
	} else {
		reply, err = dispatch(ctx, c, name, args)
	}
	return c.Runtime().Mask(reply), true, err
}

func dispatch(ctx context.Context, c Conversation, name, args string) (string, error) {
	found := slices.DeleteFunc(All(), func(cmd Command) bool { return !slices.Contains(cmd.Names, strings.ReplaceAll(name, "_", "-")) })
	if len(found) == 0 {
		if reply, isSkill, err := useSkill(ctx, c, name, args); isSkill {
			return reply, err
		}
		found = slices.DeleteFunc(For(c), func(cmd Command) bool { return !strings.HasPrefix(cmd.Names[0], name) })
	}
	switch {
	case len(found) > 1:
		var names []string
		for _, cmd := range found {
			names = append(names, "/"+cmd.Names[0])
		}
		return "", fmt.Errorf("/%s could be %s; write more of it", name, strings.Join(names, " or "))
	case len(found) == 0:
		return "", fmt.Errorf("/%s is not a command or a skill; /help and /skills list them", name)
	case !isOwner(c) && found[0].Traits&forAll == 0:
		return "", fmt.Errorf("only an owner can use /%s", name)
	case !found[0].suits(c) && found[0].Traits&toAgent == 0: // those say what is missing
		return "", fmt.Errorf("/%s cannot be used here; /help lists what can", name)
	case args == "" && found[0].Args != "" && found[0].Args[0] != '[':
		return "", fmt.Errorf("write it as /%s %s", found[0].Names[0], found[0].Args)
	}
	return found[0].Run(ctx, c, args)
}
