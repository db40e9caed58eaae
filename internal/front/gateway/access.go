package gateway

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/webhook"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/pairing"
	"github.com/talaria/talaria/internal/post"
)

type role int

const (
	stranger role = iota
	member
	owner
)

func (b *bot) option(key string) string { return b.settings().Post().Option(b.Platform, key) }

func has(list string, ids ...string) bool {
	return slices.ContainsFunc(post.Words(list), func(entry string) bool { return slices.Contains(ids, entry) })
}

// names reports whether a list in the settings has one of some ids, however it is spelt.
func (b *bot) names(list string, ids ...string) bool {
	return slices.ContainsFunc(post.Words(list), func(entry string) bool { return slices.Contains(ids, entry) || slices.Contains(ids, b.ID(entry)) })
}

// listed reports whether a message's chat or thread is in one of the platform's lists.
func (b *bot) listed(key string, m channel.Message) bool {
	return b.names(b.option(key), m.Chat, m.Thread, "*")
}

// roleOf is the one check for messages and for buttons. Only someone who is named can be an owner.
func (b *bot) roleOf(m channel.Message) role {
	cfg := b.settings()
	allowed := b.option("allowed_users") + "," + b.option("allow_from") + "," + cfg.Getenv("GATEWAY_ALLOWED_USERS")
	if !m.Direct {
		allowed += "," + b.option("group_allowed_users")
	}
	admins := b.option("allow_admin_from")
	switch {
	case m.User == "":
		return stranger
	case m.Bot && m.Mentioned && has(strings.ToLower(b.option("allow_bots")), "mentions", "all"):
		return member
	case m.Bot:
		return stranger
	case m.Self, b.names(cmp.Or(admins, allowed), m.User, m.Alias):
		return owner
	}
	_ = b.db.PullFiles(b.work) // while the database is away, no message is taken anyway
	paired, err := pairing.Book{Home: b.home, Platform: b.Name}.Approved()
	if err != nil {
		b.log.Warn("the pairings cannot be read", "error", err)
	}
	person, isPaired := paired[m.User]
	if !isPaired && m.Alias != "" {
		person, isPaired = paired[m.Alias]
	}
	switch {
	case person.Owner:
		return owner
	case isPaired, b.names(allowed, m.User, m.Alias, "*"), has(b.option("allowed_roles"), m.Roles...), !m.Direct && b.listed("group_allowed_chats", m),
		post.Is(cmp.Or(b.option("allow_all_users"), cfg.Getenv("GATEWAY_ALLOW_ALL_USERS")), false):
		return member
	}
	return stranger
}

var _ interface {
	channel.Doorman
	webhook.Host
} = (*bot)(nil)

// Admits implements [channel.Doorman].
func (b *bot) Admits(m channel.Message) bool { return b.roleOf(m) != stranger }

func (b *bot) pairs() bool {
	return cmp.Or(b.option("unauthorized_dm_behavior"), cond.If(b.Personal, "ignore"), b.settings().Strangers) == "pair"
}

// Welcomes implements [channel.Doorman].
func (b *bot) Welcomes(m channel.Message) bool {
	return b.Admits(m) || m.Direct && b.pairs()
}

// turnAway gives a stranger who writes in private a code for an owner to approve, now and then.
func (b *bot) turnAway(ctx context.Context, m arrival) error {
	if !m.Direct && !m.Mentioned || m.Bot {
		return nil
	}
	b.log.Info("turned away", "platform", b.Name, "user", m.User)
	if !m.Direct || m.Pressed != "" || m.User == "" || !b.pairs() {
		return nil
	}
	code, err := pairing.Book{Home: b.home, Platform: b.Name, Store: b.db}.Request(ctx, pairing.Person{User: m.User, Name: fmt.Sprintf("%.80s", m.UserName), Chat: m.Chat})
	if code == "" || err != nil {
		return nil // a file that is wrong has been logged, and must not hold up the others' messages
	}
	b.Say(fmt.Sprintf("%q (%s) asks to be let in. If that is you: talaria pairing approve %s %s --owner", m.UserName, m.User, b.Name, code))
	return b.send(ctx, "pair:"+code, m.target(), post.Content{Text: fmt.Sprintf(
		"I don't know you yet. Ask my owner to run this within the hour:\n\n`talaria pairing approve %s %s`\n\nIf you are my owner, add `--owner`.", b.Name, code)})
}

// addressed applies the rules of groups. In a thread that the bot was called to, it needs no more calling.
func (b *bot) addressed(ctx context.Context, to *site, m arrival) (bool, error) {
	only := cmp.Or(b.option("allowed_channels"), b.option("allowed_chats"))
	switch _, threads := b.line.Adapter.(channel.Threader); {
	case m.Direct || m.Pressed != "":
		return true, nil
	case only != "" && !b.names(only, m.Chat, m.Thread, "*"), b.listed("ignored_channels", m.Message), has(b.option("ignored_threads"), m.Thread):
		return false, nil
	case m.Mentioned, !post.Is(b.option("require_mention"), b.Quiet), b.listed("free_response_channels", m.Message):
		return true, nil
	case !threads || m.Thread == "" || post.Is(b.option("strict_mention"), false):
		return false, nil
	}
	mark, _ := post.Chat{Target: m.target()}.Mark()
	joined, err := to.db.Mark(ctx, mark)
	return joined != "", err
}
