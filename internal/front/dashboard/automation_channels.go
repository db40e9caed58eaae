package dashboard

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/talaria/talaria/internal/channel/webhook"
	"github.com/talaria/talaria/internal/pairing"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/settings"
)

type automationBot struct {
	post.Platform
	tone, state, trouble string
}

type automationPerson struct {
	pairing.Person
	platform post.Platform
	code     string
}

type automationHook struct{ name, url, about, problem string }

type automationChannels struct {
	served          bool
	bots            []automationBot
	others          []post.Platform
	waiting, paired []automationPerson
	hooks           []automationHook
	problem         string
}

func automationShowChannels(v visit) (page, error) {
	cfg, err := settings.Load(v.Runtime.Home())
	if err != nil {
		return page{}, err
	}
	c, platforms, troubles := automationChannels{served: v.Store.Served(v.ctx)}, cfg.Post(), v.Bots()
	enabled := platforms.Enabled()
	for _, p := range platforms.All() {
		switch trouble, runs := troubles[p.Name]; {
		case !slices.ContainsFunc(enabled, func(on post.Platform) bool { return on.Name == p.Name }):
			c.others = append(c.others, p)
		case !c.served:
			c.bots = append(c.bots, automationBot{p, "", "Stopped", ""})
		case !runs:
			c.bots = append(c.bots, automationBot{p, "accent", "Waiting to start", ""})
		case trouble != "":
			c.bots = append(c.bots, automationBot{p, "bad", "Not connected", v.Runtime.Mask(trouble)})
		default:
			c.bots = append(c.bots, automationBot{p, "good", "Connected", ""})
		}
		err = errors.Join(err, c.readPeople(pairing.Book{Home: cfg.Home, Platform: p.Name}, p))
	}
	if err = errors.Join(err, c.readHooks(v, platforms)); err != nil { // one file that is wrong should not hide the rest
		c.problem = v.Runtime.Mask(err.Error())
	}
	return automationPage("Channels", automationChannelList(c)), nil
}

func (c *automationChannels) readPeople(book pairing.Book, p post.Platform) error {
	pending, err1 := book.Pending()
	approved, err2 := book.Approved()
	for _, code := range slices.Sorted(maps.Keys(pending)) {
		c.waiting = append(c.waiting, automationPerson{pending[code], p, code})
	}
	for _, user := range slices.Sorted(maps.Keys(approved)) {
		person := approved[user]
		person.User = user
		c.paired = append(c.paired, automationPerson{person, p, ""})
	}
	return errors.Join(err1, err2)
}

func (c *automationChannels) readHooks(v visit, platforms post.Settings) error {
	adapter, err := platforms.Open(webhook.Platform(), nil, v.Runtime.Log())
	if err != nil {
		return err
	}
	hooks := adapter.(*webhook.Adapter)
	all, err := hooks.Routes()
	for _, name := range slices.Sorted(maps.Keys(all)) {
		r := all[name]
		about := cmp.Or(r.Description, cmp.Or(strings.Join(r.Events, ", "), "Every event")+" → "+cmp.Or(r.Deliver, "log"))
		c.hooks = append(c.hooks, automationHook{name, hooks.URL(name), v.Runtime.Mask(about), v.Runtime.Mask(r.Problem)})
	}
	return err
}
