package feishu

import (
	"cmp"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/cond"
)

// openID is a bare string in the history, and one of several ids in an event.
type openID string

func (id *openID) UnmarshalJSON(data []byte) error {
	var ids struct {
		Open string `json:"open_id"`
	}
	if json.Unmarshal(data, &ids) != nil {
		return json.Unmarshal(data, (*string)(id))
	}
	*id = openID(ids.Open)
	return nil
}

// message has both an event's and the history's names for things.
type message struct {
	ID       string `json:"message_id"`
	Root     string `json:"root_id"`
	Parent   string `json:"parent_id"`
	Thread   string `json:"thread_id"`
	Chat     string `json:"chat_id"`
	ChatType string `json:"chat_type"`
	Created  string `json:"create_time"`
	Deleted  bool
	Sender   sender
	Mentions []struct {
		Key, Name string
		ID        openID
	}

	EventKind   string `json:"message_type"`
	HistoryKind string `json:"msg_type"`
	Content     string
	Body        struct{ Content string }
}

type sender struct {
	EventID   openID `json:"sender_id"`
	HistoryID openID `json:"id"`
	Kind      string `json:"sender_type"`
}

func (s sender) id() string { return string(cmp.Or(s.EventID, s.HistoryID)) }

// piece is a message's content, or a run of a post's.
type piece struct {
	Tag, Text, Href, Title, Language string
	Image                            string `json:"image_key"`
	File                             string `json:"file_key"`
	Name                             string `json:"file_name"`
	Mention                          string `json:"user_id"`
	Emoji                            string `json:"emoji_type"`
	Content                          [][]piece
}

func (m message) sent() time.Time {
	created, _ := strconv.ParseInt(m.Created, 10, 64)
	return time.UnixMilli(created)
}

// translate takes the bot's own open_id.
func (m message) translate(me string) channel.Message {
	out := channel.Message{
		ID: m.ID, Address: channel.Address{Chat: m.Chat}, Direct: m.ChatType == "p2p", Sent: m.sent(),
		User: m.Sender.id(), Bot: m.Sender.Kind != "user",
	}
	if m.Thread != "" { // without it, a root is only the start of a chain of quotes
		out.Thread = cmp.Or(m.Root, m.ID)
	}
	names := []string{"@_all", "@all"}
	for _, mention := range slices.Backward(m.Mentions) { // @_user_10 before @_user_1
		name := "@" + mention.Name
		if string(mention.ID) == me {
			name, out.Mentioned = "", true
		}
		names = append(names, mention.Key, name)
	}
	out.Text, out.Files = m.read()
	out.Text = strings.TrimSpace(strings.NewReplacer(names...).Replace(out.Text))
	return out
}

func (m message) read() (text string, files []channel.Attachment) {
	var whole piece
	content := []byte(cmp.Or(m.Content, m.Body.Content))
	_ = json.Unmarshal(content, &whole) // what can be read of it is
	kind := cmp.Or(m.EventKind, m.HistoryKind)
	attach := func(p piece) {
		resources := messagePath(m.ID) + "/resources/"
		if p.File != "" { // a video has an image too, which is its cover
			name := cmp.Or(p.Name, cond.Pick(kind == "audio", "voice.ogg", "video.mp4"))
			files = append(files, channel.Attachment{Ref: resources + url.PathEscape(p.File) + "?type=file", Name: name, Voice: kind == "audio"})
		} else if p.Image != "" {
			files = append(files, channel.Attachment{Ref: resources + url.PathEscape(p.Image) + "?type=image", Name: "image.jpg"})
		}
	}
	switch kind {
	case "text":
		return whole.Text, nil
	case "image", "file", "audio", "media":
		attach(whole)
		return "", files
	case "interactive":
		if text = cardText(content); text != "" {
			return text, nil
		}
	case "post":
		var b strings.Builder
		b.WriteString(whole.Title)
		for _, line := range whole.Content {
			b.WriteByte('\n')
			for _, p := range line {
				b.WriteString(p.text())
				attach(p)
			}
		}
		return b.String(), files
	}
	return "[a message of the kind " + kind + ", which cannot be read]", nil
}

// cardText reads a card that is laid out as ours are.
func cardText(content []byte) string {
	var c struct {
		Body struct {
			Elements []struct {
				Tag, Content string
				Text         struct{ Content string }
			}
		}
	}
	_ = json.Unmarshal(content, &c) // other cards have other shapes
	var lines []string
	for _, e := range c.Body.Elements {
		if e.Tag == "markdown" || e.Tag == "div" {
			lines = append(lines, e.Content+e.Text.Content)
		}
	}
	return strings.Join(lines, "\n")
}

func (p piece) text() string {
	switch p.Tag {
	case "a":
		return "[" + p.Text + "](" + p.Href + ")"
	case "at":
		return p.Mention
	case "hr":
		return "---"
	case "emotion":
		return ":" + p.Emoji + ":"
	case "code_block":
		return "```" + strings.ToLower(p.Language) + "\n" + strings.TrimSuffix(p.Text, "\n") + "\n```"
	}
	return p.Text
}
