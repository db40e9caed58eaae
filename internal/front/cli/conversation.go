package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/termtext"
)

// conversation is this run's session, and the person at the terminal.
type conversation struct {
	rt     *talaria.Runtime
	flags  *chatFlags
	from   core.Speaker
	id     string // empty until the first message
	screen command.Screen
	warn   func(text string)
	// asking is the question that waits for an answer.
	asking *core.Ask
	// submitted says that a command has sent an op, and speaks that it was a message.
	submitted, speaks bool
}

// Runtime implements [command.Conversation].
func (c *conversation) Runtime() *talaria.Runtime { return c.rt }

// Session implements [command.Conversation].
func (c *conversation) Session() string { return c.id }

// Submit implements [command.Conversation].
func (c *conversation) Submit(ctx context.Context, op core.Op) error {
	if _, err := c.Ensure(ctx); err != nil {
		return err
	}
	if reply, ok := op.(core.Reply); ok { // the turn may have begun in a chat
		reply.Owner = true
		op = reply
	}
	say, isSay := op.(core.Say)
	if isSay {
		var err error
		if op, err = c.attach(ctx, say); err != nil {
			return err
		}
	}
	err := c.rt.Submit(ctx, c.id, core.Input{From: c.from, Op: op})
	if c.submitted, c.speaks = true, isSay; isSay && err == nil {
		c.screen.Images = nil
	}
	return err
}

func (c *conversation) attach(ctx context.Context, say core.Say) (core.Say, error) {
	say, warnings, err := command.Attach(ctx, c.rt, c.id, say, c.screen.Images)
	for _, warning := range warnings {
		c.warn(warning)
	}
	return say, err
}

func (c *conversation) say(ctx context.Context, text string, busy bool) error {
	return c.Submit(ctx, core.Say{Text: text, Mode: cond.If(busy, c.screen.Busy)})
}

// Source implements [command.Conversation].
func (c *conversation) Source() string { return c.flags.source }

// Screen implements [command.Terminal].
func (c *conversation) Screen() *command.Screen { return &c.screen }

// Open implements [command.Conversation].
func (c *conversation) Open(id string) { c.id, c.asking = id, nil }

// Ensure implements [command.Conversation].
func (c *conversation) Ensure(ctx context.Context) (_ string, err error) {
	if c.id == "" {
		c.id, err = c.rt.Create(ctx, talaria.SessionOptions{
			Source: c.flags.source, Job: c.flags.job, Toolsets: c.flags.toolsets, Skills: c.flags.skills,
			Bare: c.flags.bare || c.flags.SafeMode, TellID: c.flags.tellID, Warn: c.warn,
		})
	}
	return c.id, err
}

// find picks the session that -c or -r names.
func (c *conversation) find(ctx context.Context) (err error) {
	var found talaria.Session
	if c.flags.latest {
		newest, err := c.rt.List(ctx, talaria.Filter{Source: c.flags.source, Limit: 1})
		if len(newest) == 0 {
			return cmp.Or(err, errors.New("there is no session to continue yet; leave out -c to start one"))
		}
		found = newest[0]
	} else if found, err = command.Newest(ctx, c.rt, c.flags.resume, c.flags.at > 0); err != nil {
		return fmt.Errorf(`%w. To send a message to the latest one, write: talaria -c -z "your message"`, err)
	}
	switch dir, _ := os.Getwd(); {
	case found.Dir == "" || found.Dir == dir: // one from Hermes takes this directory
	case !isDir(found.Dir):
		fmt.Fprintf(os.Stderr, "Warning: this session's workspace, %s, is not here, so its relative paths will not work.\n", termtext.Safe(found.Dir))
	default:
		fmt.Fprintln(os.Stderr, "This session works in", termtext.Safe(found.Dir))
	}
	if c.id = found.ID; c.flags.at > 0 {
		if c.id, err = c.rt.Branch(ctx, found.ID, c.flags.at, ""); err == nil {
			fmt.Fprintln(os.Stderr, "Going on in the branch", c.id)
		}
	}
	return err
}

// track follows which question is open.
func (c *conversation) track(ev core.Event) {
	if ev.Entry == nil {
		return
	}
	switch body := ev.Entry.Body.(type) {
	case core.Ask:
		c.asking = &body
	case core.Answer, core.End:
		c.asking = nil
	}
}

// answer replies to the open question. A number picks a choice, and anything
// but yes refuses an approval.
func (c *conversation) answer(ctx context.Context, text string) error {
	reply := core.Reply{Ask: c.asking.ID, Text: strings.TrimSpace(text)}
	if n, err := strconv.Atoi(reply.Text); err == nil && n >= 1 && n <= len(c.asking.Choices) {
		reply.Text = c.asking.Choices[n-1]
	}
	if c.asking.Approval {
		switch strings.ToLower(reply.Text) {
		case "y", "yes", "o", "once":
			reply.Approved, reply.Text = true, ""
		case "s", "session":
			reply.Approved, reply.Scope, reply.Text = true, core.ForSession, ""
		case "a", "always":
			reply.Approved, reply.Scope, reply.Text = true, core.Always, ""
		case "n", "no", "d", "deny":
			reply.Text = ""
		}
	}
	c.asking = nil
	return c.Submit(ctx, reply)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
