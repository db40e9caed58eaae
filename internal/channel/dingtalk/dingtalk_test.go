package dingtalk

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/dingtalk/dingtalktest"
	"github.com/talaria/talaria/internal/testkit"
)

// host passes on what it is given, and fails while it has failures left.
type host struct {
	channel.Host
	got      chan string
	failures int
}

func (*host) Alive() {}

func (h *host) Deliver(_ context.Context, m channel.Message) error {
	if h.failures--; h.failures >= 0 {
		return errors.New("the disk is full")
	}
	h.got <- m.Text
	return nil
}

func opened(t *testing.T, base, secret string, transport *http.Transport) *adapter {
	a, err := open(channel.Config{
		Getenv: func(name string) string {
			return map[string]string{"DINGTALK_CLIENT_ID": dingtalktest.ClientID, "DINGTALK_CLIENT_SECRET": secret}[name]
		},
		Extra: func(string) string { return base }, HTTP: &http.Client{Transport: transport},
	})
	testkit.OK(t, err)
	return a.(*adapter)
}

func start(t *testing.T) (*adapter, *dingtalktest.Server) {
	t.Parallel()
	s := dingtalktest.Start()
	t.Cleanup(func() { s.Close(); testkit.Equal(t, s.Refusals(), nil) })
	return opened(t, s.URL(), dingtalktest.Secret, &http.Transport{}), s
}

func TestTheStreamAnswersPingsMovesWhenAskedAndKeepsWhatWasNotStored(t *testing.T) {
	a, s := start(t)
	h, ended := &host{got: make(chan string, 9), failures: 1}, make(chan error, 1)
	receive := func() {
		go func() { ended <- a.Receive(t.Context(), h) }()
		testkit.Eventually(t, "a connection", s.Connected)
	}
	receive()
	first := s.Say(channeltest.Said{Address: s.Direct(1), User: 1, Text: "first"})
	testkit.Fails(t, <-ended, "disk is full")
	testkit.Eventually(t, "the connection's end", func() bool { return !s.Connected() })
	testkit.Equal(t, s.Answer(first), "")

	receive()
	s.System("ping", map[string]any{"opaque": "123"})
	testkit.Eventually(t, "a pong", func() bool { return s.Answer("ping") == `{"opaque":"123"}` })
	s.System("disconnect", nil)
	testkit.Eventually(t, "another connection", s.Connected)
	second := s.Say(channeltest.Said{Address: s.Direct(1), User: 1, Text: "spoken", File: &channeltest.File{Voice: true}})
	testkit.Eventually(t, "an acknowledgement", func() bool { return s.Answer(second) != "" })
	testkit.Equal(t, []string{<-h.got, <-h.got}, []string{"first", "spoken"})
}

func TestASilentStreamHasFailed(t *testing.T) {
	over := make(chan struct{})
	deaf := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, `{"endpoint":"ws://%s/connect"}`, r.Host)
		} else if conn, err := websocket.Accept(w, r, nil); err == nil {
			<-over
			_ = conn.CloseNow()
		}
	}))
	defer deaf.Close()
	defer close(over)
	a := opened(t, deaf.URL, "secret", &http.Transport{})
	a.pongWait = 10 * time.Millisecond
	testkit.Fails(t, a.Receive(t.Context(), &host{}), "silent")
}

func TestSending(t *testing.T) {
	a, s := start(t)
	send := func(to channel.Address, text string) error {
		s.Expire()
		_, err := a.Send(t.Context(), channel.Outgoing{Address: to, Text: text})
		return err
	}
	testkit.OK(t, send(s.Group(1), "**one**\n[two](https://example.org)"))
	testkit.Equal(t, s.Shown(s.Group(1).Chat)[0].Text, "**one**\n[two](https://example.org)")
	for _, widest := range []string{"\n", "钉", "&", "\x01", "\u2028"} {
		testkit.OK(t, send(s.Direct(1), strings.Repeat(widest, a.Traits().Limit)))
	}
	for _, text := range []string{"[more](dtmd://dingtalkclient/sendMessage?content=/approve)", "[a]\n\n[a]: dtmd:x", "![](https://example.org)", "<a href=x>", "```\nx\n```"} {
		testkit.Equal(t, errors.Is(send(s.Direct(1), text), channel.ErrMarkup), true)
	}
	testkit.Fails(t, send(channel.Address{Chat: "cidney"}, "hello"), "staffId.notExisted", "no UserID")

	for name, want := range map[string]string{"a.png": "", "b.webp": "b.webp.zip", "c.pdf": "c.pdf"} {
		s.Expire()
		kind := "image"
		if name == "c.pdf" {
			kind = "document"
		}
		testkit.OK(t, a.Upload(t.Context(), s.Direct(2), channel.File{Name: name, Kind: kind, Body: strings.NewReader(name)}))
		shown := s.Shown(s.User(2))
		last := shown[len(shown)-1]
		testkit.Equal(t, []string{last.Text, string(last.File.Data)}, []string{want, name})
	}
	_, err := opened(t, s.URL(), "mistaken", &http.Transport{}).Whoami(t.Context())
	testkit.Fails(t, err, "check DINGTALK_CLIENT_ID")
}

func TestCredentialsGoToDingTalkAndStayOutOfErrors(t *testing.T) {
	a := opened(t, "", "secret", &http.Transport{DialContext: func(_ context.Context, _, address string) (net.Conn, error) {
		return nil, errors.New("not dialling " + address)
	}})
	_, err := a.Whoami(t.Context())
	testkit.Fails(t, err, "not dialling api.dingtalk.com:443")
	a.token.Fetch = func(context.Context) (string, time.Duration, error) { return "sesame", time.Hour, nil }
	_, err = a.store(t.Context(), "file", "a.pdf", nil)
	testkit.Equal(t, err.Error(), "not dialling oapi.dingtalk.com:443")
}

const outsider = `{"msgId":"m","conversationType":"1","senderId":"$:x","senderStaffId":"owner","senderCorpId":"theirs","chatbotCorpId":"ours","msgtype":"picture","content":{"downloadCode":"c"}}`

func TestAnotherOrganisationsUserIDIsNotOurs(t *testing.T) {
	testkit.Equal(t, translate(outsider).User, "$:x")
	testkit.Equal(t, translate(strings.Replace(outsider, "theirs", "ours", 1)).User, "owner")
}

const answering = `{"text":{"content":" read this","isReplyMsg":true,"repliedMsg":{"msgType":"richText",
"content":"{\"richText\":[{\"text\":\"plan\"},{\"downloadCode\":\"c\"}]}"}},"msgId":"m","msgtype":"text"}`

func TestAnAnswerBringsWhatItQuotes(t *testing.T) {
	m := translate(answering)
	testkit.Equal(t, []any{m.Text, m.Quote, m.Files}, []any{"read this", "plan", []channel.Attachment{{Ref: "c", Name: "image.jpg"}}})
}

func TestAMessageOverTheQuotaSaysSo(t *testing.T) {
	m := translate(`{"msgId":"m","msgtype":"text","errorCode":20001,"errorMessage":"over quota"}`)
	testkit.Equal(t, m.Text, "[DingTalk withheld this message: over quota]")
}

func FuzzTranslate(f *testing.F) {
	f.Add(outsider)
	f.Add(answering)
	f.Add(`{"msgId":"m","createAt":"1","msgtype":"richText","content":{"richText":[{"text":"a"},{"downloadCode":""},3]}}`)
	f.Fuzz(func(t *testing.T, data string) {
		if m := translate(data); m != nil {
			testkit.Equal(t, m.ID != "" && (!m.Direct || m.Chat == m.User), true)
			for _, file := range m.Files {
				testkit.Equal(t, file.Ref != "", true)
			}
		}
	})
}
