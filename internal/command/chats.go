package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// Chat is a [Conversation] on a chat platform.
type Chat interface {
	// Where is the chat, Who the person's id there, and Owner whether they may do everything.
	Where() store.Target
	Who() string
	Owner() bool
	// Decide answers the approval that waits.
	Decide(ctx context.Context, reply core.Reply) (string, error)
	// Follow has another session's replies sent here too, across restarts.
	Follow(ctx context.Context, session string) error
	// Restart opens the gateway afresh, once its turns have ended.
	Restart()
}

// WithJobs opens a home's jobs, and with them its post.
func WithJobs(ctx context.Context, home string, use func(cron.Book) (string, error)) (string, error) {
	cfg, err := settings.Load(home)
	if err != nil {
		return "", err
	}
	db, err := cfg.Store(ctx)
	if err != nil {
		return "", err
	}
	office := cfg.Office(db, slog.New(slog.DiscardHandler))
	defer office.Close()
	text, err := use(cfg.Jobs(office))
	return text, errors.Join(err, db.Close())
}

func approve(ctx context.Context, c Conversation, args string) (string, error) {
	scope, known := map[string]core.Scope{"": core.Once, "once": core.Once, "session": core.ForSession, "always": core.Always}[strings.ToLower(args)]
	if !known {
		return "", errors.New("write it as /approve, /approve session or /approve always")
	}
	return c.(Chat).Decide(ctx, core.Reply{Approved: true, Scope: scope})
}

func deny(ctx context.Context, c Conversation, reason string) (string, error) {
	return c.(Chat).Decide(ctx, core.Reply{Text: reason})
}

func whoami(_ context.Context, c Conversation, _ string) (string, error) {
	chat := c.(Chat)
	return fmt.Sprintf("You are %s, %s. This chat is %s.", chat.Who(), cond.Pick(chat.Owner(), "an owner", "a member"), chat.Where()), nil
}

func greet(context.Context, Conversation, string) (string, error) {
	return "Hello. Write to me as you would to a person; /help lists the commands.", nil
}

func restart(_ context.Context, c Conversation, _ string) (string, error) {
	c.(Chat).Restart()
	return "Restarting, once the running turns have ended.", nil
}

func setHome(ctx context.Context, c Conversation, _ string) (string, error) {
	return WithJobs(ctx, c.Runtime().Home(), func(b cron.Book) (string, error) {
		to := c.(Chat).Where()
		return "This is now the home channel: what is sent to " + to.Platform + " comes here.", b.SetHome(ctx, to)
	})
}

// HandoffMark names the mark that holds the session which a chat's next message from an owner takes up.
func HandoffMark(to store.Target) string { return "handoff:" + to.String() }

func handOff(ctx context.Context, c Conversation, place string) (string, error) {
	if c.Session() == "" {
		return "", errNoMessages
	}
	now, err := c.Runtime().Status(ctx, c.Session())
	if err != nil || now.Open {
		return "", cmp.Or(err, errors.New("wait for this turn to end, or /stop it"))
	}
	return WithJobs(ctx, c.Runtime().Home(), func(b cron.Book) (string, error) {
		targets, err := b.Resolve(ctx, place, store.Target{})
		if err != nil || len(targets) != 1 {
			return "", cmp.Or(err, errors.New("name one platform or chat, such as /handoff telegram"))
		} else if !b.Store.Served(ctx) {
			return "", errors.New("no gateway is running; start one with: talaria gateway start")
		}
		text := fmt.Sprintf("The conversation %q goes on here, from your next message.", now.Title)
		if last, _ := c.Runtime().History(ctx, now.ID, 1); last != nil {
			m, _ := last[0].Body.(core.Message)
			text += fmt.Sprintf(" It had got to:\n\n%.1500s", m.Text())
		}
		if err = b.Store.SetMark(ctx, HandoffMark(targets[0]), now.ID); err == nil {
			err = b.Post(ctx, "handoff:"+rand.Text(), targets[0], post.Content{Text: text}, false)
		}
		if err == nil {
			c.Open("")
		}
		return fmt.Sprintf("It goes on in %s, and this is a new session. To bring it back: /resume %s", targets[0], now.ID), err
	})
}

func jobs(ctx context.Context, c Conversation, args string) (string, error) {
	words, verbs := quotedWords(cmp.Or(args, "list")), cron.Verbs()
	i := slices.IndexFunc(verbs, func(v cron.Verb) bool {
		return len(words) > 0 && (strings.Fields(v.Use)[0] == words[0] || v.Alias == words[0])
	})
	if i < 0 {
		return "", errors.New(`write it as /cron create "every day 7am" PROMPT, or /cron list, edit, pause, resume, run, remove or history`)
	}
	flags := pflag.NewFlagSet("/cron", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	request := verbs[i].Bind(flags)
	if err := flags.Parse(words[1:]); err != nil {
		return "", fmt.Errorf("%w; /cron %s takes:\n%s", err, verbs[i].Use, flags.FlagUsages())
	}
	r := request(flags.Args())
	if chat, ok := c.(Chat); ok {
		r.Origin = chat.Where()
	}
	return WithJobs(ctx, c.Runtime().Home(), func(b cron.Book) (string, error) {
		_, text, err := b.Do(ctx, r)
		return text, err
	})
}

var quotedWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`["“]([^"“”]*)["”]|'([^']*)'|(\S+)`) })

// quotedWords splits at spaces outside quotes, a phone's curly ones too, and expands nothing.
func quotedWords(text string) (words []string) {
	for _, m := range quotedWord().FindAllStringSubmatch(text, -1) {
		words = append(words, m[1]+m[2]+m[3])
	}
	return words
}
