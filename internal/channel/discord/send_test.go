package discord

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/testkit"
)

var _ interface {
	channel.Editor
	channel.Typist
	channel.Uploader
	channel.Downloader
	channel.Threader
} = (*adapter)(nil)

func TestBadSettingsAreNamed(t *testing.T) {
	for _, pair := range [][]string{
		{"DISCORD_BOT_TOKEN", ""}, {"DISCORD_BOT_TOKEN", "hunter2"}, {"base_url", "discord.com"},
		{"DISCORD_AUTO_THREAD", "maybe"}, {"DISCORD_NO_THREAD_CHANNELS", "1,#general"},
	} {
		_, err := New(config(pair...))
		testkit.Fails(t, err, pair[0])
		testkit.Lacks(t, err.Error(), "hunter2")
	}
}

func TestTheDefaultURLIsDiscords(t *testing.T) {
	name, err := stub(t, func(r *http.Request) (int, string) {
		testkit.Equal(t, r.URL.String(), "https://discord.com/api/v10/users/@me")
		return 200, `{"username":"bot"}`
	}).Whoami(t.Context())
	testkit.OK(t, err)
	testkit.Equal(t, name, "bot")
}

func TestOnlyPermanentFailuresAreRefusals(t *testing.T) {
	for status, refused := range map[int]bool{400: true, 401: true, 403: true, 408: false, 429: false, 502: false} {
		a := stub(t, func(*http.Request) (int, string) { return status, "<html>" })
		_, err := a.Send(t.Context(), channel.Outgoing{Text: "hi"})
		testkit.Equal(t, errors.Is(err, channel.ErrRefused), refused)
		testkit.Lacks(t, err.Error(), a.token)
	}
}

func TestARateLimitSaysHowLong(t *testing.T) {
	r := newRig(t)
	r.Throttle(0, 2500*time.Millisecond)
	_, err := r.adapter().Send(t.Context(), channel.Outgoing{Address: r.Group(1), Text: "hi"})
	testkit.Equal(t, pause(err), 2500*time.Millisecond)
}

// B10
func TestNeitherASendNorAnEditPings(t *testing.T) {
	r := newRig(t)
	a, out := r.adapter(), channel.Outgoing{Address: r.Group(1), Text: "@everyone <@&5>", Buttons: []channel.Button{{Label: "a", Data: "b"}}}
	id, err := a.Send(t.Context(), out)
	testkit.OK(t, err)
	testkit.Equal(t, r.Shown(out.Chat)[0].Pings, false)
	out.Text, out.Buttons = "@here", nil
	testkit.OK(t, a.Edit(t.Context(), id, out))
	testkit.Equal(t, r.Shown(out.Chat), []channeltest.Shown{{ID: id, Address: out.Address, Text: "@here", Edits: 1}})
}

func TestASendRepeatedWithItsKeyShowsOnce(t *testing.T) {
	r := newRig(t)
	for range 2 {
		_, err := r.adapter().Send(t.Context(), channel.Outgoing{Address: r.Direct(1), Text: "hi", Key: "k1"})
		testkit.OK(t, err)
	}
	testkit.Equal(t, len(r.Shown(r.Direct(1).Chat)), 1)
}

func TestPlainTextIsEscapedButForLinksAndIfItFits(t *testing.T) {
	testkit.Equal(t, escape("rm *.go https://a.b/c_d ||x||"), `rm \*.go https://a.b/c_d \|\|x\|\|`)
	testkit.Equal(t, escape(strings.Repeat("*", textLimit)), strings.Repeat("*", textLimit))
}

func TestAThreadIsStartedOnceAndOnlyWhereWanted(t *testing.T) {
	r := newRig(t)
	thread := func(a *adapter, m channel.Message) channel.Address {
		at, err := a.Thread(t.Context(), m)
		testkit.OK(t, err)
		testkit.OK(t, a.Typing(t.Context(), at))
		return at
	}
	m := channel.Message{ID: r.say(r.Group(1), "hi"), Address: r.Group(1), Text: strings.Repeat("😀", 200)}
	testkit.Equal(t, thread(r.adapter("DISCORD_AUTO_THREAD", "false"), m), m.Address)
	testkit.Equal(t, thread(r.adapter("DISCORD_NO_THREAD_CHANNELS", "1, "+m.Chat), m), m.Address)
	for range 2 {
		testkit.Equal(t, thread(r.adapter(), m), channel.Address{Chat: m.Chat, Thread: m.ID})
	}
	r.ForbidThreads(r.Group(2))
	testkit.Equal(t, thread(r.adapter(), channel.Message{ID: r.say(r.Group(2), "hi"), Address: r.Group(2)}), r.Group(2))
}

func TestFilesGoOutAndComeInEvenAfterTheirURLExpires(t *testing.T) {
	r := newRig(t)
	a, _ := r.start()
	testkit.OK(t, a.Upload(t.Context(), r.Direct(1), channel.File{Name: `a "b".txt`, Size: 3, Body: strings.NewReader("out")}))
	testkit.Equal(t, r.Shown(r.Direct(1).Chat)[0].File, &channeltest.File{Name: `a "b".txt`, Data: []byte("out")})

	r.Say(channeltest.Said{Address: r.Direct(1), User: 1, File: &channeltest.File{Name: "v.ogg", Data: []byte("in"), Voice: true}})
	file := r.await(1)[0].Files[0]
	testkit.Equal(t, file.Voice, true)
	for range 2 {
		body, err := a.Download(t.Context(), file)
		testkit.OK(t, err)
		data, err := io.ReadAll(body)
		testkit.OK(t, errors.Join(err, body.Close()))
		testkit.Equal(t, string(data), "in")
		r.ExpireURLs()
	}
}
