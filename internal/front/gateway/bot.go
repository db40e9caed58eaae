package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/queue"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// bot is a profile's presence on one platform, and its adapter's [channel.Host].
type bot struct {
	*site
	post.Platform
	channel.Memory
	line *post.Line

	mu      sync.Mutex
	alive   time.Time
	failing string
	// standby says that another node has the connection.
	standby bool
}

// listen keeps a connection up, on one node of a cluster at a time. Whatever goes wrong here disturbs no other bot.
func (b *bot) listen() {
	line, err := b.office.Line(b.Name)
	if err != nil {
		b.fail(err)
		return
	}
	if b.line, b.Memory = line, line.Memory; !b.queue.Shared() || line.Traits().Posted {
		b.receive(b.intake)
		return
	}
	for more := true; more; more = keyed.Sleep(b.intake, time.Second) {
		held, unlock, _ := b.db.TryLock(b.intake, queue.BotLock+b.Name) // the queue reports a database that fails
		b.mu.Lock()
		b.standby, b.alive, b.failing = unlock == nil, time.Time{}, ""
		b.mu.Unlock()
		if unlock != nil {
			b.receive(held)
			unlock()
		}
	}
}

func (b *bot) receive(ctx context.Context) {
	for failures := 0; ; failures++ {
		began := time.Now()
		err := keyed.Safely(func() error { return b.line.Receive(ctx, b) })
		if ctx.Err() != nil {
			return
		} else if err != nil {
			b.fail(err)
		}
		// A connection that comes up and falls at once must not set the pace.
		if state := b.state(); state.Alive.After(began) && time.Since(began) > 10*time.Second {
			failures = 0
		}
		wait := keyed.Backoff(failures)
		if throttled, ok := errors.AsType[*channel.Throttled](err); ok {
			wait = max(wait, throttled.After)
		} else if errors.Is(err, channel.ErrRefused) {
			wait = max(wait, 5*time.Minute) // a wrong token; asking faster can get the address banned
		}
		if !keyed.Sleep(ctx, wait) {
			return
		}
	}
}

func (b *bot) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if text := b.rt.Mask(err.Error()); text != b.failing {
		b.failing = text
		b.log.Warn("a platform is failing", "platform", b.Name, "error", text)
		b.Say(fmt.Sprintf("%s (%s): %s", b.Title, b.name, text))
	}
}

// Alive implements [channel.Host].
func (b *bot) Alive() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.alive.IsZero() || b.failing != "" {
		b.Say(fmt.Sprintf("%s (%s) is connected.", b.Title, b.name))
	}
	b.alive, b.failing = time.Now(), ""
}

// Commands implements [channel.Host].
func (*bot) Commands() []channel.Command { return Commands() }

// Commands returns those of a platform's menu.
func Commands() (all []channel.Command) {
	for _, cmd := range command.ForChats() {
		all = append(all, channel.Command{Name: cmd.Names[0], Help: cmd.Help})
	}
	return all
}

// arrival is a message that was admitted, as it is stored.
type arrival struct {
	channel.Message
	Platform string `json:"platform"`
	Owner    bool   `json:"owner,omitempty"`
	// Guest is whose memory its session has, unless that is the owners'.
	Guest string `json:"guest,omitempty"`
}

func (m arrival) target() store.Target {
	return store.Target{Platform: m.Platform, Chat: m.Chat, Thread: m.Thread}
}

// Deliver implements [channel.Host]. Nothing of a stranger's is stored.
func (b *bot) Deliver(ctx context.Context, message channel.Message) error {
	m := arrival{Message: message, Platform: b.Name}
	if m.Text = strings.TrimSpace(m.Text); m.Text+m.Pressed == "" && m.Files == nil && !m.Mentioned {
		return nil
	}
	role := b.roleOf(m.Message)
	if role == stranger {
		return b.turnAway(ctx, m)
	}
	to := b.routed(m.target())
	m.Pressed = cmp.Or(m.Pressed, to.typedPress(m.Text))
	if addressed, err := b.addressed(ctx, to, m); !addressed {
		return err
	}
	if threader, ok := b.line.Adapter.(channel.Threader); ok && !m.Direct && m.Thread+m.Pressed == "" && !strings.HasPrefix(m.Text, "/") && !b.listed("free_response_channels", m.Message) {
		if thread, err := threader.Thread(ctx, m.Message); err == nil { // or else it is answered where it is
			m.Address = thread
		}
	}
	lane := b.lane(&m, role)
	body, err := json.Marshal(m)
	if err != nil {
		return err
	}
	mark, chat := post.Chat{Target: m.target(), Name: fmt.Sprintf("%.80s", cmp.Or(m.ChatName, cond.If(m.Direct, m.UserName)))}.Mark()
	if err := to.db.Arrive(ctx, store.Arrival{Key: b.Name + ":" + m.Chat + ":" + m.ID, Lane: lane, Time: time.Now(), Body: string(body)}, [2]string{mark, chat}); err != nil {
		return err
	}
	to.received.Add(1)
	to.lanes.Wake(lane)
	return nil
}

// routed returns the profile that a chat belongs to. A topic's route beats its chat's.
func (b *bot) routed(chat store.Target) *site {
	routes := b.routes
	for _, thread := range []string{chat.Thread, ""} {
		i := slices.IndexFunc(routes, func(r settings.Route) bool { return r.Platform == b.Name && r.Chat == chat.Chat && r.Thread == thread })
		if i >= 0 && b.site == b.sites[0] {
			return b.profile(routes[i].Profile)
		}
	}
	return b.site
}

// lane names a conversation. Owners and members never share one: a member could steer an owner's tools.
func (b *bot) lane(m *arrival, role role) string {
	cfg, who := b.settings(), m.User
	if !m.Direct && (!cfg.GroupPerUser || m.Thread != "" && !cfg.ThreadPerUser) {
		who = ""
	}
	if m.Owner = role == owner; !m.Owner {
		m.Guest = b.Name + ":" + cmp.Or(who, "group:"+m.Chat)
	}
	return fmt.Sprint(m.target(), "|", who, "|", m.Owner)
}
