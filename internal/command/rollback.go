package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/talaria/talaria/internal/checkpoint"
)

func rollback(ctx context.Context, c Conversation, args string) (string, error) {
	if args == "" || args == "list" {
		return checkpoints(ctx, c)
	}
	args, diffs := strings.CutPrefix(args, "diff")
	which, file, _ := strings.Cut(strings.TrimSpace(args), " ")
	number, err := strconv.Atoi(cmp.Or(which, "1"))
	if file = strings.TrimSpace(file); err != nil {
		return "", errors.New("write it as /rollback, /rollback diff N [FILE] or /rollback N [FILE]")
	} else if diffs {
		diff, err := c.Runtime().ChangesSince(ctx, c.Session(), number, file)
		return cmp.Or(diff, "Nothing has changed since then."), err
	}
	changed, err := c.Runtime().Rollback(ctx, c.Session(), number, file)
	if len(changed) == 0 {
		return "Nothing has changed since then.", err
	}
	const shown = 20
	if len(changed) > shown {
		changed = append(changed[:shown], fmt.Sprintf("and %d more", len(changed)-shown))
	}
	text := "Back as they were, or gone if they were new: " + strings.Join(changed, ", ") + ".\nTo reverse this, write /rollback 1. The conversation is as it was; /undo takes back its last exchange."
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, text)
	}
	return text, err
}

func checkpoints(ctx context.Context, c Conversation) (string, error) {
	all, err := c.Runtime().Checkpoints(ctx, c.Session())
	var lines []string
	for _, s := range all {
		before := "a turn of session " + s.Session
		if s.Session == checkpoint.RollbackSession {
			before = "a rollback"
		} else if s.Session == c.Session() {
			before = "a turn of this session"
		}
		partly := ""
		if s.Partial {
			partly = " (the workspace is too large to keep whole)"
		}
		lines = append(lines, fmt.Sprintf("%d  %s  before %s; files: %d%s", s.Number, s.Time.Format("2006-01-02 15:04:05"), before, s.Files, partly))
	}
	return cmp.Or(strings.Join(lines, "\n"), "This workspace has no checkpoints. One is taken before a turn changes files."), err
}
