package feishu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/feishu/feishutest"
	"github.com/talaria/talaria/internal/testkit"
)

// rig is an adapter between the stand-in and a host, which it is itself.
type rig struct {
	*adapter
	*feishutest.Server
	channel.Fleeting
	t           *testing.T
	got         chan channel.Message
	alive, full atomic.Bool
}

// config has the app's credentials, unless a NAME=value replaces them.
func config(transport http.RoundTripper, settings ...string) channel.Config {
	values := map[string]string{"FEISHU_APP_ID": feishutest.AppID, "FEISHU_APP_SECRET": feishutest.Secret}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		values[name] = value
	}
	get := func(name string) string { return values[name] }
	return channel.Config{Getenv: get, Extra: get, HTTP: &http.Client{Transport: transport}}
}

func newRig(t *testing.T, settings ...string) *rig {
	t.Parallel()
	r := &rig{Server: feishutest.Start(), t: t, got: make(chan channel.Message, 100)}
	a, err := open(config(&http.Transport{}, append(settings, "base_url="+r.URL())...))
	testkit.OK(t, err)
	r.adapter = a.(*adapter)
	r.quoteWait = time.Hour
	t.Cleanup(r.Close)
	t.Cleanup(func() { testkit.Equal(t, r.Refusals(), nil) })
	return r
}

func (r *rig) Alive()                    { r.alive.Store(true) }
func (*rig) Commands() []channel.Command { return nil }

func (r *rig) Deliver(_ context.Context, m channel.Message) error {
	if r.full.Load() {
		return errors.New("the disk is full")
	}
	r.got <- m
	return nil
}

func (r *rig) connect() <-chan error {
	ended := make(chan error, 1)
	r.alive.Store(false)
	go func() { ended <- r.Receive(r.t.Context(), r) }()
	testkit.Eventually(r.t, "a sign of life", r.alive.Load)
	return ended
}

func (r *rig) next() channel.Message {
	testkit.Eventually(r.t, "a message", func() bool { return len(r.got) > 0 })
	return <-r.got
}

func (r *rig) dm(text string) {
	r.Say(channeltest.Said{Address: r.Direct(1), User: 1, Text: text})
}

func TestWhatWasNotStoredIsNotAcknowledgedAndComesFromTheHistory(t *testing.T) {
	r := newRig(t)
	ended := r.connect()
	r.dm("first")
	testkit.Equal(t, r.next().Text, "first")
	testkit.Eventually(t, "an acknowledgement", func() bool { return r.Unacked() == 0 })
	r.full.Store(true)
	r.dm("0")
	testkit.Fails(t, <-ended, "disk is full")
	testkit.Eventually(t, "the socket's end", func() bool { return !r.Connected() })
	testkit.Equal(t, r.Unacked(), 1)
	_, err := r.Send(t.Context(), channel.Outgoing{Address: r.Direct(1), Text: "our own"})
	testkit.OK(t, err)
	for i := range 59 {
		r.dm(fmt.Sprint(i + 1))
	}
	r.full.Store(false)
	r.connect()
	for i := range 60 {
		m := r.next()
		testkit.Equal(t, []any{m.Text, m.User, m.Direct}, []any{fmt.Sprint(i), r.User(1), true})
	}
}

type stub func(*http.Request) string

func (s stub) RoundTrip(r *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(s(r)))}, nil
}

func TestCatchingUpIsBoundedInChatsAndDaysAndEndsAtAPageThatRepeats(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pages := map[string]int{}
		a, err := open(config(stub(func(r *http.Request) string {
			if query := r.URL.Query(); query.Has("container_id") {
				testkit.Equal(t, query.Get("start_time"), fmt.Sprint(time.Now().Add(-72*time.Hour).Unix()))
				pages[query.Get("container_id")]++
			}
			return fmt.Sprintf(`{"tenant_access_token": "a", "expire": 60, "data": {"has_more": %t, "page_token": "p%d"}}`, len(pages) == 1, min(pages["50"], 30))
		})))
		testkit.OK(t, err)
		in := &inbox{adapter: a.(*adapter)}
		for n := range 51 {
			in.chats = in.chats.after(channel.Message{Address: channel.Address{Chat: fmt.Sprint(n)}, Sent: time.Now().AddDate(0, 0, -4)})
		}
		testkit.OK(t, in.catchUp(t.Context()))
		testkit.Equal(t, []int{len(pages), pages["0"], pages["50"]}, []int{50, 0, 31})
	})
}

func TestASilentSocketHasFailed(t *testing.T) {
	r := newRig(t)
	r.Mute()
	r.silence = 30 * time.Millisecond
	testkit.Equal(t, errors.Is(r.Receive(t.Context(), r), errSilent), true)
	testkit.Equal(t, r.alive.Load(), false)
}

func TestThreadsButtonsAndAnswers(t *testing.T) {
	r := newRig(t)
	r.connect()
	r.Say(channeltest.Said{Address: r.Group(1), User: 2, File: &channeltest.File{Name: "plan.pdf", Data: []byte("plan")}})
	file := r.next()
	r.Answer(file.ID, channeltest.Said{Address: r.Group(1), User: 1, Text: "read this", Mention: true})
	m := r.next()
	testkit.Equal(t, []any{m.Text, m.Mentioned, m.Thread, m.Files}, []any{"read this", true, "", file.Files})

	thread := channel.Address{Chat: file.Chat, Thread: file.ID}
	r.Say(channeltest.Said{Address: thread, User: 1, Text: "aside"})
	testkit.Equal(t, r.next().Address, thread)
	id, err := r.Send(t.Context(), channel.Outgoing{Address: thread, Text: "draft"})
	testkit.OK(t, err)
	testkit.OK(t, r.Edit(t.Context(), id, channel.Outgoing{Address: thread, Text: "Sure?", Buttons: []channel.Button{{Label: "Yes", Data: "y"}}}))
	shown := r.Shown(file.Chat)[0]
	testkit.Equal(t, []any{shown.Address, shown.Text, shown.Edits}, []any{thread, "Sure?", 1})
	r.Press(2, shown, "Yes")
	m = r.next()
	testkit.Equal(t, []any{m.Pressed, m.User, m.Address, m.Direct}, []any{"y", r.User(2), thread, false})

	r.Answer(id, channeltest.Said{Address: r.Group(1), User: 1, Text: "and?"})
	m = r.next()
	testkit.Equal(t, []any{m.Mentioned, m.Quote, len(m.Files)}, []any{true, "Sure?", 0})
}

func TestGroupsCanBeDisabled(t *testing.T) {
	r := newRig(t, "FEISHU_GROUP_POLICY=disabled")
	r.connect()
	r.Say(channeltest.Said{Address: r.Group(1), User: 1, Text: "in a group", Mention: true})
	r.dm("in private")
	testkit.Equal(t, r.next().Text, "in private")
}

func TestSending(t *testing.T) {
	r := newRig(t)
	person := channel.Address{Chat: r.User(1)}
	largest := channel.Outgoing{Address: person, Key: "k1", Text: strings.Repeat("&", r.Traits().Limit)}
	largest.Buttons = slices.Repeat([]channel.Button{{Label: strings.Repeat("&", 40), Data: strings.Repeat("d", 60)}}, 5)
	for range 2 {
		_, err := r.Send(t.Context(), largest)
		testkit.OK(t, err)
		r.Expire()
	}
	for _, text := range []string{"<at id=all></at>", "`x` < AT user_id='all'>", "![x](https://example.org/x.png)"} {
		_, err := r.Send(t.Context(), channel.Outgoing{Address: person, Text: text})
		testkit.Equal(t, errors.Is(err, channel.ErrMarkup), true)
	}
	for _, f := range [][3]string{{"a.gif", "image", "GIF89a"}, {"b.svg", "image", "<svg/>"}, {"c.ogg", "voice", opus}, {"d.ogg", "voice", "OggS vorbis"}} {
		r.Expire()
		testkit.OK(t, r.Upload(t.Context(), person, channel.File{Name: f[0], Kind: f[1], Body: strings.NewReader(f[2])}))
	}
	var files []string
	for _, m := range r.Shown(r.Direct(1).Chat)[1:] {
		files = append(files, fmt.Sprintf("%s %s %v", m.File.Name, m.File.Data, m.File.Voice))
	}
	testkit.Equal(t, files, []string{"image GIF89a false", "b.svg <svg/> false", "c.ogg " + opus + " true", "d.ogg OggS vorbis false"})
	testkit.Equal(t, opusLength([]byte(opus)), 1000)

	_, err := r.Send(t.Context(), channel.Outgoing{Address: r.Group(1), Text: "<at id=all></at>", Plain: true})
	testkit.OK(t, err)
	testkit.Equal(t, r.Shown(r.Group(1).Chat)[0].Pings, false)
}

// opus has the parts that tell of one second of Opus.
const opus = "OggS\x00\x02 OpusHead OggS\x00\x04\x80\xbb\x00\x00\x00\x00\x00\x00"

func FuzzOpusLength(f *testing.F) {
	f.Add(opus)
	f.Add(opus[:len(opus)-1])
	f.Fuzz(func(t *testing.T, data string) {
		testkit.Equal(t, opusLength([]byte(data)) == 0 || strings.Contains(data, "OpusHead"), true)
	})
}

func TestAWrongSecretIsExplained(t *testing.T) {
	_, err := newRig(t, "FEISHU_APP_SECRET=mistaken").Whoami(t.Context())
	testkit.Fails(t, err, "check FEISHU_APP_ID")
	testkit.Equal(t, errors.Is(err, channel.ErrRefused), true)
}

// redirector notes the hosts that it is asked for, and uses no network.
type redirector []string

func (hosts *redirector) RoundTrip(req *http.Request) (*http.Response, error) {
	*hosts = append(*hosts, req.URL.Scheme+"://"+req.URL.Host)
	return &http.Response{StatusCode: http.StatusTemporaryRedirect, Status: "307", Header: http.Header{"Location": {"https://elsewhere.test"}}, Body: io.NopCloser(strings.NewReader(""))}, nil
}

func TestSettings(t *testing.T) {
	var hosts redirector
	for _, domain := range []string{"", "Lark"} {
		a, err := open(config(&hosts, "FEISHU_DOMAIN="+domain))
		testkit.OK(t, err)
		_, err = a.Whoami(t.Context())
		testkit.Fails(t, err, "307")
	}
	testkit.Equal(t, hosts, redirector{"https://open.feishu.cn", "https://open.larksuite.com"})
	for setting, want := range map[string]string{
		"FEISHU_APP_SECRET=": "set both", "FEISHU_DOMAIN=example.org": "feishu or lark", "FEISHU_GROUP_POLICY=off": "open or disabled",
		"FEISHU_CONNECTION_MODE=poll": "websocket or webhook", "FEISHU_CONNECTION_MODE=webhook": "anyone could post", "base_url=host": "malformed",
	} {
		_, err := open(config(&hosts, setting))
		testkit.Fails(t, err, want)
	}
}

const richPost = `{"title":"Plan","content":[[{"tag":"at","user_id":"@_user_1"},{"tag":"text","text":"ask "},{"tag":"at","user_id":"@_user_10"},
{"tag":"a","text":"here","href":"https://example.org"}],[{"tag":"code_block","language":"GO","text":"x++\n"},{"tag":"img","image_key":"../k"}]]}`

func TestAPostBecomesMarkdown(t *testing.T) {
	m := message{ID: "om_1", EventKind: "post", Content: richPost}
	testkit.OK(t, json.Unmarshal([]byte(`[{"key":"@_user_1","id":{"open_id":"me"}},{"key":"@_user_10","id":"other","name":"Ops"}]`), &m.Mentions))
	got := m.translate("me")
	testkit.Equal(t, got.Text, "Plan\nask @Ops[here](https://example.org)\n```go\nx++\n```")
	testkit.Equal(t, got.Files, []channel.Attachment{{Ref: "/im/v1/messages/om_1/resources/..%2Fk?type=image", Name: "image.jpg"}})
}

func FuzzMessage(f *testing.F) {
	f.Add("post", richPost)
	f.Add("interactive", `{"body":{"elements":[{"tag":"div","text":{"content":"a"}},1]}}`)
	f.Add("audio", `{"file_key":"a?b/c"}`)
	f.Fuzz(func(t *testing.T, kind, content string) {
		for _, file := range (message{ID: "om_1", EventKind: kind, Content: content}).translate("me").Files {
			testkit.Equal(t, []int{strings.Count(file.Ref, "/"), strings.Count(file.Ref, "?")}, []int{6, 1})
		}
	})
}

func FuzzFrame(f *testing.F) {
	f.Add(pingFrame(300))
	f.Add(slices.Concat(headerField("sum", "2"), headerField("seq", "-1"), bytesField(fieldPayload, []byte("x"))))
	f.Add([]byte{0x42, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01})
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := parseFrame(data)
		if err != nil {
			return
		}
		testkit.Equal(t, len(new(joiner).add(got)) <= len(data), true)
		answer, err := parseFrame(got.ack(1))
		testkit.OK(t, err)
		testkit.Equal(t, []string{answer.headers["message_id"], string(answer.payload)}, []string{got.headers["message_id"], `{"code":200}`})
	})
}
