package command

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/settings"
)

func kanban(ctx context.Context, c Conversation, args string) (string, error) {
	words, verbs, chosen := quotedWords(args), board.Verbs(), []string{}
	if len(words) > 1 && words[0] == "--board" {
		chosen, words = words[:2], words[2:]
	}
	if len(words) > 0 && words[0] == "boards" {
		verbs, words = board.VerbsOfBoards(), words[1:]
	}
	if len(words) == 0 {
		words = []string{"list"}
	}
	i := slices.IndexFunc(verbs, func(v board.Verb) bool {
		return strings.Fields(v.Use)[0] == words[0] || v.Alias != "" && v.Alias == words[0]
	})
	if i < 0 {
		return "", errors.New(`write it as /kanban create "TITLE" --assignee PROFILE, or /kanban list, show, comment, assign, link, complete, block, unblock, archive or boards`)
	}
	flags := pflag.NewFlagSet("/kanban", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	call := verbs[i].Bind(flags)
	if err := flags.Parse(slices.Concat(chosen, words[1:])); err != nil {
		return "", fmt.Errorf("%w; /kanban %s takes:\n%s", err, verbs[i].Use, flags.FlagUsages())
	}
	if chat, ok := c.(Chat); ok {
		call.Chat = chat.Where()
	} else if _, ok := c.(Terminal); ok {
		call.Dir, _ = os.Getwd() // without it, a workspace needs its whole path
	}
	reply, err := call.Do(ctx, c.Runtime().Home(), settings.OpenStore, flags.Args())
	return reply.Text, err
}
