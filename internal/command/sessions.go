package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/summary"
)

var errNoMessages = errors.New("this session has no messages yet")

// Find returns the one session that an id, its start or a title stands for.
func Find(ctx context.Context, rt *talaria.Runtime, name string) (talaria.Session, error) {
	found, err := matches(ctx, rt, name)
	if exact := slices.DeleteFunc(slices.Clone(found), func(s talaria.Session) bool { return !strings.EqualFold(s.Title, name) }); len(exact) > 0 {
		found = exact
	}
	if len(found) > 1 {
		err = fmt.Errorf("%q fits %d sessions, such as %s and %s; give a whole id", name, len(found), found[0].ID, found[1].ID)
	}
	return append(found, talaria.Session{})[0], err
}

// Newest returns the session to resume for a name: the newest with that title or branched
// from it, and then any that continues it. A message's number needs the exact one.
func Newest(ctx context.Context, rt *talaria.Runtime, name string, exact bool) (talaria.Session, error) {
	found, err := matches(ctx, rt, name)
	if err != nil || exact || len(found) > 1 && strings.HasPrefix(found[0].ID, name) {
		return Find(ctx, rt, name)
	}
	s := found[0]
	for hops := 0; s.Next != "" && hops < 10_000; hops++ {
		if found, err = rt.List(ctx, talaria.Filter{ID: s.Next}); len(found) == 0 {
			break
		}
		s = found[0]
	}
	return s, err
}

func matches(ctx context.Context, rt *talaria.Runtime, name string) ([]talaria.Session, error) {
	name = strings.Join(strings.Fields(name), " ")
	found, err := rt.List(ctx, talaria.Filter{Name: name, Limit: -1})
	if err != nil || name == "" || len(found) == 0 {
		return nil, cmp.Or(err, fmt.Errorf(`there is no session %q; "talaria sessions list" shows their ids and titles`, name))
	}
	if i := slices.IndexFunc(found, func(s talaria.Session) bool { return s.ID == name }); i >= 0 {
		return found[i : i+1], nil
	}
	return found, nil
}

// Table lists sessions.
func Table(sessions []talaria.Session) string {
	if len(sessions) == 0 {
		return "There are no sessions."
	}
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "ID\tLAST ACTIVE\tSOURCE\tTITLE")
	for _, s := range sessions {
		fmt.Fprintf(w, "\n%s\t%s\t%s\t%s", s.ID, s.Updated.Format("2006-01-02 15:04"), s.Source, s.Title)
	}
	_ = w.Flush() // a builder takes everything
	return b.String()
}

// unasked are the arguments with which Hermes does not ask first.
var unasked = []string{"", "now", "--yes", "-y"}

func fresh(ctx context.Context, c Conversation, args string) (string, error) {
	var err error
	if c.Session() != "" {
		c.Runtime().Leave(c.Session())
	}
	if c.Open(""); !slices.Contains(unasked, args) {
		_, err = title(ctx, c, args)
	}
	return "This is a new session.", err
}

func rewind(retry bool) func(context.Context, Conversation, string) (string, error) {
	return func(ctx context.Context, c Conversation, args string) (_ string, err error) {
		times, _ := strconv.Atoi(args)
		switch {
		case c.Session() == "":
			return "", errNoMessages
		case slices.Contains(unasked, args):
			times = 1
		case retry:
			return "", errors.New("/retry sends the same message again; to send another, use /undo first")
		case times < 1 || times > 100:
			return "", errors.New("write it as /undo COUNT, with a number from 1 to 100")
		}
		for i := 0; i < times && err == nil; i++ {
			err = c.Submit(ctx, core.Rewind{Retry: retry})
		}
		return "", err
	}
}

var atFlag = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?:^|\s)--at(?:[= ]\s*#?(\S*))?`) })

func cutAt(args string) (rest string, at int64, err error) {
	if m := atFlag().FindStringSubmatch(args); m != nil {
		if at, _ = strconv.ParseInt(m[1], 10, 64); at < 1 {
			return "", 0, errors.New("--at takes a message's number; /history shows them")
		}
	}
	return strings.TrimSpace(atFlag().ReplaceAllString(args, "")), at, nil
}

func branch(ctx context.Context, c Conversation, args string) (string, error) {
	name, at, err := cutAt(args)
	if err != nil || c.Session() == "" {
		return "", cmp.Or(err, errNoMessages)
	}
	return branchOf(ctx, c, c.Session(), at, name)
}

func goBack(ctx context.Context, c Conversation, args string) (string, error) {
	if args == "" {
		text, err := history(ctx, c, "20")
		return text + "\n/rewind N goes on from one of these.", err
	}
	return branch(ctx, c, "--at "+args)
}

func branchOf(ctx context.Context, c Conversation, parent string, at int64, name string) (string, error) {
	id, err := c.Runtime().Branch(ctx, parent, at, name)
	if err != nil {
		return "", err
	}
	c.Open(id)
	child, err := Find(ctx, c.Runtime(), id)
	return fmt.Sprintf("You are in the branch %q (%s). The original is %s.", child.Title, id, parent), err
}

func resume(ctx context.Context, c Conversation, args string) (string, error) {
	name, at, err := cutAt(args)
	switch {
	case err != nil:
		return "", err
	case name == "" && at > 0:
		return branch(ctx, c, args)
	case name == "":
		sessions, err := c.Runtime().List(ctx, talaria.Filter{Limit: 10})
		return Table(sessions) + "\n/resume ID or /resume TITLE reopens one.", err
	}
	found, err := Newest(ctx, c.Runtime(), name, at > 0)
	if err != nil {
		return "", err
	} else if at > 0 {
		return branchOf(ctx, c, found.ID, at, "")
	}
	c.Open(found.ID)
	return fmt.Sprintf("You are back in %q (%s), which works in %s.", found.Title, found.ID, cmp.Or(found.Dir, "this directory")), nil
}

func title(ctx context.Context, c Conversation, args string) (string, error) {
	id, err := c.Ensure(ctx)
	if err == nil && args != "" {
		err = c.Runtime().Rename(ctx, id, strings.Trim(args, `"`))
	}
	if err != nil {
		return "", err
	}
	s, err := Find(ctx, c.Runtime(), id)
	if s.Title == "" {
		return "This session has no title yet.", err
	}
	return fmt.Sprintf("The title is %q.", s.Title), err
}

func history(ctx context.Context, c Conversation, args string) (string, error) {
	count, _ := strconv.Atoi(cmp.Or(args, "40"))
	if count < 1 {
		return "", errors.New("write it as /history COUNT, with a number from 1")
	} else if c.Session() == "" {
		return "", errNoMessages
	}
	entries, err := c.Runtime().History(ctx, c.Session(), count)
	return cmp.Or(strings.Join(summary.Brief(entries, 200), "\n"), "There are no messages."), err
}

func status(ctx context.Context, c Conversation, _ string) (string, error) {
	model, err := c.Runtime().Model(ctx, c.Session())
	if err != nil || c.Session() == "" {
		return "This is a new session, on " + model.Name + ".", err
	}
	s, err := c.Runtime().Status(ctx, c.Session())
	lines := []string{
		"Session    " + s.ID, "Title      " + s.Title, "Workspace  " + s.Dir, "Model      " + model.Name,
		fmt.Sprintf("Context    about %d of %d tokens (%d%%)", s.Tokens, model.Window, 100*s.Tokens/max(model.Window, 1)),
		"State      " + cond.Pick(s.Open, "in a turn", "idle"),
	}
	if s.Parent != "" {
		lines = append(lines, "Parent     "+s.Parent)
	}
	return strings.Join(lines, "\n"), err
}

var hereArgs = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^here(?:\s+(\S+))?$`) })

func compress(ctx context.Context, c Conversation, args string) (string, error) {
	if c.Session() == "" {
		return "", errNoMessages
	}
	op := core.Compact{Focus: args}
	if m := hereArgs().FindStringSubmatch(args); m != nil {
		op = core.Compact{}
		if op.Spare, _ = strconv.Atoi(cmp.Or(m[1], "2")); op.Spare < 1 {
			return "", errors.New("write it as /compress here N, with a number from 1")
		}
	}
	return "", c.Submit(ctx, op)
}
