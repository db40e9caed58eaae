//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/telegram/telegramtest"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// B3
func TestAStreamedReplyEndsWholeAndOnceDespiteFloodControl(t *testing.T) {
	t.Parallel()
	goOn := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodPost {
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{\"content\":\"The first half of it, \"}}]}\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-goOn:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, "data: {\"choices\":[{\"delta\":{\"content\":\"and the rest.\"},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	w := newTown(t, onTelegram(), nil)
	w.ok("config", "set", "model.base_url", server.URL)
	w.up().asks(1, "go", "The first half")
	w.Throttle(0, time.Second)
	close(goOn)
	w.hears(w.Direct(1), "and the rest.")
	testkit.Equal(t, w.texts(w.Direct(1)), []string{"The first half of it, and the rest."})
}

func TestCommandsSkipTheQueueAndTextInterrupts(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging()).up()
	w.asks(1, "run echo $$ > pid; sleep 300", "terminal echo $$")
	pid := w.await("pid")
	w.asks(1, "/queue later", "Queued.")
	w.asks(1, "/status", "in a turn")
	time.Sleep(time.Second) // Telegram dates to the second, and what was sent before the start never interrupts
	w.asks(1, "now this", "echo: later.")
	testkit.Contains(t, strings.Join(w.texts(w.Direct(1)), "|"), "echo: now this.|echo: later.")
	testkit.Equal(t, testkit.Running(t, pid), false)
	w.dm(1, "run echo > again; sleep 300")
	w.await("again")
	w.asks(1, "/stop", "The turn was cancelled")
	w.asks(1, "/background say aside", "From the background")
	w.asks(1, "/new", "new session")
	w.asks(1, "fresh", "echo: fresh.")
	testkit.Equal(t, len(w.lastRequest().Messages), 1)
	w.asks(1, "/quit", "cannot be used here")
}

// B16, B17, B18, B20
func TestEachApprovalIsAnsweredByItselfAndTextIsNoConsent(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), func(r llmtest.Request) llmtest.Reply {
		if last := r.Last(); last.Role == "tool" && len(r.Results()) == 1 && strings.Contains(said(r), "rm -rf a") {
			return shell("rm -rf b")
		}
		return obliging()(r)
	})
	testkit.Write(t, w.work, "a/f", "a", "b/f", "b", "c/f", "c", "d/f", "d")
	left := func() string {
		return testkit.Read(w.work, "a/f") + testkit.Read(w.work, "b/f") + testkit.Read(w.work, "c/f") + testkit.Read(w.work, "d/f")
	}
	w.up().asks(1, "run rm -rf a", "wants to")
	newer := w.asks(2, "run rm -rf c", "wants to")
	w.asks(1, "yes do it", "An approval is waiting")
	w.Press(2, newer, "Allow once")
	w.hears(w.Direct(2), "exit_code: 0")
	testkit.Equal(t, left(), "abd")
	w.asks(2, "/yolo", "no longer asks")
	w.asks(1, "/approve", "with:\n\nrm -rf b")
	w.asks(1, "/deny keep b", "echo: yes do it.")
	w.hears(w.Direct(1), "keep b")
	w.dm(2, "run rm -rf d; echo > done")
	w.await("done")
	testkit.Equal(t, left(), "b")

	w.Press(1, w.asks(1, `call clarify {"question":"Which?","choices":["red","blue"]}`, "Which?"), "blue")
	w.hears(w.Direct(1), "The user answered: blue")
}

// B21
func TestAMemberHasTheirOwnMemoryAndSeesNothingOfOthers(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.configure("gateway: {member_toolsets: [memory, session_search, terminal, cronjob]}")
	testkit.Write(t, w.home, "memories/USER.md", "The owner keeps kestrels", "memories/MEMORY.md", "The safe's code is odd")
	testkit.Write(t, w.work, "junk/file", "x")
	w.up().asks(1, "/title Private plans", "Private plans")
	w.pair(3)
	w.pair(4)
	w.asks(3, `call memory {"action":"add","target":"user","content":"Three likes tea"}`, "Saved")
	w.asks(3, "/new", "new session")
	w.asks(3, "hi", "echo: hi.")
	testkit.Contains(t, w.lastRequest().System, "Three likes tea")
	testkit.Lacks(t, w.lastRequest().System+strings.Join(w.lastRequest().Tools, " "), "kestrels", "safe's", "session_search", "cronjob")
	w.asks(4, `call memory {"action":"search","content":"e"}`, "No entry matches")
	testkit.Lacks(t, w.lastRequest().System+testkit.Read(w.home, "memories/USER.md"), "likes tea")
	w.asks(4, "/resume Private plans", "only an owner")
	w.asks(4, "say MEDIA:junk/file", "only an owner can be sent")

	w.asks(4, "run rm -rf junk", "No owner can be reached")
	w.asks(1, "/sethome", "home channel")
	w.asks(3, "run rm -rf junk", "I have asked")
	w.asks(3, "/approve", "only an owner")
	w.Press(1, w.hears(w.Direct(1), "For the member"), "Allow once")
	w.hears(w.Direct(3), "exit_code: 0")
}

func TestAConversationMovesBetweenTheTerminalAndAChat(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.ok("-z", "begun in the terminal")
	id := w.latest()
	testkit.Contains(t, w.fails(1, "-c", "-z", "/handoff telegram"), "no home channel")
	w.up().asks(1, "/sethome", "home channel")
	w.ok("-c", "-z", "/handoff telegram")
	w.hears(w.Direct(1), "goes on here")
	w.asks(1, "on the phone", "echo: on the phone.")
	testkit.Contains(t, said(w.lastRequest()), "begun in the terminal", "You are on Telegram")
	w.ok("-r", id, "-z", "back at the desk")
	w.asks(1, `call memory {"action":"add","target":"user","content":"Likes tea"}`, "Remembered: Likes tea. To undo: /memory undo 1")
	w.hears(w.Direct(1), "result: Saved")
	w.asks(1, "/new", "new session")
	w.asks(2, "/resume "+id, "You are back")
	w.asks(2, "and again", "echo: and again.")
	testkit.Contains(t, said(w.lastRequest()), "on the phone", "back at the desk")
	testkit.Equal(t, w.count(w.Direct(1), "desk")+w.count(w.Direct(2), "desk"), 0)
}

// B1, B11, E6
func TestRefusedMarkupGoesPlainAndOnlyTheListedAreAnswered(t *testing.T) {
	t.Parallel()
	tg := telegramtest.Start()
	w := newTown(t, tg, obliging())
	w.configure("streaming: {enabled: false}")
	testkit.Write(t, w.home, ".env", tg.Env()+"\nTELEGRAM_ALLOWED_USERS=\nTELEGRAM_ALLOW_BOTS=mentions\nTELEGRAM_REQUIRE_MENTION=false\n")
	w.up().asks(1, "let me in", "I don't know you yet")
	tg.RefuseMarkup()
	w.Say(channeltest.Said{Address: w.Group(1), User: 9, Bot: true, Text: "unasked"})
	w.Say(channeltest.Said{Address: w.Group(1), User: 9, Bot: true, Text: "say **bold** a < b", Mention: true})
	w.hears(w.Group(1), "a < b")
	testkit.Equal(t, []int{len(w.texts(w.Group(1))), len(w.server.Requests())}, []int{1, 1})
	testkit.Lacks(t, said(w.lastRequest()), "unasked")
}

// B7
func TestAnAlbumOrASplitPasteIsOneTurn(t *testing.T) {
	t.Parallel()
	tg := telegramtest.Start()
	w := newTown(t, tg, obliging())
	w.dm(1, "paste\n"+strings.Repeat("word ", 1500)+"last-word")
	tg.Album(channeltest.Said{Address: w.Direct(2), User: 2, Text: "holiday"}, []byte("a"), []byte("b"))
	w.up().hears(w.Direct(1), "echo: paste.")
	w.hears(w.Direct(2), "echo: holiday.")
	requests := w.server.Requests()
	both := said(requests[0]) + said(requests[1])
	testkit.Contains(t, both, "last-word")
	testkit.Equal(t, len(requests)+strings.Count(both, "that came with it is at"), 4)
}

// B4
func TestHealthTellsOfAConflictAndSettingsAreTakenUpWhileRunning(t *testing.T) {
	t.Parallel()
	tg := telegramtest.Start()
	w := newTown(t, tg, obliging())
	testkit.Contains(t, w.fails(1, "gateway", "status"), "no gateway is running")
	status := func(code int, text string) {
		t.Helper()
		testkit.Eventually(t, text, func() bool {
			r := w.run("gateway", "status")
			return r.code == code && strings.Contains(r.stdout+r.stderr, text)
		})
	}
	w.up()
	status(0, "telegram: connected")
	testkit.Contains(t, w.fails(1, "gateway", "run"), "already")
	tg.Conflict(true)
	status(1, "telegram (default)")
	testkit.Contains(t, w.ok("gateway", "status", "--metrics"), "talaria_healthy 0\n", `talaria_channel_up{profile="default",platform="telegram"} 0`)
	tg.Conflict(false)

	good := testkit.Read(w.home, "config.yaml")
	w.configure("gateway: {profiles: [famly]}")
	status(1, "famly")
	w.configure("model: [")
	testkit.OK(t, w.daemon.Process.Signal(syscall.SIGHUP))
	status(1, "config.yaml")
	testkit.Contains(t, w.fails(1, "-z", "hi"), "config.yaml")
	testkit.Write(t, w.home, "config.yaml", strings.Replace(good, "scripted", "newer", 1))
	testkit.Eventually(t, "a reload", func() bool { return strings.Contains(w.daemon.stderr.String(), "Reading the settings again") })
	w.asks(1, "hi", "echo: hi.")
	testkit.Equal(t, w.lastRequest().Model, "newer")
}

func TestShutdownWaitsForTheRunningTurn(t *testing.T) { eachDatabase(t, shutdownWaits) }

func shutdownWaits(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging()).up()
	w.dm(1, "run echo > begun; "+until("go")+"; echo finished-$((1+1))")
	w.await("begun")
	testkit.OK(t, w.daemon.Process.Signal(syscall.SIGTERM))
	testkit.Eventually(t, "the drain", func() bool { return strings.Contains(w.daemon.stderr.String(), "Waiting up to") })
	testkit.Write(t, w.work, "go", "")
	testkit.Equal(t, w.end(0).code, 0)
	testkit.Equal(t, w.count(w.Direct(1), "finished-2"), 1)
}

func TestOneGatewayServesSeveralProfilesByChatAndTopic(t *testing.T) {
	t.Parallel()
	tg := telegramtest.Start()
	w := newTown(t, tg, obliging())
	w.ok("profile", "create", "work")
	before, _, _ := strings.Cut(testkit.Read(w.home, "config.yaml"), "platforms:")
	testkit.Write(t, w.home, "profiles/work/config.yaml", before, "profiles/work/SOUL.md", "You are the office.")
	topic := tg.Topic(w.Group(1))
	w.configure(fmt.Sprintf("gateway:\n  routes:\n  - {platform: telegram, chat_id: %s, thread_id: %s, profile: work}\n  - {platform: telegram, chat_id: %s, profile: work}", topic.Chat, topic.Thread, w.Direct(2).Chat))
	w.up().Say(channeltest.Said{Address: topic, User: 1, Text: "in the topic"})
	testkit.Equal(t, w.hears(topic, "echo: in the topic.").Address, topic)
	testkit.Contains(t, w.lastRequest().System, "the office")
	w.asks(1, "at home", "echo: at home.")
	testkit.Lacks(t, w.lastRequest().System, "the office")
	w.asks(2, `/cron create 1s "say ring"`, "next")
	w.hears(w.Direct(2), "⏰")
	testkit.Lacks(t, w.ok("sessions", "list")+w.ok("cron", "list"), "in the topic", "ring")
}
