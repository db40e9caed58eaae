package telegram

import (
	"errors"
	"io"
	"net/url"
	"strconv"
	"strings"
	"testing"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/testkit"
)

// B4
func TestAConflictIsAnErrorAndNoSignOfLife(t *testing.T) {
	s, a := start(t)
	h := &host{}
	s.Conflict(true)
	for range 2 {
		err := a.Receive(t.Context(), h)
		testkit.Fails(t, err, "only one bot instance")
		testkit.Equal(t, errors.Is(err, channel.ErrRefused), false)
	}
	testkit.Equal(t, h.alive.Load(), 0)
	s.Conflict(false)
	receive(t, a, h)
	testkit.Eventually(t, "health", func() bool { return h.alive.Load() > 0 })
}

func TestANewPollerReplacesTheOld(t *testing.T) {
	s, a := start(t)
	ended := make(chan error)
	go func() { ended <- a.Receive(t.Context(), &host{}) }()
	testkit.Eventually(t, "a poll", s.Connected)
	receive(t, build(t, a.web.Transport, "base_url", s.URL()), &host{})
	testkit.Fails(t, <-ended, "Conflict")
	testkit.Equal(t, s.Refusals(), nil)
}

// B5
func TestTheBacklogArrivesInOrderPastAStaleWebhook(t *testing.T) {
	s, a := start(t)
	testkit.OK(t, a.call(t.Context(), "setWebhook", url.Values{"url": {"https://old.invalid"}}, nil))
	const n = 3000
	for i := range n {
		s.Say(channeltest.Said{Address: s.Direct(i % 100), User: i % 100, Text: strconv.Itoa(i)})
	}
	for i, m := range receive(t, a, &host{}).take(t, n) {
		testkit.Equal(t, m.Text, strconv.Itoa(i))
	}
	testkit.Eventually(t, "acknowledgement", func() bool { return s.Pending() == 0 })
}

func TestWhatWasNotStoredIsNotAcknowledged(t *testing.T) {
	s, a := start(t)
	s.Say(channeltest.Said{Address: s.Direct(1), Text: "keep me"})
	h := &host{}
	h.failOn.Store("keep me")
	testkit.Equal(t, a.Receive(t.Context(), h), errFull)
	testkit.Equal(t, receive(t, a, &host{}).take(t, 1)[0].Text, "keep me")
}

// B6
func TestOnlyRealTopicsAreThreads(t *testing.T) {
	s, a := start(t)
	group, topic, general := s.Group(1), s.Topic(s.Group(1)), channel.Address{Chat: s.Group(1).Chat, Thread: "1"}
	for _, to := range []channel.Address{general, topic} {
		_, err := a.Send(t.Context(), channel.Outgoing{Address: to, Text: "ours"})
		testkit.OK(t, err)
	}
	shown := s.Shown(group.Chat)
	testkit.Equal(t, []channel.Address{shown[0].Address, shown[1].Address}, []channel.Address{group, topic})

	s.Say(channeltest.Said{Address: topic, Text: "in a topic"})
	s.Reply(channeltest.Said{Address: general, Text: "a reply"}, shown[0].ID)
	got := receive(t, a, &host{}).take(t, 2)
	testkit.Equal(t, []any{got[0].Address, got[0].Mentioned, got[0].Quote}, []any{topic, false, ""})
	testkit.Equal(t, []any{got[1].Address, got[1].Mentioned, got[1].Quote}, []any{group, true, "ours"})
}

// B7
func TestAlbumsAndSplitPastesArePartial(t *testing.T) {
	s, a := start(t)
	s.Album(channeltest.Said{Address: s.Direct(1), Text: "look", Mention: true}, []byte("one"), []byte("two"))
	paste := "a" + strings.Repeat("😀", 2100)
	s.Say(channeltest.Said{Address: s.Direct(1), Text: paste})
	got := receive(t, a, &host{}).take(t, 4)
	testkit.Equal(t, []bool{got[0].Partial, got[1].Partial, got[2].Partial, got[3].Partial}, []bool{true, true, true, false})
	testkit.Equal(t, got[0].Text+got[1].Text+got[2].Text+got[3].Text, "look"+paste)

	body, err := a.Download(t.Context(), got[1].Files[0])
	testkit.OK(t, err)
	defer body.Close()
	data, _ := io.ReadAll(body)
	testkit.Equal(t, string(data), "two")
}

func TestAPressIsDeliveredAndAnswered(t *testing.T) {
	s, a := start(t)
	topic := s.Topic(s.Group(1))
	_, err := a.Send(t.Context(), channel.Outgoing{Address: topic, Text: "Run it?", Buttons: []channel.Button{
		{Label: "Once", Data: "1"}, {Label: "Always", Data: "2"}, {Label: "No", Data: "3"},
	}})
	testkit.OK(t, err)
	s.Press(7, s.Shown(topic.Chat)[0], "No")
	m := receive(t, a, &host{}).take(t, 1)[0]
	testkit.Equal(t, []any{m.Pressed, m.User, m.Address}, []any{"3", s.User(7), topic})
	testkit.Eventually(t, "the answer", func() bool { return s.Unanswered() == 0 })
}

func TestTheMenuHoldsWhatTelegramAccepts(t *testing.T) {
	s, a := start(t)
	receive(t, a, &host{})
	testkit.Eventually(t, "the menu", func() bool { return s.Menu() != nil })
	testkit.Equal(t, s.Menu(), []string{"new", "reload_mcp"})
}
