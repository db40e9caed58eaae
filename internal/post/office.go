package post

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/store"
)

var errNotSetUp = errors.New("is not set up; run: talaria gateway setup")

// Office is the post of one home. It is safe for concurrent use.
type Office struct {
	Settings
	Store *store.Store
	Log   *slog.Logger

	mu    sync.Mutex
	lines map[string]*Line
}

// Line returns the one to a platform.
func (o *Office) Line(platform string) (*Line, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if line := o.lines[platform]; line != nil {
		return line, nil
	}
	enabled := o.Enabled()
	i := slices.IndexFunc(enabled, func(p Platform) bool { return p.Name == platform })
	if i < 0 {
		return nil, fmt.Errorf("%s %w", platform, errNotSetUp)
	}
	memory := memory{o.Store, fmt.Sprintf("place:%s:%.8x:", platform, sha256.Sum256([]byte(o.Credential(enabled[i]))))} // another bot has its own
	adapter, err := o.Open(enabled[i], memory, o.Log)
	if err != nil {
		return nil, err
	}
	o.keep(platform, &Line{Adapter: adapter, Memory: memory})
	return o.lines[platform], nil
}

type memory struct {
	db     *store.Store
	prefix string
}

func (m memory) Load(key string) string {
	value, _ := m.db.Mark(context.Background(), m.prefix+key) // a store that fails refuses the deliveries too
	return value
}

func (m memory) Save(key, value string) error {
	return m.db.SetMark(context.Background(), m.prefix+key, value)
}

// Close hangs up its lines.
func (o *Office) Close() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, line := range o.lines {
		err = errors.Join(err, line.Close())
	}
	return err
}

// Borrow uses another home's line.
func (o *Office) Borrow(platform string, line *Line) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.keep(platform, line)
}

func (o *Office) keep(platform string, line *Line) {
	if o.lines == nil {
		o.lines = map[string]*Line{}
	}
	o.lines[platform] = line
}

// Chat is one in which someone who is allowed has written.
type Chat struct {
	store.Target
	Name string `json:"name,omitempty"`
}

// Mark returns the key and the value under which the chat is stored.
func (c Chat) Mark() (key, value string) {
	data, _ := json.Marshal(c) // strings
	return "chat:" + c.String(), string(data)
}

// Chats lists those that are known, without their threads.
func (o *Office) Chats(ctx context.Context) (all []Chat, _ error) {
	values, err := o.Store.Marks(ctx, "chat:")
	seen := map[store.Target]bool{}
	for _, value := range values {
		var c Chat
		_ = json.Unmarshal([]byte(value), &c) // we wrote it
		if c.Thread = ""; !seen[c.Target] {
			seen[c.Target], all = true, append(all, c)
		}
	}
	return all, err
}

// SetHome makes a chat the one that its platform's bare name stands for.
func (o *Office) SetHome(ctx context.Context, to store.Target) error {
	_, value := Chat{Target: to}.Mark()
	return o.Store.SetMark(ctx, "home:"+to.Platform, value)
}

// Homes returns the home channel of each platform that has one. /sethome beats the settings.
func (o *Office) Homes(ctx context.Context) (all []store.Target, _ error) {
	for _, p := range o.All() {
		value, err := o.Store.Mark(ctx, "home:"+p.Name)
		if err != nil {
			return nil, err
		}
		to := store.Target{Platform: p.Name}
		if json.Unmarshal([]byte(value), &to) != nil {
			at := p.Address(o.Option(p, "home_channel"))
			to.Chat, to.Thread = at.Chat, cmp.Or(at.Thread, o.Option(p, "home_channel_thread_id"))
		}
		if to.Chat != "" {
			all = append(all, to)
		}
	}
	return all, nil
}

const maxTargets = 50

// Resolve turns a list such as "telegram,slack:#ops,discord:123:456" into chats, each once.
// "all" is every home channel, "origin" the given chat, and "local" none.
func (o *Office) Resolve(ctx context.Context, list string, origin store.Target) (all []store.Target, _ error) {
	names := strings.Split(list, ",")
	if len(names) > maxTargets {
		return nil, fmt.Errorf("name at most %d chats", maxTargets)
	}
	homes, failure := o.Homes(ctx)
	for _, name := range names {
		found, err := o.resolve(ctx, strings.TrimSpace(name), homes, origin)
		failure = errors.Join(failure, err)
		for _, to := range found {
			if !slices.Contains(all, to) {
				all = append(all, to)
			}
		}
	}
	return all, failure
}

func (o *Office) resolve(ctx context.Context, name string, homes []store.Target, origin store.Target) ([]store.Target, error) {
	platform, chat, _ := strings.Cut(name, ":")
	platform = strings.ToLower(platform)
	p, known := o.Lookup(platform)
	switch {
	case platform == "local" || platform == "":
		return nil, nil
	case platform == "origin" && origin.Chat != "":
		return []store.Target{origin}, nil
	case (platform == "origin" || platform == "all") && homes == nil:
		return nil, errors.New("there is no home channel; send /sethome in the chat that should be it")
	case platform == "origin":
		return homes[:1], nil
	case platform == "all":
		return homes, nil
	case !known:
		return nil, fmt.Errorf("%q is no place to send to; write a platform such as telegram, or PLATFORM:CHAT[:THREAD], or PLATFORM:#name", name)
	case chat == "":
		if i := slices.IndexFunc(homes, func(to store.Target) bool { return to.Platform == platform }); i >= 0 {
			return homes[i : i+1], nil
		}
		return nil, fmt.Errorf("%s has no home channel; send /sethome in the chat that should be it", platform)
	case chat[0] == '#':
		chats, err := o.Chats(ctx)
		chats = slices.DeleteFunc(chats, func(c Chat) bool {
			return c.Platform != platform || !strings.EqualFold(strings.TrimPrefix(c.Name, "#"), chat[1:])
		})
		if len(chats) != 1 {
			return nil, cmp.Or(err, fmt.Errorf("%d known chats are named %s; \"talaria send --list\" shows their ids", len(chats), name))
		}
		return []store.Target{chats[0].Target}, nil
	}
	at := p.Address(chat)
	return []store.Target{{Platform: platform, Chat: at.Chat, Thread: at.Thread}}, nil
}

// Strange returns those of some chats that are no home channel, and in which nobody has written.
func (o *Office) Strange(ctx context.Context, targets []store.Target) []store.Target {
	chats, _ := o.Chats(ctx) // without them, more are strange
	known, _ := o.Homes(ctx)
	for _, c := range chats {
		known = append(known, c.Target)
	}
	return slices.DeleteFunc(slices.Clone(targets), func(to store.Target) bool {
		return slices.ContainsFunc(known, func(k store.Target) bool { return k.Platform == to.Platform && k.Chat == to.Chat })
	})
}

// Directory lists the places to send to.
func (o *Office) Directory(ctx context.Context) (string, error) {
	homes, err := o.Homes(ctx)
	chats, failure := o.Chats(ctx)
	var lines []string
	for _, to := range homes {
		lines = append(lines, fmt.Sprintf("%s  the home channel, %s", to.Platform, to))
	}
	for _, c := range chats {
		lines = append(lines, strings.TrimSpace(c.String()+"  "+c.Name))
	}
	return cmp.Or(strings.Join(lines, "\n"), "No chat is known yet. One is, once someone who is allowed has written in it."), cmp.Or(err, failure)
}
