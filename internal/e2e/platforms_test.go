//go:build unix

package e2e

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// These are the conformance suite: each runs on every platform, through the binary.

func TestStrangersStayOutUntilTheyArePaired(t *testing.T) {
	eachPlatform(t, obliging, func(t *testing.T, w *town) {
		w.up()
		if w.stage.has("groups") {
			w.Say(channeltest.Said{Address: w.Group(1), User: 4, Text: "psst", Mention: true})
			defer func() { testkit.Equal(t, len(w.Shown(w.Group(1).Chat)), 0) }()
		}
		w.pair(3)
		w.asks(3, "hello", "echo: hello.")
		w.asks(3, "/model other", "only an owner")
		testkit.Equal(t, len(w.server.Requests()), 1)
		testkit.Equal(t, w.lastRequest().Tools, []string{"todo", "clarify", "memory", "skills_list", "skill_view", "web_search", "web_extract"})
		testkit.Contains(t, w.lastRequest().System, "MEDIA:", "private chat")
		w.ok("pairing", "revoke", w.Name(), w.User(3))
		w.dm(3, "still there?")
		w.asks(1, "/whoami", "an owner")
		testkit.Equal(t, len(w.server.Requests()), 1)
	})
}

// B1, B2, B10
func TestALongReplyIsSplitIntoValidPartsAndResumesAfterARateLimit(t *testing.T) {
	items := func(n int) string {
		var long strings.Builder
		for i := range n {
			fmt.Fprintf(&long, "**Item%04d** 🎉🎉 a < b && `c` [link](https://example.org/?a&b) @everyone <!channel> @room <users/all> <at id=all></at>\n\n", i)
		}
		return long.String() + "The end"
	}
	script := func(r llmtest.Request) llmtest.Reply {
		var n int
		_, _ = fmt.Sscan(r.Last().Text, &n)
		return text(items(n))
	}
	eachPlatform(t, func() llmtest.Script { return script }, func(t *testing.T, w *town) {
		n := max(w.stage.limit, 4096) / 32
		w.configure("streaming: {enabled: false}")
		w.up().Throttle(1, time.Second)
		w.asks(1, fmt.Sprint(n), "The end")
		all, at := strings.Join(w.texts(w.Direct(1)), "\n"), 0
		for i := range n {
			next := strings.Index(all, fmt.Sprintf("Item%04d", i))
			testkit.Equal(t, next > at-1 && strings.Count(all, fmt.Sprintf("Item%04d", i)) == 1, true)
			at = next
		}
		for _, m := range w.Shown(w.Direct(1).Chat) {
			testkit.Equal(t, m.Pings, false)
		}
		testkit.Equal(t, len(w.texts(w.Direct(1))) >= 3, true)
	})
}

// B5, B8, B22, B23
func TestNothingIsLostOrRepeatedOverKillsDropsAndReplays(t *testing.T) {
	eachPlatform(t, obliging, func(t *testing.T, w *town) {
		w.configure("display: {tool_progress: off}\nstreaming: {enabled: false}") // previews are not in the outbox
		chat := w.up().Direct(1)
		first := w.dm(1, "one")
		w.hears(chat, "echo: one.")
		w.dm(1, "run echo x >> effects; sleep 300")
		w.await("effects")
		w.settle()
		w.kill()
		if w.stage.has("backlog") {
			w.dm(1, "two")
			w.dm(1, "three")
			w.up().hears(chat, "echo: three.")
		} else {
			w.up().hears(chat, "outcome is unknown")
			w.asks(1, "two", "echo: two.")
			w.asks(1, "three", "echo: three.")
		}
		w.settle()
		w.Replay(first)
		w.Drop()
		if !w.stage.has("backlog") {
			testkit.Eventually(t, "a new connection", w.Connected)
		}
		w.asks(1, "four", "echo: four.")
		texts := w.texts(chat)
		if len(texts) != 5 {
			t.Fatalf("%q", texts)
		}
		testkit.Contains(t, texts[1], "outcome is unknown")
		testkit.Equal(t, texts[2:], []string{"echo: two.", "echo: three.", "echo: four."})
		testkit.Equal(t, testkit.Read(w.work, "effects"), "x\n")
	})
}

// E6
func TestAnApprovalSurvivesARestartAndIsOnlyAnOwnersToGive(t *testing.T) {
	eachPlatform(t, obliging, func(t *testing.T, w *town) {
		testkit.Write(t, w.work, "junk/file", "x")
		w.up().pair(3)
		chatOf := w.Direct
		if w.stage.has("groups") {
			chatOf = func(int) channel.Address { return w.Group(1) }
		}
		w.Say(channeltest.Said{Address: chatOf(1), User: 1, Text: "run rm -rf junk", Mention: w.stage.has("groups")})
		question := w.hears(chatOf(1), "rm -rf junk")
		w.asks(1, "/whoami", "an owner") // by now the question is known to have gone
		w.kill()
		w.up().answers(4, question, "Allow once")
		w.answers(3, question, "Allow once")
		w.hears(chatOf(3), "only an owner")
		testkit.Equal(t, testkit.Read(w.work, "junk/file"), "x")
		w.answers(2, question, "Allow once")
		w.hears(chatOf(1), "exit_code: 0")
		w.answers(1, question, "Deny")
		w.hears(chatOf(1), "has been answered")
		testkit.Equal(t, testkit.Read(w.work, "junk/file"), "")
	})
}

func TestFilesGoBothWays(t *testing.T) {
	var picture bytes.Buffer
	testkit.OK(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))
	eachPlatform(t, obliging, func(t *testing.T, w *town) {
		chat := w.up().Direct(1)
		w.Say(channeltest.Said{Address: chat, User: 1, Text: "look", File: &channeltest.File{Name: "a.png", Data: picture.Bytes()}})
		w.hears(chat, "echo: look.")
		testkit.Equal(t, w.lastRequest().Last().Images, 1)
		w.Say(channeltest.Said{Address: chat, User: 1, File: &channeltest.File{Name: "note.ogg", Data: []byte("OggS sound"), Voice: true}})
		w.hears(chat, "a voice note")
		_, path, _ := strings.Cut(w.lastRequest().Last().Text, "is at ")
		path, _, _ = strings.Cut(path, ".</system-note>")
		testkit.Equal(t, testkit.Read(path), "OggS sound")

		testkit.Write(t, w.work, "my report.txt", "figures")
		w.asks(1, `say Here MEDIA:"my report.txt" MEDIA:../.env`, ".env was not sent")
		if !w.stage.has("uploads") {
			w.hears(chat, "my report.txt was not sent: this platform takes no files")
			return
		}
		testkit.Equal(t, string(w.hears(chat, "my report.txt").File.Data), "figures")
	})
}

// B11
func TestInAGroupItWaitsToBeCalledAndIgnoresOtherBots(t *testing.T) {
	eachPlatform(t, obliging, func(t *testing.T, w *town) {
		if !w.stage.has("groups") {
			return
		}
		testkit.Write(t, w.home, ".env", testkit.Read(w.home, ".env")+strings.ToUpper(w.Name())+"_REQUIRE_MENTION=true\n")
		group := w.up().Group(1)
		w.Say(channeltest.Said{Address: group, User: 1, Text: "between us"})
		w.Say(channeltest.Said{Address: group, User: 1, Text: "hello", Mention: true})
		answer := w.hears(group, "echo: hello.")
		if w.stage.has("bots") {
			w.Say(channeltest.Said{Address: answer.Address, User: 9, Bot: true, Text: "beep", Mention: true})
		}
		w.Say(channeltest.Said{Address: answer.Address, User: 1, Text: "more", Mention: answer.Thread == "" || !w.stage.has("overhearing")})
		testkit.Equal(t, w.hears(group, "echo: more.").Address, answer.Address)
		testkit.Equal(t, answer.Thread != "", w.stage.has("threads"))
		testkit.Equal(t, len(w.server.Requests()), 2)
		testkit.Contains(t, said(w.lastRequest()), "hello", "It is from")
	})
}

func TestSendNeedsNoGatewayAndTheChatsSessionLearnsOfIt(t *testing.T) {
	eachPlatform(t, obliging, func(t *testing.T, w *town) {
		chat := w.up().Direct(1)
		w.asks(1, "/sethome", "home channel")
		w.ok("gateway", "stop")
		testkit.Equal(t, w.end(0).code, 0)
		testkit.Equal(t, w.pipe("backup **done**\r\n", "send", "--to", w.Name()).code, 0)
		w.hears(chat, "backup")
		testkit.Contains(t, w.ok("-z", `call send_message {"target":"`+w.Name()+`","message":"from the terminal"}`), "Sent to")
		testkit.Contains(t, w.ok("-z", `call send_message {"target":"`+w.Name()+`:999","message":"leak"}`), "needs approval")
		testkit.Contains(t, w.fails(2, "send", "--to", "pigeon", "hi"), "no place to send to")
		testkit.Contains(t, w.ok("send", "--list"), chat.Chat)
		w.up().asks(1, "what was that?", "echo: what was that?.")
		testkit.Contains(t, w.lastRequest().Last().Text, "backup **done**", "from the terminal")
		testkit.Contains(t, w.ok("gateway", "setup", w.Name(), "--allow", w.User(5)), "knows the bot as")
	})
}
