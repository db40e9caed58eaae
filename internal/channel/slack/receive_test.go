package slack

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/testkit"
)

// B8
func TestEveryEventOfAPostHasOneID(t *testing.T) {
	r := newRig(t)
	r.connect()
	id := r.slack.Say(said{Address: r.slack.Group(1), User: 1, Text: "a < b", Mention: true})
	r.slack.Replay(id)
	r.slack.Say(said{Address: r.slack.Group(1), User: 2, Text: "end", Bot: true})
	got := r.until("end")
	testkit.Equal(t, texts(got), []string{"a < b", "end"})
	testkit.Equal(t, []any{got[0].ID, got[0].Mentioned, got[0].Bot, got[1].Mentioned, got[1].Bot}, []any{id, true, false, false, true})
	testkit.Eventually(t, "acknowledgements", func() bool { return r.slack.Unacked() == 0 })
}

// B9
func TestASilentSocketFailsAndWhatItMissedIsFetched(t *testing.T) {
	r := newRig(t)
	r.silence = 50 * time.Millisecond
	ended := r.connect()
	r.slack.Silence()
	testkit.Fails(t, ended(), "silent")
	r.slack.Say(said{Address: r.slack.Group(1), User: 1, Text: "missed", Mention: true})
	r.silence = time.Hour
	r.connect()
	r.until("missed")
}

func TestAMessageThatWasNotStoredIsNotAcknowledged(t *testing.T) {
	r := newRig(t)
	r.full = errors.New("disk full")
	ended := r.connect()
	r.slack.Say(said{Address: r.slack.Direct(1), User: 1, Text: "keep"})
	testkit.Fails(t, ended(), "disk full")
	testkit.Equal(t, r.slack.Unacked(), 1)
	r.full = nil
	r.connect()
	r.until("keep")
}

func TestAFramePastTheLimitEndsTheConnection(t *testing.T) {
	r := newRig(t)
	r.maxFrame = 5
	_, err := r.dial(t.Context(), r.Alive)
	testkit.Fails(t, err, "limited at 6 bytes")
}

func TestOnlyARoutineDisconnectIsNoError(t *testing.T) {
	r := newRig(t)
	ended := r.connect()
	r.slack.Disconnect("refresh_requested")
	testkit.OK(t, ended())
	r.slack.Drop()
	ended = r.connect()
	r.slack.Disconnect("link_disabled")
	testkit.Fails(t, ended(), "Socket Mode is off")
}

func TestCatchUpIsPagedInOrderAndFromTheFirstStart(t *testing.T) {
	r := newRig(t)
	group := r.slack.Group(1)
	root := r.slack.SayAt(time.Now().Add(-time.Minute), said{Address: group, User: 1, Text: "before the first start"})
	ended := r.connect()
	r.slack.Drop()
	testkit.Fails(t, ended())
	var want []string
	for i := range 450 {
		want = append(want, strconv.Itoa(i))
		r.slack.Say(said{Address: channel.Address{Chat: group.Chat, Thread: []string{"", root}[i%2]}, User: 1, Text: want[i]})
		r.slack.Direct(i % 120)
	}
	r.connect()
	r.slack.Say(said{Address: group, User: 1, Text: "live"})
	got := r.until("live")
	testkit.Equal(t, texts(got), append(want, "live"))
	testkit.Equal(t, []any{got[0].Thread, got[1].Thread, got[1].ChatName, r.saves}, []any{"", root, "group1", 1})
}

func TestCatchUpCoversOldThreadsButOnlyThreeDays(t *testing.T) {
	r := newRig(t)
	ago := func(days time.Duration) time.Time { return time.Now().Add(-days * day) }
	group := r.slack.Group(1)
	thread := channel.Address{Chat: group.Chat, Thread: r.slack.SayAt(ago(90), said{Address: group, Text: "root"})}
	p, err := loadPlace(r, ago(10))
	testkit.OK(t, errors.Join(err, p.follow(thread)))
	r.slack.SayAt(ago(5), said{Address: group, Text: "stale"})
	r.slack.SayAt(ago(4), said{Address: thread, Text: "stale reply"})
	r.slack.SayAt(ago(2), said{Address: thread, Text: "reply"})
	r.slack.SayAt(ago(1), said{Address: group, Text: "end"})
	r.connect()
	testkit.Equal(t, texts(r.until("end")), []string{"reply", "end"})
}

func TestOnlyTheThreadsLastActiveAreCaughtUpWith(t *testing.T) {
	p := &place{host: &rig{}}
	thread := func(n int) channel.Address { return channel.Address{Chat: "C1", Thread: fmt.Sprint(n)} }
	for n := range 101 {
		testkit.OK(t, errors.Join(p.follow(thread(n)), p.follow(thread(0))))
	}
	testkit.Equal(t, []any{len(p.Threads), p.Threads[0], p.Threads[99]}, []any{100, thread(2), thread(0)})
}

func TestThePlaceLagsIsSavedSeldomAndWaitsForCatchUp(t *testing.T) {
	host, start := &rig{}, time.Unix(1.8e9, 0)
	p, err := loadPlace(host, start)
	testkit.OK(t, err)
	s := &session{place: p, behind: map[string]bool{"C1": true}}
	testkit.OK(t, s.handle(t.Context(), envelope{beat: start.Add(day)}))
	clear(s.behind)
	for minutes := range time.Duration(22) {
		testkit.OK(t, s.handle(t.Context(), envelope{beat: start.Add(minutes * time.Minute)}))
	}
	testkit.Equal(t, []any{host.saves, p.Since.Sub(start)}, []any{2, saveEvery})
}

func TestPagingResumesAfterARateLimit(t *testing.T) {
	t.Parallel()
	var cursors []string
	a := stubbed(t, func(req *http.Request) (int, string) {
		cursors = append(cursors, req.FormValue("cursor"))
		i := len(cursors) - 1
		return []int{200, 429, 200}[i], []string{`{"ok":true,"response_metadata":{"next_cursor":"b"}}`, "", `{"ok":true}`}[i]
	})
	testkit.OK(t, a.pages(t.Context(), "conversations.history", url.Values{}, func(page) {}))
	testkit.Equal(t, cursors, []string{"", "b", "b"})
}

func TestThreadsCommandsAndButtons(t *testing.T) {
	r := newRig(t)
	r.connect()
	group, direct := r.slack.Group(1), r.slack.Direct(1)
	thread := channel.Address{Chat: group.Chat, Thread: r.slack.Say(said{Address: group, User: 1, Text: "hi", Mention: true})}
	_, err := r.Send(t.Context(), channel.Outgoing{Address: thread, Text: "May I?", Buttons: []channel.Button{{Label: "Yes", Data: "yes:1"}}})
	testkit.OK(t, err)
	r.slack.Press(1, r.slack.Shown(group.Chat)[0], "Yes")
	r.slack.Say(said{Address: thread, User: 1, Text: "!stop now"})
	r.slack.Slash(1, group.Chat, "/model fast")
	r.until("/model fast")
	r.slack.Say(said{Address: direct, User: 1, Text: "!!! end"})
	want := map[string]channel.Address{"hi": thread, "yes:1": thread, "/stop now": thread, "/model fast": group, "!!! end": direct}
	got := r.until("!!! end")
	testkit.Equal(t, len(got), len(want))
	for _, m := range got {
		to, err := r.Thread(t.Context(), m)
		testkit.OK(t, err)
		testkit.Equal(t, to, want[m.Text+m.Pressed])
		testkit.Equal(t, m.Mentioned, !m.Direct)
	}
}

func TestTextIsAsItWasTyped(t *testing.T) {
	for wire, want := range map[string]string{
		"<@UME> ask <@U2> in <#C1|ops>, <!here>":              "ask @ann in #ops, @here",
		"&amp;lt; &lt;@UME&gt; <":                             "&lt; <@UME> <",
		"<https://a.test/?a=1&amp;b> <http://a.test|a.test>":  "https://a.test/?a=1&b a.test",
		"<mailto:a@b.test|a@b.test> <https://a.test|the doc>": "a@b.test the doc (https://a.test)",
	} {
		got, _ := decode(wire, "UME", func(string) string { return "ann" })
		testkit.Equal(t, got, want)
	}
}

func FuzzEvent(f *testing.F) {
	f.Add("events_api", `{"event":{"type":"message","channel":"C1","user":"U1","ts":"1.000001","text":"<@UME> !stop <a|b>","files":[{"id":"F1"}]}}`)
	f.Add("slash_commands", `{"command":"/new","channel_id":"D1","user_id":"U1"}`)
	f.Add("interactive", `{"type":"block_actions","user":{"id":"U1"},"channel":{"id":"C1"},"actions":[{"value":"v"}]}`)
	f.Fuzz(func(t *testing.T, kind, payload string) {
		p, _ := envelope{Type: kind, Payload: []byte(payload)}.post()
		m, ok := p.message(identity{User: "UME"}, new(rig).Commands, func(id string) string { return id })
		if ok && (m.ID == "" || m.Chat == "" || m.User == "" || p.User == "UME" || m.Thread == m.ID) {
			t.Errorf("delivered %+v", m)
		}
	})
}
