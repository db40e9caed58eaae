package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
)

// conversation is this run's session, and the person at the terminal.
type conversation struct {
	rt    *talaria.Runtime
	flags *chatFlags
	from  core.Speaker
	id    string // empty until the first message
	// asking is the question that waits for an answer.
	asking *core.Ask
}

// Runtime implements [command.Conversation].
func (c *conversation) Runtime() *talaria.Runtime { return c.rt }

// Session implements [command.Conversation].
func (c *conversation) Session() string { return c.id }

// Submit implements [command.Conversation].
func (c *conversation) Submit(ctx context.Context, op core.Op) error {
	if err := c.ensure(ctx); err != nil {
		return err
	}
	return c.rt.Submit(ctx, c.id, core.Input{From: c.from, Op: op})
}

func (c *conversation) ensure(ctx context.Context) (err error) {
	if c.id == "" {
		c.id, err = c.rt.Create(ctx, talaria.SessionOptions{Source: c.flags.source, Job: c.flags.job, Toolsets: c.flags.toolsets})
	}
	return err
}

// find picks the session that -c or -r names.
func (c *conversation) find(ctx context.Context) error {
	filter := talaria.Filter{ID: c.flags.resume, Limit: 1}
	if c.flags.latest {
		filter.Source = c.flags.source
	}
	found, err := c.rt.List(ctx, filter)
	switch {
	case err != nil:
		return err
	case len(found) == 0 && c.flags.latest:
		return errors.New("there is no session to continue yet; leave out -c to start one")
	case len(found) == 0:
		return fmt.Errorf(`there is no session %q. To send a message to the latest one, write: talaria -c -z "your message"`, c.flags.resume)
	}
	c.id = found[0].ID
	if dir, _ := os.Getwd(); dir != found[0].Dir {
		fmt.Fprintln(os.Stderr, "This session works in", found[0].Dir)
	}
	return nil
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
		case "n", "no", "d", "deny":
			reply.Text = ""
		}
	}
	c.asking = nil
	return c.Submit(ctx, reply)
}
