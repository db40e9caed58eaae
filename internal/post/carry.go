package post

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/markdown"
	"github.com/talaria/talaria/internal/store"
)

const (
	// giveUpAfter is how long a letter that keeps failing holds up its chat.
	giveUpAfter = 24 * time.Hour
	callTimeout = 3 * time.Minute
)

// Line is an adapter, and the pauses that its platform has asked for.
type Line struct {
	channel.Adapter
	Memory                  channel.Memory
	Sent, Failed, Throttled atomic.Int64

	mu     sync.Mutex
	paused map[string]time.Time // by chat; "" is all of them
	closed atomic.Bool
}

// Close frees what the adapter holds, once.
func (l *Line) Close() error {
	if closer, can := l.Adapter.(io.Closer); can && !l.closed.Swap(true) {
		return closer.Close()
	}
	return nil
}

// Pause is how long nothing may be sent to a chat.
func (l *Line) Pause(chat string) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	left := max(time.Until(l.paused[chat]), time.Until(l.paused[""]), 0)
	if left == 0 {
		delete(l.paused, chat)
	}
	return left
}

// Try makes one call for a chat, unless that is paused.
func (l *Line) Try(ctx context.Context, chat string, call func(context.Context) error) error {
	if left := l.Pause(chat); left > 0 {
		return &channel.Throttled{After: left}
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := call(ctx)
	if t, ok := errors.AsType[*channel.Throttled](err); ok {
		l.Throttled.Add(1)
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.paused == nil {
			l.paused = map[string]time.Time{}
		}
		l.paused[cond.If(!t.Everywhere, chat)] = time.Now().Add(max(t.After, 100*time.Millisecond))
	}
	return err
}

// Show sends a part, or with an id edits that message into it. Markup that is refused goes as plain text.
func (l *Line) Show(ctx context.Context, id string, part markdown.Part, out channel.Outgoing) (_ string, err error) {
	attempt := func(ctx context.Context) (err error) {
		if editor, can := l.Adapter.(channel.Editor); can && id != "" {
			if err = editor.Edit(ctx, id, out); !errors.Is(err, channel.ErrRefused) { // which it is, if someone has deleted it
				return err
			}
		}
		id, err = l.Send(ctx, out)
		return err
	}
	out.Text = part.Text
	if err = l.Try(ctx, out.Chat, attempt); errors.Is(err, channel.ErrMarkup) {
		out.Text, out.Plain = part.Plain, true
		err = l.Try(ctx, out.Chat, attempt)
	}
	return id, err
}

// Carry sends a chat's letters in order until none waits, unless another process is doing so.
func (o *Office) Carry(ctx context.Context, to store.Target) error {
	ctx, unlock, err := o.Store.TryLock(ctx, "outbox_"+digest(to.Platform+":"+to.Chat))
	if unlock == nil {
		return err
	}
	defer unlock()
	var held time.Time // time spent held does not count towards giving up
	for failures := 0; ctx.Err() == nil; {
		l, err := o.Store.NextLetter(ctx, to)
		if err != nil || l.ID == 0 {
			return err
		}
		line, err := o.Line(to.Platform)
		if err == nil {
			err = o.awaitOpen(ctx, line, &l, &held)
		}
		if err == nil {
			err = o.deliver(ctx, line, &l)
		}
		var wait time.Duration
		switch throttled, _ := errors.AsType[*channel.Throttled](err); {
		case err == nil:
			l.State, l.Error, failures = store.Sent, "", 0
			line.Sent.Add(1)
		case ctx.Err() != nil:
			return nil
		case throttled != nil:
			l.Error, wait = err.Error(), throttled.After
		case errors.Is(err, channel.ErrRefused), errors.Is(err, channel.ErrMarkup), errors.Is(err, errNotSetUp), failures >= 10 && min(time.Since(l.Time), time.Since(held)) > giveUpAfter:
			if l.State, l.Error, failures = store.Failed, err.Error(), 0; line != nil {
				line.Failed.Add(1)
			}
			o.Log.Warn("a message could not be delivered", "to", l.String(), "error", err)
		default:
			l.Error, wait, failures = err.Error(), keyed.Backoff(failures), failures+1
		}
		if err := o.Store.Track(ctx, l); err != nil {
			return err
		}
		for i := 0; l.State == store.Sent && i < len(Read(l).Files); i++ {
			_ = o.Store.Discard(ctx, o.parcel(l.Key, i)) // or else Tidy will
		}
		keyed.Sleep(ctx, wait)
	}
	return nil
}

// awaitOpen waits while the platform holds a letter's chat, and records why and when it last did.
func (o *Office) awaitOpen(ctx context.Context, line *Line, l *store.Letter, held *time.Time) error {
	holder, can := line.Adapter.(channel.Holder)
	for can && ctx.Err() == nil {
		why := holder.Hold(ctx, l.Chat)
		if why == "" {
			break
		} else if why != l.Error {
			l.Error = why
			if err := o.Store.Track(ctx, *l); err != nil {
				return err
			}
		}
		*held = time.Now()
		keyed.Sleep(ctx, time.Second)
	}
	return ctx.Err()
}

// deliver goes on from the part that the letter has reached.
func (o *Office) deliver(ctx context.Context, line *Line, l *store.Letter) (err error) {
	c, traits := Read(*l), line.Traits()
	if c.Files != nil {
		if err := o.Store.Fetch(ctx, "outbox/"+digest(l.Key)); err != nil {
			return err
		}
	}
	var enclosed []channel.File
	if traits.Letters && c.Quiet && c.Files == nil {
		return nil
	} else if traits.Letters {
		c, enclosed = o.enclose(l.Key, c, traits.MaxUpload)
	}
	if traits.NoButtons {
		c.Buttons = nil
	}
	parts, address := markdown.Chat(c.Text, traits.Dialect, traits.Limit), channel.Address{Chat: l.Chat, Thread: l.Thread}
	if parts == nil && enclosed != nil {
		parts = []markdown.Part{{}}
	}
	for total := len(parts) + len(c.Files); l.Parts < total; {
		out := channel.Outgoing{Address: address, Quiet: c.Quiet, Key: fmt.Sprint(digest(l.Key), l.Parts)}
		if n := l.Parts; n < len(parts) {
			if n == len(parts)-1 {
				out.Buttons, out.Files = c.Buttons, enclosed
			}
			_, err = line.Show(ctx, map[int]string{0: c.Replaces}[n], parts[n], out)
		} else {
			err = line.upload(ctx, out, c.Files[n-len(parts)], o.parcel(l.Key, n-len(parts)))
		}
		if err != nil {
			return err
		}
		if l.Parts++; l.Parts < total {
			if err := o.Store.Track(ctx, *l); err != nil {
				return err
			}
		}
	}
	return nil
}

// enclose takes a letter's files out of it, to go with its text. Those that cannot are named in the text.
func (o *Office) enclose(key string, c Content, room int64) (_ Content, files []channel.File) {
	for i, p := range c.Files {
		if data, err := os.ReadFile(o.parcel(key, i)); err != nil {
			c.Text += fmt.Sprintf("\n\n(%s was not sent: it is gone)", p.Name)
		} else if size := int64(len(data)); size > room {
			c.Text += fmt.Sprintf("\n\n(%s was not sent: the message has room for %d MB)", p.Name, room/1e6)
		} else {
			files, room = append(files, channel.File{Name: p.Name, Kind: p.Kind, Size: size, Body: bytes.NewReader(data)}), room-size
		}
	}
	c.Files = nil
	return c, files
}

// upload says so in the chat if the file cannot go.
func (l *Line) upload(ctx context.Context, out channel.Outgoing, p Parcel, path string) error {
	data, err := os.ReadFile(path)
	switch uploader, can := l.Adapter.(channel.Uploader); {
	case err != nil:
		err = errors.New("it is gone")
	case !can:
		err = errors.New("this platform takes no files from a bot")
	case int64(len(data)) > l.Traits().MaxUpload:
		err = fmt.Errorf("this chat takes files of up to %d MB", l.Traits().MaxUpload/1e6)
	default:
		err = l.Try(ctx, out.Chat, func(ctx context.Context) error {
			return uploader.Upload(ctx, out.Address, channel.File{Name: p.Name, Kind: p.Kind, Size: int64(len(data)), Body: bytes.NewReader(data)})
		})
		if !errors.Is(err, channel.ErrRefused) {
			return err
		}
	}
	_, err = l.Show(ctx, "", markdown.Chat(fmt.Sprintf("(%s was not sent: %v)", p.Name, err), l.Traits().Dialect, l.Traits().Limit)[0], out)
	return err
}

// ErrQueued is wrapped by the error for a letter that has not gone yet, and will.
var ErrQueued = errors.New("it stays in the outbox, and the gateway will keep trying")

// Await waits a while for a letter to go, and carries it unless a gateway does.
func (o *Office) Await(ctx context.Context, key string, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		l, err := o.Store.Letter(ctx, key)
		switch {
		case err != nil || l.State == store.Sent:
			return err
		case l.State == store.Failed:
			return errors.New(l.Error)
		case ctx.Err() != nil:
			return fmt.Errorf("%s; %w", cmp.Or(l.Error, "it has not gone yet"), ErrQueued)
		case !o.Store.Served(ctx):
			if err := o.Carry(ctx, l.Target); err != nil {
				return err
			}
		}
		keyed.Sleep(ctx, 20*time.Millisecond)
	}
}
