package telegram

import (
	"bytes"
	"errors"
	"image"
	"image/png"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/markdown"
	"github.com/talaria/talaria/internal/testkit"
)

// B1
func TestEveryPartOfALongReplyIsAccepted(t *testing.T) {
	s, a := start(t)
	reply := strings.Repeat("# 😀 <T>\n\n> **a & _b_** [c](https://x.invalid/?a=1&b='2')\n\n```go\nif a < b {}\n```\n\n", 300)
	for _, part := range markdown.Chat(reply, a.Traits().Dialect, a.Traits().Limit) {
		_, err := a.Send(t.Context(), channel.Outgoing{Address: s.Direct(1), Text: part.Text})
		testkit.OK(t, err)
	}
	testkit.Contains(t, s.Shown(s.Direct(1).Chat)[0].Text, "a & b c", "if a < b {}")
}

func TestRefusalsAreToldApart(t *testing.T) {
	s, a := start(t)
	to := s.Direct(1)
	for _, c := range []struct {
		out  channel.Outgoing
		want error
	}{
		{channel.Outgoing{Address: to, Text: "<b>" + strings.Repeat("😀", 2048) + "</b>"}, nil},
		{channel.Outgoing{Address: to, Text: "a < b", Plain: true}, nil},
		{channel.Outgoing{Address: to, Text: "a < b"}, channel.ErrMarkup},
		{channel.Outgoing{Address: to, Text: "<b>open"}, channel.ErrMarkup},
		{channel.Outgoing{Address: to, Text: "<b><i>crossed</b></i>"}, channel.ErrMarkup},
		{channel.Outgoing{Address: to, Text: "<p>unknown</p>"}, channel.ErrMarkup},
		{channel.Outgoing{Address: to, Text: strings.Repeat("😀", 2049)}, channel.ErrRefused},
		{channel.Outgoing{Address: to, Text: " "}, channel.ErrRefused},
		{channel.Outgoing{Address: to, Text: "x", Buttons: []channel.Button{{Label: "x", Data: strings.Repeat("x", 65)}}}, channel.ErrRefused},
		{channel.Outgoing{Address: channel.Address{Chat: "1"}, Text: "x"}, channel.ErrRefused},
		{channel.Outgoing{Address: channel.Address{Chat: to.Chat, Thread: "9"}, Text: "x"}, channel.ErrRefused},
	} {
		if _, err := a.Send(t.Context(), c.out); !errors.Is(err, c.want) {
			t.Errorf("%.30q: got %v, want %v", c.out.Text, err, c.want)
		}
	}
	s.RefuseMarkup()
	_, err := a.Send(t.Context(), channel.Outgoing{Address: to, Text: "sound"})
	testkit.Equal(t, errors.Is(err, channel.ErrMarkup), true)
}

// B2
func TestARateLimitSaysHowLong(t *testing.T) {
	s, a := start(t)
	s.Throttle(0, time.Hour)
	_, err := a.Send(t.Context(), channel.Outgoing{Address: s.Direct(1), Text: "x"})
	throttled, _ := errors.AsType[*channel.Throttled](err)
	testkit.Equal(t, throttled, &channel.Throttled{After: time.Hour})
	testkit.OK(t, a.Typing(t.Context(), s.Direct(2)))
	testkit.Equal(t, s.Refusals(), nil)
	testkit.Fails(t, a.Typing(t.Context(), s.Direct(1)), "Too Many")
	testkit.Equal(t, len(s.Refusals()), 1)
}

func TestAnEditReplacesTextAndButtonsAndMayBeRepeated(t *testing.T) {
	s, a := start(t)
	to := s.Direct(1)
	id, err := a.Send(t.Context(), channel.Outgoing{Address: to, Text: "?", Buttons: []channel.Button{{Label: "Yes", Data: "y"}}})
	testkit.OK(t, err)
	for range 2 {
		testkit.OK(t, a.Edit(t.Context(), id, channel.Outgoing{Address: to, Text: "<i>done</i>"}))
	}
	testkit.Equal(t, s.Shown(to.Chat), []channeltest.Shown{{ID: id, Address: to, Text: "done", Edits: 1}})
}

func TestFilesArriveEvenIfRefusedAsPhotos(t *testing.T) {
	s, a := start(t)
	var tall bytes.Buffer
	testkit.OK(t, png.Encode(&tall, image.NewGray(image.Rect(0, 0, 1, 21))))
	for i, f := range []channel.File{{Name: `a "b".txt`, Kind: "document"}, {Name: "a.ogg", Kind: "voice"}, {Name: "tall.png", Kind: "image"}} {
		f.Body, f.Size = bytes.NewReader(tall.Bytes()), int64(tall.Len())
		testkit.OK(t, a.Upload(t.Context(), s.Direct(1), f))
		testkit.Equal(t, s.Shown(s.Direct(1).Chat)[i].File, &channeltest.File{Name: f.Name, Data: tall.Bytes(), Voice: f.Kind == "voice"})
	}
	testkit.Equal(t, s.Refusals(), []string{"sendPhoto: Bad Request: PHOTO_INVALID_DIMENSIONS"})
}
