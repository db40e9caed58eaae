package discord

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/testkit"
)

// B9
func TestASilentSocketFailsAndNothingIsLost(t *testing.T) {
	r := newRig(t)
	r.SetHeartbeat(50 * time.Millisecond)
	r.start()
	r.SetHeartbeat(time.Hour)
	r.Silence()
	r.say(r.Group(1), "anyone?")
	testkit.Equal(t, r.await(1)[0].Text, "anyone?")
	testkit.Eventually(t, "the failure", func() (failed bool) {
		r.with(func() { failed = len(r.ended) > 0 && errors.Is(r.ended[0], errSilent) })
		return failed
	})
}

// B11
func TestOtherBotsAreFlaggedAndOurOwnMessagesDropped(t *testing.T) {
	r := newRig(t)
	a, _ := r.start()
	_, err := a.Send(t.Context(), channel.Outgoing{Address: r.Group(1), Text: "ours"})
	testkit.OK(t, err)
	r.Say(channeltest.Said{Address: r.Group(1), User: 2, Bot: true, Mention: true, Text: "beep"})
	m := r.await(1)[0]
	testkit.Equal(t, []any{m.Text, m.Bot, m.Mentioned, m.Direct, m.User}, []any{"beep", true, true, false, r.User(2)})
}

func TestAMessageThatWasNotStoredComesAgainByResuming(t *testing.T) {
	r := newRig(t)
	r.failOn = "two"
	r.start()
	want := []string{"one", "two", "three"}
	for _, text := range want {
		r.say(r.Direct(1), text)
	}
	testkit.Equal(t, texts(r.await(3), r.Direct(1)), want)
	testkit.Equal(t, r.Logins(), 999)
}

func TestAFailedResumeCatchesUp(t *testing.T) {
	r := newRig(t)
	r.start()
	r.say(r.Group(1), "one")
	r.await(1)
	r.Invalidate()
	r.say(r.Group(1), "two")
	testkit.Equal(t, r.await(2)[1].Text, "two")
	testkit.Equal(t, r.Logins(), 998)
}

func TestAfterAKillChannelsThreadsAndDMsCatchUpInOrder(t *testing.T) {
	r := newRig(t)
	r.SetRoles(1, "77")
	r.say(r.Group(1), "before the first start")
	r.say(r.Direct(1), "before the first start")
	_, kill := r.start()
	r.say(r.Direct(1), "hello")
	r.await(1)
	kill()

	thread := channel.Address{Chat: r.Group(1).Chat, Thread: "55"}
	var want []string
	for i := range 2*pageSize + 1 {
		want = append(want, strconv.Itoa(i))
		for _, at := range []channel.Address{r.Group(1), thread, r.Direct(1)} {
			r.say(at, want[i])
		}
	}
	r.say(r.Direct(2), "from a stranger")
	r.failOn = "150"
	r.start()
	r.say(r.Direct(2), "again")

	got := r.await(3*len(want) + 3)[1:]
	for _, at := range []channel.Address{r.Group(1), thread, r.Direct(1)} {
		testkit.Equal(t, texts(got, at), want)
	}
	testkit.Equal(t, texts(got, r.Direct(2)), []string{"from a stranger", "again"})
	testkit.Equal(t, got[slices.IndexFunc(got, func(m channel.Message) bool { return !m.Direct })].Roles, []string{"77"})
	r.with(func() { testkit.Equal(t, r.saves < 10, true) })
}

func TestCatchUpGoesBackThreeDaysWaitsOutLimitsAndSkipsHiddenRooms(t *testing.T) {
	var asked []uint64
	a := stub(t, func(r *http.Request) (int, string) {
		after, _ := strconv.ParseUint(r.FormValue("after"), 10, 64)
		if asked = append(asked, after); len(asked) == 1 {
			return 429, `{"retry_after":0.001}`
		}
		return 403, `{"code":50001}`
	})
	limit := lastAt(time.Now().Add(-72 * time.Hour))
	in, err := newInbox(a, &host{place: `{"first":1,"rest":1,"last":{}}`})
	testkit.OK(t, err)
	in.gaps = []gap{{room: room{ID: "1"}, until: endless}}
	testkit.OK(t, in.catchUp(t.Context()))
	testkit.Equal(t, len(asked) == 2 && snowflake(asked[1]) >= limit, true)
}

func TestThePlaceWaitsForAServerThatIsUnavailable(t *testing.T) {
	in, err := newInbox(nil, &host{place: `{"first":1,"rest":1,"last":{"5":2}}`})
	testkit.OK(t, err)
	rest := in.place.Rest
	in.newest, in.awaited["9"] = lastAt(time.Now()), true
	testkit.OK(t, in.save())
	testkit.Equal(t, in.place.Rest, rest)
	clear(in.awaited)
	testkit.OK(t, in.save())
	testkit.Equal(t, in.place.Rest > rest, true)
}

func TestANewDMsBacklogIsStillOwedAfterARestart(t *testing.T) {
	in, err := newInbox(nil, &host{place: `{"first":1,"rest":1000000000000000000,"last":{"5":1},"dms":["5"]}`})
	testkit.OK(t, err)
	testkit.Equal(t, in.place.in("5"), 1)
}

func TestSlashCommandsAndPressesAreDeliveredAndAcknowledged(t *testing.T) {
	r := newRig(t)
	a, _ := r.start()
	r.Slash(1, r.Group(1), "model", "big one")
	m := r.await(1)[0]
	testkit.Equal(t, []any{m.Text, m.Mentioned, m.User}, []any{"/model big one", true, r.User(1)})
	testkit.Equal(t, r.Server.Commands(), []string{"model", "new"})
	at, err := a.Thread(t.Context(), m)
	testkit.OK(t, err)
	testkit.Equal(t, at, r.Group(1))

	_, err = a.Send(t.Context(), channel.Outgoing{Address: r.Direct(2), Text: "Run?", Buttons: []channel.Button{{Label: "Yes", Data: "y:1"}}})
	testkit.OK(t, err)
	r.Press(2, r.Shown(r.Direct(2).Chat)[0], "Yes")
	m = r.await(2)[1]
	testkit.Equal(t, []any{m.Pressed, m.Direct, m.User}, []any{"y:1", true, r.User(2)})
	testkit.Eventually(t, "acknowledgements", func() bool { return r.Unanswered() == 0 })
}

func TestACommandIsAcknowledgedWhileTheHostIsStuck(t *testing.T) {
	r := newRig(t)
	r.start()
	r.with(func() {
		r.Slash(1, r.Group(1), "new", "")
		testkit.Eventually(t, "the acknowledgement", func() bool { return r.Unanswered() == 0 })
	})
}

func TestTheMissingIntentIsExplained(t *testing.T) {
	r := newRig(t)
	r.ForbidContent()
	err := r.adapter().Receive(t.Context(), &r.host)
	testkit.Fails(t, err, "Message Content Intent", "Privileged Gateway Intents")
	testkit.Equal(t, errors.Is(err, channel.ErrRefused), true)
}

func TestAFramePastTheLimitEndsTheConnection(t *testing.T) {
	a := newRig(t).adapter()
	a.maxFrame = 5
	_, err := a.connect(t.Context(), session{})
	testkit.Fails(t, err, "limited at 6 bytes")
}

func TestTheLastLoginsOfTheDayAreNotSpent(t *testing.T) {
	r := newRig(t)
	r.SetLogins(3)
	testkit.Equal(t, pause(r.adapter().Receive(t.Context(), &r.host)), 4*time.Hour)
	testkit.Equal(t, r.Logins(), 3)
}

// hear handles events as bot 1, whose role in server 2 is 3, and returns what was delivered.
func hear(t *testing.T, name, data string) []channel.Message {
	h := &host{}
	in, err := newInbox(stub(t, func(*http.Request) (int, string) { return 404, `{"code":10003}` }), h)
	testkit.OK(t, err)
	in.self, in.ownRole["2"] = "1", "3"
	_ = in.handle(t.Context(), frame{Type: name, Data: []byte(data)})
	_ = in.catchUp(t.Context())
	return h.got
}

func TestMentionsRepliesAndNoticesAreUnderstood(t *testing.T) {
	for fields, want := range map[string]string{
		`"content":"<@&3> hi"`:          "hi|true|",
		`"content":"so <@!1> ask <@9>"`: "so ask <@9>|true|",
		`"content":"@everyone <@&4>"`:   "@everyone <@&4>|false|",
		`"type":6`:                      "",
		`"message_snapshots":[{"message":{"content":"old"}}]`:                "|false|old",
		`"type":19,"referenced_message":{"content":"q","author":{"id":"1"}}`: "|true|q",
	} {
		got := ""
		for _, m := range hear(t, "MESSAGE_CREATE", `{"id":"8","guild_id":"2","channel_id":"5","author":{"id":"9"},`+fields+`}`) {
			got = fmt.Sprintf("%s|%v|%s", m.Text, m.Mentioned, m.Quote)
		}
		testkit.Equal(t, got, want)
	}
}

func FuzzEvent(f *testing.F) {
	f.Add("MESSAGE_CREATE", `{"id":"8","channel_id":"5","author":{"id":"1"},"content":"<@1>","attachments":[{"id":"1"}]}`)
	f.Add("INTERACTION_CREATE", `{"id":"8","type":2,"channel_id":"5","user":{"id":"9"},"data":{"name":"a","options":[{"value":1}]}}`)
	f.Add("GUILD_CREATE", `{"id":"2","threads":[{"id":"5","type":11,"last_message_id":"18446744073709551615"}]}`)
	f.Add("READY", `{"user":{"id":"1"},"guilds":[null]}`)
	f.Fuzz(func(t *testing.T, name, data string) {
		for _, m := range hear(t, name, data) {
			if m.ID == "" || name == "MESSAGE_CREATE" && m.User == "1" {
				t.Errorf("delivered %+v", m)
			}
		}
	})
}
