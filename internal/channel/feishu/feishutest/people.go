package feishutest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/cond"
)

// message has the id of its thread's first message as its Thread.
type message struct {
	channeltest.Shown
	sender, kind, content, uuid, parent string
	created                             int64
	mentionsBot                         bool
	values                              []object // the buttons'
}

func (s *Server) add(m *message) {
	s.clock = max(s.clock+1, time.Now().UnixMilli())
	m.ID, m.created, s.messages = s.newID("om_"), s.clock, append(s.messages, m)
}

func (s *Server) find(id string) *message {
	if i := slices.IndexFunc(s.messages, func(m *message) bool { return m.ID == id }); i >= 0 {
		return s.messages[i]
	}
	return nil
}

// described is what an event and the history share, but for how they write the bot's id.
func (m *message) described(bot any) object {
	o := object{"message_id": m.ID, "chat_id": m.Chat, "create_time": fmt.Sprint(m.created), "root_id": m.parent, "parent_id": m.parent}
	if m.Thread != "" {
		o["root_id"], o["parent_id"], o["thread_id"] = m.Thread, m.Thread, "omt_"+m.Thread
	}
	if m.mentionsBot {
		o["mentions"] = []object{{"key": "@_user_1", "name": "Talaria", "id": bot}}
	}
	return o
}

func (m *message) listed() object {
	o := m.described(BotID)
	o["msg_type"], o["body"] = m.kind, object{"content": m.content}
	if m.kind == "interactive" {
		o["body"] = object{"content": `{"title":null,"elements":[[{"tag":"img","image_key":"img_stub"},{"tag":"text","text":"Upgrade your client"}]]}`}
	}
	o["sender"] = object{"id": m.sender, "sender_type": cond.Pick(m.sender == AppID, "app", "user")}
	return o
}

func (s *Server) announce(m *message) {
	o := m.described(object{"open_id": BotID})
	o["message_type"], o["content"], o["chat_type"] = m.kind, m.content, "group"
	if strings.HasPrefix(m.Chat, "oc_with_") {
		o["chat_type"] = "p2p"
	}
	s.push("im.message.receive_v1", object{"message": o, "sender": object{"sender_id": object{"open_id": m.sender}, "sender_type": "user"}})
}

// User implements [channeltest.Platform].
func (*Server) User(n int) string { return fmt.Sprint("ou_person", n) }

// Direct implements [channeltest.Platform].
func (s *Server) Direct(n int) channel.Address { return channel.Address{Chat: "oc_with_" + s.User(n)} }

// Group implements [channeltest.Platform].
func (*Server) Group(n int) channel.Address { return channel.Address{Chat: fmt.Sprint("oc_group", n)} }

// Say implements [channeltest.Platform].
func (s *Server) Say(said channeltest.Said) string { return s.Answer("", said) }

// Answer says something in answer to a message.
func (s *Server) Answer(parent string, said channeltest.Said) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if said.Mention {
		said.Text = "@_user_1 " + said.Text
	}
	kind, content := "text", object{"text": said.Text}
	if file := said.File; file != nil {
		key := s.newID("key_")
		switch s.files[key] = *file; {
		case file.Voice:
			kind, content = "audio", object{"file_key": key, "duration": 2000}
		case said.Text == "":
			kind, content = "file", object{"file_key": key, "file_name": file.Name}
		default: // only a picture can come with words
			kind, content = "post", object{"title": "", "content": [][]object{{{"tag": "text", "text": said.Text}}, {{"tag": "img", "image_key": key}}}}
		}
	}
	m := &message{sender: s.User(said.User), kind: kind, content: encode(content), mentionsBot: said.Mention, parent: parent}
	m.Address = said.Address
	s.add(m)
	s.announce(m)
	return m.ID
}

// Replay implements [channeltest.Platform].
func (s *Server) Replay(id string) { s.locked(func() { s.announce(s.find(id)) }) }

// Press implements [channeltest.Platform].
func (s *Server) Press(user int, on channeltest.Shown, label string) {
	s.locked(func() {
		s.push("card.action.trigger", object{
			"operator": object{"open_id": s.User(user)}, "context": object{"open_message_id": on.ID, "open_chat_id": on.Chat},
			"action": object{"tag": "button", "value": s.find(on.ID).values[slices.Index(on.Buttons, label)]},
		})
	})
}

// Shown implements [channeltest.Platform].
func (s *Server) Shown(chat string) (all []channeltest.Shown) {
	s.locked(func() {
		for _, m := range s.messages {
			if m.Chat == chat && m.sender == AppID {
				all = append(all, m.Shown)
			}
		}
	})
	return all
}
