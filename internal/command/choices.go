package command

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/refs"
)

// Choice is a row of a menu. Value is what choosing it enters.
type Choice struct {
	Label  string `json:"label"`
	Detail string `json:"detail,omitempty"`
	Value  string `json:"value"`
}

// Names returns everything that can follow a slash: commands, the user's own, and skills.
func Names(c Conversation) (all []Choice) {
	for _, cmd := range slices.Concat(For(c), ownCommands(c.Runtime())) {
		all = append(all, cmd.choice())
	}
	for _, s := range c.Runtime().Skills() {
		if !Taken(s.Name) {
			all = append(all, Choice{"/" + s.Name, s.Description, "/" + s.Name})
		}
	}
	return all
}

func (cmd Command) choice() Choice {
	return Choice{strings.TrimSpace("/" + cmd.Names[0] + " " + cmd.Args), cmd.Help, "/" + cmd.Names[0]}
}

// Menu returns what to choose from, if text is a command that was given nothing and could use a choice.
func Menu(ctx context.Context, c Conversation, text string) (title string, all []Choice, err error) {
	rt := c.Runtime()
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "/resume", "/sessions":
		all, err = SessionChoices(ctx, rt, c.Session())
		return "Resume a session", all, err
	case "/model", "/provider":
		current, _ := rt.Model(ctx, c.Session()) // one that fails is a reason to choose another
		for _, name := range rt.Models(ctx) {
			all = append(all, Choice{name, cond.If(strings.Replace(name, ":", "/", 1) == current.Name, "in use"), "/model " + name})
		}
		return "Choose this session's model", all, nil
	case "/rewind":
		if c.Session() == "" {
			return "", nil, nil
		}
		entries, err := rt.History(ctx, c.Session(), 2000)
		for _, e := range slices.Backward(entries) {
			if m, _ := e.Body.(core.Message); m.Text() != "" && m.Calls() == nil {
				who := map[core.Role]string{core.RoleUser: "you", core.RoleAssistant: "agent"}[m.Role]
				all = append(all, Choice{fmt.Sprintf("%.200s", Typed(m.Text())), fmt.Sprint(who, " #", e.Seq), fmt.Sprint("/rewind ", e.Seq)})
			}
		}
		return "Go on from a message, in a branch", all, err
	}
	return "", nil, nil
}

// SessionChoices lists the newest sessions but one.
func SessionChoices(ctx context.Context, rt *talaria.Runtime, but string) (all []Choice, _ error) {
	sessions, err := rt.List(ctx, talaria.Filter{Limit: 2000})
	for _, s := range sessions {
		if s.ID != but {
			all = append(all, Choice{cmp.Or(s.Title, s.ID), ago(s.Updated) + " · " + s.Source, "/resume " + s.ID})
		}
	}
	return all, err
}

func ago(t time.Time) string {
	switch since := time.Since(t); {
	case since < time.Hour:
		return fmt.Sprintf("%d min ago", max(int(since.Minutes()), 0))
	case since < 48*time.Hour:
		return fmt.Sprintf("%d h ago", int(since.Hours()))
	}
	return t.Format(time.DateOnly)
}

const skillHeading = "\n\nFollow this skill:\n"

// Typed returns a message as its author wrote it, without the skill or the files that were added.
func Typed(message string) string {
	message, _, _ = strings.Cut(message, skillHeading)
	message, _, _ = strings.Cut(message, refs.Heading)
	return message
}
