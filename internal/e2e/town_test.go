//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/channel/dingtalk/dingtalktest"
	"github.com/talaria/talaria/internal/channel/discord/discordtest"
	"github.com/talaria/talaria/internal/channel/email/emailtest"
	"github.com/talaria/talaria/internal/channel/feishu/feishutest"
	"github.com/talaria/talaria/internal/channel/googlechat/googlechattest"
	"github.com/talaria/talaria/internal/channel/signal/signaltest"
	"github.com/talaria/talaria/internal/channel/slack/slacktest"
	"github.com/talaria/talaria/internal/channel/telegram/telegramtest"
	"github.com/talaria/talaria/internal/channel/whatsappcloud/whatsappcloudtest"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

// town is a user whose bot is on a platform. Persons 1 and 2 are its owners.
type town struct {
	*user
	channeltest.Platform
	stage  stage
	daemon *process
}

func onTelegram() channeltest.Platform { return telegramtest.Start() }

// stage is a platform that the conformance suite runs on.
type stage struct {
	start func(*testing.T) channeltest.Platform
	// limit is the most characters in a message, if that is over 4,096.
	limit int
	// lacks names what the platform has not: groups, threads, bots, buttons, uploads, a backlog of what was said while
	// the bot was away, or overhearing of what does not mention it.
	lacks string
}

func stages() map[string]stage {
	return map[string]stage{
		"telegram":       {start: func(*testing.T) channeltest.Platform { return onTelegram() }, lacks: "threads"},
		"discord":        {start: func(*testing.T) channeltest.Platform { return discordtest.Start() }},
		"slack":          {start: func(*testing.T) channeltest.Platform { return slacktest.Start() }},
		"feishu":         {start: func(*testing.T) channeltest.Platform { return feishutest.Start() }, lacks: "threads bots"},
		"dingtalk":       {start: func(*testing.T) channeltest.Platform { return dingtalktest.Start() }, lacks: "threads bots buttons backlog overhearing"},
		"signal":         {start: func(*testing.T) channeltest.Platform { return signaltest.Start() }, limit: 8000, lacks: "threads bots buttons"},
		"google_chat":    {start: func(*testing.T) channeltest.Platform { return googlechattest.Start() }, lacks: "bots buttons uploads overhearing"},
		"whatsapp_cloud": {start: func(*testing.T) channeltest.Platform { return whatsappcloudtest.Start() }, lacks: "groups threads bots"},
		"email":          {start: func(t *testing.T) channeltest.Platform { return emailtest.Start(t) }, limit: 50_000, lacks: "groups threads bots buttons"},
		"matrix":         {start: onMatrix, lacks: "buttons"},
		"plugin":         {start: onPlugin, lacks: "threads"},
		"whatsapp":       {start: onWhatsApp, lacks: "threads bots buttons"},
	}
}

func (s stage) has(ability string) bool { return !strings.Contains(s.lacks, ability) }

func eachPlatform(t *testing.T, script func() llmtest.Script, test func(*testing.T, *town)) {
	t.Parallel()
	for name, s := range stages() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newTown(t, s.start(t), script())
			w.stage = s
			test(t, w)
		})
	}
}

func newTown(t *testing.T, p channeltest.Platform, script llmtest.Script) *town {
	w := &town{user: newUser(t, llmtest.Chat, script), Platform: p}
	testkit.Write(t, w.home, ".env", fmt.Sprintf("%s\n%s_ALLOWED_USERS=%s, %s\n", p.Env(), strings.ToUpper(p.Name()), p.User(1), p.User(2)))
	w.configure(fmt.Sprintf("platforms:\n  %s:\n    extra: {base_url: %q}", p.Name(), p.URL()))
	if platform, _ := (post.Settings{}).Lookup(p.Name()); platform.Personal {
		testkit.Write(t, w.home, ".env", testkit.Read(w.home, ".env")+strings.ToUpper(p.Name())+"_UNAUTHORIZED_DM_BEHAVIOR=pair\n")
	}
	w.work = w.home + "/workspace"
	testkit.Write(t, w.work, ".keep", "")
	t.Cleanup(func() {
		if w.daemon != nil {
			w.kill()
		}
		p.Close()
		testkit.Equal(t, p.Refusals(), nil)
	})
	if p, needs := p.(interface{ install(*town) }); needs {
		p.install(w)
	}
	return w
}

func (w *town) up() *town {
	w.t.Helper()
	w.daemon = w.start("gateway", "run")
	testkit.Eventually(w.t, "a connection", func() bool { return strings.Contains(w.daemon.stderr.String(), "is connected") })
	return w
}

func (w *town) kill() { w.end(syscall.SIGKILL) }

func (w *town) end(s syscall.Signal) result {
	_ = w.daemon.Process.Signal(s) // it may have ended
	r := w.daemon.wait()
	if w.daemon = nil; w.t.Failed() {
		w.t.Log(r.stderr, testkit.Read(w.home, "logs/errors.log"))
	}
	return r
}

// outbox returns what waits to be sent, for each chat.
func (w *town) outbox() []store.Backlog {
	db, err := settings.OpenStore(w.t.Context(), w.home)
	testkit.OK(w.t, err)
	defer db.Close()
	waiting, err := db.Backlogs(w.t.Context())
	testkit.OK(w.t, err)
	return waiting
}

// settle waits until the gateway knows that its replies arrived. A chat shows one
// sooner than that, and a kill or a drop in between rightly has it sent again.
func (w *town) settle() {
	w.t.Helper()
	testkit.Eventually(w.t, "an empty outbox", func() bool { return len(w.outbox()) == 0 })
}

func (w *town) dm(user int, text string) string {
	return w.Say(channeltest.Said{Address: w.Direct(user), User: user, Text: text})
}

func (w *town) texts(chat channel.Address) (all []string) {
	for _, m := range w.Shown(chat.Chat) {
		all = append(all, m.Text)
	}
	return all
}

// hears waits for a message that has a text, and returns the newest such.
func (w *town) hears(chat channel.Address, text string) (found channeltest.Shown) {
	w.t.Helper()
	defer func() {
		if found.ID == "" {
			w.t.Logf("the chat has: %q", w.texts(chat))
		}
	}()
	testkit.Eventually(w.t, text, func() bool {
		for _, m := range slices.Backward(w.Shown(chat.Chat)) {
			if strings.Contains(strings.ReplaceAll(m.Text, `\`, ""), text) || m.File != nil && m.File.Name == text {
				found = m
				return true
			}
		}
		return false
	})
	return found
}

// asks sends a direct message, and waits for a text.
func (w *town) asks(user int, message, answer string) channeltest.Shown {
	w.t.Helper()
	w.dm(user, message)
	return w.hears(w.Direct(user), answer)
}

func (w *town) count(chat channel.Address, text string) int {
	return strings.Count(strings.Join(w.texts(chat), "\n"), text)
}

// answers presses a question's button, or types its code where there are none.
func (w *town) answers(user int, question channeltest.Shown, label string) {
	if w.stage.has("buttons") {
		w.Press(user, question, label)
		return
	}
	_, code, _ := strings.Cut(question.Text, "/approve ")
	at := question.Address
	if !w.stage.has("groups") {
		at = w.Direct(user)
	}
	w.Say(channeltest.Said{Address: at, User: user, Mention: !w.stage.has("overhearing"), Text: cond.Pick(label == "Deny", "/deny ", "/approve ") + code[:6]})
}

// pair lets a person in as a member.
func (w *town) pair(user int) {
	w.t.Helper()
	_, code, _ := strings.Cut(w.asks(user, "let me in", "pairing approve").Text, "approve "+w.Name()+" ")
	w.ok("pairing", "approve", w.Name(), strings.ToLower(code[:8]))
	w.hears(w.Direct(user), "You are in")
}

// obliging runs "run COMMAND" and "call TOOL JSON", reports what they return, and echoes anything else.
func obliging() llmtest.Script {
	return func(r llmtest.Request) llmtest.Reply {
		last := r.Last()
		first, _, _ := strings.Cut(last.Text, "\n")
		switch verb, rest, _ := strings.Cut(first, " "); {
		case last.Role == "tool":
			return text("result: " + last.Text)
		case verb == "run":
			return shell(rest)
		case verb == "call":
			name, args, _ := strings.Cut(rest, " ")
			return llmtest.Calls(llmtest.Call{Name: name, Args: args})
		case verb == "say":
			return text(rest)
		}
		return text("echo: " + first + ".")
	}
}
