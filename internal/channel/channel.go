// Package channel is the contract between the gateway and a chat platform. An adapter only
// translates: access, sessions, splitting, pacing, retries and reconnecting are the gateway's.
package channel

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/talaria/talaria/internal/markdown"
)

// Adapter is safe for concurrent use. Its errors never hold a credential. One that holds
// anything between calls is an [io.Closer] too.
type Adapter interface {
	Traits() Traits
	// Receive makes one connection, and hands over what arrives until ctx ends or it
	// fails. A connection that has gone silent has failed. It first fetches what was missed.
	Receive(ctx context.Context, host Host) error
	// Send makes one attempt, and returns the message's id. It works without Receive.
	Send(ctx context.Context, out Outgoing) (id string, err error)
	// Whoami asks the platform whose credentials these are, and returns a name for people.
	Whoami(ctx context.Context) (string, error)
}

// Traits are a platform's limits.
type Traits struct {
	// Limit is the most UTF-16 units in a message, markup included.
	Limit   int
	Dialect markdown.Dialect
	// Pace is the least time between two live edits in one chat.
	Pace time.Duration
	// MaxUpload is in bytes.
	MaxUpload int64
	// NoButtons says that questions are answered by typing.
	NoButtons bool
	// Letters says that a reply is one piece, as in mail: its files go with its text, and a text that is Quiet is not sent.
	Letters bool
	// Posted says that messages come as requests to a listener, which every node of a cluster can have.
	Posted bool
	// Caveat says what does not work in this build or setup, for the status to show.
	Caveat string
}

// Host is the gateway, as an adapter sees it.
type Host interface {
	// Deliver returns nil once the message is stored, or refused for good. Only then may it be
	// acknowledged. Delivering one twice does no harm. Each chat's must come in order.
	Deliver(ctx context.Context, m Message) error
	// Alive is called at each proof that messages can arrive: a poll that succeeded, a heartbeat's answer.
	Alive()
	Memory
	// Commands are those to offer in the platform's menu.
	Commands() []Command
}

// Doorman is a [Host] that can judge a sender beforehand, so that nothing of a stranger's need be fetched or joined.
type Doorman interface {
	Admits(m Message) bool
	// Welcomes is true too for a stranger who would get a pairing code.
	Welcomes(m Message) bool
}

// Command is a slash command. Its name has no slash.
type Command struct{ Name, Help string }

// Address is a chat, and a thread or topic in it.
type Address struct {
	Chat   string `json:"chat"`
	Thread string `json:"thread,omitempty"`
}

// Message is what someone sent, or a button that they pressed. Our own are never delivered.
type Message struct {
	// ID is unique in its chat, and the same when the platform sends it again.
	ID string `json:"id"`
	Address
	ChatName string    `json:"chat_name,omitempty"`
	Direct   bool      `json:"direct,omitempty"`
	Sent     time.Time `json:"sent"`

	User string `json:"user"`
	// Alias is another id of the same person, by which the settings may name them.
	Alias    string   `json:"alias,omitempty"`
	UserName string   `json:"user_name,omitempty"`
	Roles    []string `json:"roles,omitempty"`
	Bot      bool     `json:"bot,omitempty"`
	// Self says that the holder of the account that we are logged in to wrote it. They are an owner.
	Self bool `json:"self,omitempty"`

	// Text is as typed, less any mention of us. A command reads "/name arguments".
	Text string `json:"text,omitempty"`
	// Mentioned says that it names us, answers us, or is one of our commands.
	Mentioned bool `json:"mentioned,omitempty"`
	// Quote is the text that it answers.
	Quote string       `json:"quote,omitempty"`
	Files []Attachment `json:"files,omitempty"`
	// Partial says that more may follow at once: it is of an album, or of a paste that the client split.
	Partial bool `json:"partial,omitempty"`
	// Pressed is a [Button]'s Data.
	Pressed string `json:"pressed,omitempty"`
}

// Attachment is a file that can be fetched.
type Attachment struct {
	Ref   string `json:"ref"`
	Name  string `json:"name"`
	MIME  string `json:"mime,omitempty"`
	Size  int64  `json:"size,omitempty"`
	Voice bool   `json:"voice,omitempty"`
}

// Outgoing is a message that fits the platform. It must ping nobody but by the platform's own reply rules.
type Outgoing struct {
	Address
	// Text is in the platform's dialect, or with Plain to be shown as it is.
	Text    string
	Plain   bool
	Buttons []Button
	// Files are only for a platform of [Traits.Letters]. Text may then be empty.
	Files []File
	// Quiet asks for no notification.
	Quiet bool
	// Key is the same on each attempt, for platforms that can drop a repeat. It has up to 25 letters and digits, or none.
	Key string
}

// Button has up to 60 bytes of Data. A message has up to five.
type Button struct {
	Label string `json:"label"`
	Data  string `json:"data"`
}

// File is one to send. Kind is "image", "video", "audio", "voice" or "document".
type File struct {
	Name, Kind string
	Size       int64
	Body       io.Reader
}

// The optional abilities.
type (
	// Editor replaces a message's text and buttons. An edit that changes nothing succeeds.
	Editor interface {
		Edit(ctx context.Context, id string, out Outgoing) error
	}
	// Typist shows that an answer is coming, for about five seconds.
	Typist interface {
		Typing(ctx context.Context, to Address) error
	}
	// Uploader sends files.
	Uploader interface {
		Upload(ctx context.Context, to Address, f File) error
	}
	// Downloader fetches attachments, long after they came if need be. A credential goes only to the platform's own hosts.
	Downloader interface {
		Download(ctx context.Context, a Attachment) (io.ReadCloser, error)
	}
	// Threader returns the thread in which to answer a group's message that is in none. Asked twice, it gives the same.
	Threader interface {
		Thread(ctx context.Context, m Message) (Address, error)
	}
	// Holder says why a chat takes nothing for now. It is asked before each letter, and every second while one waits, however long.
	Holder interface {
		Hold(ctx context.Context, chat string) (why string)
	}
	// Reporter says at once what is wrong that no call has returned, for gateway status.
	Reporter interface {
		Troubles() []string
	}
	// Pairer logs in with a person's help, such as by a QR code that it shows. It may return advice on how to begin, in place of setup's own.
	Pairer interface {
		Pair(ctx context.Context, show func(text string)) (advice string, err error)
	}
)

// An error that wraps one of these is not worth the same attempt again. Any other is.
var (
	ErrMarkup  = errors.New("the markup was refused")
	ErrRefused = errors.New("the platform refused")
)

// Throttled is an error that says when to try again.
type Throttled struct {
	After time.Duration
	// Everywhere says that it is about the bot, and not one chat.
	Everywhere bool
}

func (t *Throttled) Error() string {
	return fmt.Sprintf("the platform asks for a pause of %v", t.After)
}
