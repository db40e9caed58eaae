package feishu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/talaria/talaria/internal/channel"
)

const (
	chatsKey = "chats"
	maxChats = 50
	maxAge   = 3 * 24 * time.Hour
)

// chats are those last heard from, newest first. Feishu does not list a bot's private chats.
type chats []chat

type chat struct {
	ID     string `json:"id"`
	Direct bool   `json:"direct,omitempty"`
	// Heard is when its last message was sent, in Unix milliseconds.
	Heard int64 `json:"heard"`
}

func loadChats(memory channel.Memory) (all chats) {
	_ = json.Unmarshal([]byte(memory.Load(chatsKey)), &all) // at first there are none
	return all
}

func (all chats) direct(id string) bool {
	return slices.ContainsFunc(all, func(c chat) bool { return c.ID == id && c.Direct })
}

func (all chats) after(m channel.Message) chats {
	next := chats{{m.Chat, m.Direct, m.Sent.UnixMilli()}}
	for _, c := range all {
		if c.ID == m.Chat {
			next[0].Heard = max(next[0].Heard, c.Heard)
		} else if len(next) < maxChats {
			next = append(next, c)
		}
	}
	return next
}

type page struct {
	Items []message
	More  bool   `json:"has_more"`
	Next  string `json:"page_token"`
}

// catchUp reads the history, since Feishu's own retries come hours late and out of order. No event is taken meanwhile.
func (in *inbox) catchUp(ctx context.Context) error {
	for _, c := range in.chats {
		// The bot may have left a chat, or lack the permission to read it.
		if err := in.catchUpWith(ctx, c); err != nil && !errors.Is(err, channel.ErrRefused) {
			return err
		}
	}
	return nil
}

func (in *inbox) catchUpWith(ctx context.Context, c chat) error {
	query := url.Values{
		"container_id_type": {"chat"}, "container_id": {c.ID}, "sort_type": {"ByCreateTimeAsc"}, "page_size": {"50"},
		"start_time": {fmt.Sprint(max(c.Heard/1000, time.Now().Add(-maxAge).Unix()))},
	}
	for {
		var answer struct{ Data page }
		if err := in.call(ctx, http.MethodGet, "/im/v1/messages?"+query.Encode(), nil, &answer); err != nil {
			return err
		}
		for _, m := range answer.Data.Items {
			if c.Direct {
				m.ChatType = "p2p"
			}
			if m.sent().UnixMilli() <= c.Heard {
				continue
			} else if err := in.deliver(ctx, m); err != nil {
				return err
			}
		}
		if !answer.Data.More || answer.Data.Next == query.Get("page_token") {
			return nil
		}
		query.Set("page_token", answer.Data.Next)
	}
}
