package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/summary"
)

// BackgroundSource files the sessions of /background.
const BackgroundSource = "background"

func say(mode core.Mode, reply string) handler {
	return func(ctx context.Context, c Conversation, text string) (string, error) {
		return reply, c.Submit(ctx, core.Say{Text: text, Mode: mode})
	}
}

func stop(ctx context.Context, c Conversation, _ string) (string, error) {
	const nothingRuns = "Nothing is running."
	if c.Session() == "" {
		return nothingRuns, nil
	}
	before, _ := c.Runtime().Status(ctx, c.Session()) // a failure must not keep it from stopping
	err := c.Submit(ctx, core.Cancel{})
	if n := c.Runtime().StopProcesses(c.Session()); n > 0 {
		return fmt.Sprintf("Background processes stopped: %d.", n), err
	} else if err == nil && before.ID != "" && !before.Open && !before.Due {
		return nothingRuns, nil
	}
	return "", err
}

func background(ctx context.Context, c Conversation, task string) (string, error) {
	parent, err := c.Ensure(ctx)
	if err != nil {
		return "", err
	}
	rt := c.Runtime()
	id, err := rt.Create(ctx, talaria.SessionOptions{Like: parent, Parent: parent, Source: BackgroundSource})
	in := core.Input{Key: "task", Op: core.Say{Text: task}}
	chat, isChat := c.(Chat)
	if isChat && err == nil {
		err = chat.Follow(ctx, id)
	}
	begun := "Started in the background, as " + id + "."
	if err = cmp.Or(err, rt.Submit(ctx, id, in)); err != nil || isChat {
		return begun, err
	}
	return meanwhile(ctx, c, begun, func(ctx context.Context) (string, error) {
		var outcome core.Outcome
		for ev, err := range rt.Run(ctx, id, in) {
			if outcome.Observe(ev); err != nil {
				return "", err
			}
		}
		if err := outcome.Err(); err != nil {
			return "", fmt.Errorf("the background task %s ended early: %w", id, err)
		}
		return fmt.Sprintf("The background task %.60q is done:\n%s", task, outcome.Text), nil
	})
}

// Helpers returns the sessions that work for one, and have not finished.
func Helpers(ctx context.Context, rt *talaria.Runtime, id string) (working []talaria.Status, _ error) {
	for _, source := range []string{BackgroundSource, store.SubagentSource} {
		children, err := rt.List(ctx, talaria.Filter{Parent: id, Source: source})
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			// A subagent that was cancelled stays open, and nobody drives it.
			if s, err := rt.Status(ctx, child.ID); err == nil && (s.Driven || s.Ask != nil || s.Due && source == BackgroundSource) {
				working = append(working, s)
			}
		}
	}
	return working, nil
}

func agents(ctx context.Context, c Conversation, _ string) (string, error) {
	const none = "Nothing runs in the background."
	if c.Session() == "" {
		return none, nil
	}
	var lines []string
	helpers, err := Helpers(ctx, c.Runtime(), c.Session())
	for _, s := range helpers {
		lines = append(lines, fmt.Sprintf("%s  %v  %s", s.ID, time.Since(s.Created).Round(time.Second), s.Title))
		latest, _ := c.Runtime().History(ctx, s.ID, 1)
		for _, line := range summary.Brief(latest, 100) {
			lines = append(lines, "  "+line)
		}
	}
	for _, p := range c.Runtime().Processes(c.Session()) {
		lines = append(lines, fmt.Sprintf("%s  %v  %.100s", p.ID, time.Since(p.Began).Round(time.Second), p.Command))
	}
	return cmp.Or(strings.Join(lines, "\n"), none), err
}

func goal(ctx context.Context, c Conversation, args string) (string, error) {
	verbs := map[string]core.GoalState{"": "", "status": "", "show": "", "pause": core.GoalPaused, "resume": core.GoalActive, "clear": core.GoalCleared}
	state, isVerb := verbs[strings.ToLower(args)]
	if !isVerb {
		return "", c.Submit(ctx, core.Goal{Text: args})
	}
	var now talaria.Status
	if c.Session() != "" {
		var err error
		if now, err = c.Runtime().Status(ctx, c.Session()); err != nil {
			return "", err
		}
	}
	switch {
	case now.Goal.Text == "":
		return "", errors.New("there is no goal; set one with /goal TEXT")
	case state == "":
		return now.Goal.Text + "\n" + DescribeGoal(now.Goal), nil
	}
	return "", c.Submit(ctx, core.Goal{State: state})
}

// DescribeGoal says in a line where a goal stands.
func DescribeGoal(g core.Goal) string {
	switch {
	case g.State == core.GoalCleared:
		return "The goal is cleared."
	case g.State == core.GoalMet:
		return "The goal is met: " + g.Reason
	case g.State == core.GoalPaused:
		return "The goal is paused: " + strings.TrimRight(cmp.Or(g.Reason, "you asked"), ".") + ". /goal resume goes on."
	case g.Turns == 0:
		return fmt.Sprintf("The goal is set, for up to %d turns.", g.Budget)
	}
	return fmt.Sprintf("The goal is not met after %d of %d turns: %s", g.Turns, g.Budget, g.Reason)
}
