//go:build unix

package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/channel/channeltest"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

var chaosMessages = flag.Int("chaos", 120, "how many messages the gateway's chaos test sends, with a chat for each 20 and a kill for each 40")

// unmetered is a platform whose complaints about pace are expected: a gateway that was killed has forgotten its pauses.
type unmetered struct{ channeltest.Platform }

func (p unmetered) Refusals() []string {
	if others := slices.DeleteFunc(p.Platform.Refusals(), func(text string) bool { return strings.Contains(text, "Too Many Requests") }); len(others) > 0 {
		return others
	}
	return nil
}

func TestKillsRateLimitsAndDisconnectsLoseNothing(t *testing.T) { eachDatabase(t, killsAndLimits) }

func killsAndLimits(t *testing.T) {
	t.Parallel()
	total, chats, random := *chaosMessages, *chaosMessages/20, rand.New(rand.NewPCG(8, 8))
	w := newTown(t, unmetered{onTelegram()}, func(r llmtest.Request) llmtest.Reply {
		var name string
		for _, m := range r.Messages {
			if m.Role == "user" {
				name, _, _ = strings.Cut(m.Text, "\n")
			}
		}
		if r.Last().Role == "user" && strings.HasSuffix(name, "0") {
			return shell("echo " + name + " >> effects")
		}
		return text("re-" + name + ".")
	})
	var owners, jobs []string
	for i := range chats {
		owners = append(owners, w.User(i+1))
		due := time.Now().Add(time.Duration(i) * 300 * time.Millisecond).Format(time.RFC3339)
		jobs = append(jobs, fmt.Sprintf(`{"id": "j%d", "prompt": "job%[1]d0", "deliver": "telegram:%s", "schedule": {"kind": "once", "run_at": %q}, "next_run_at": %[3]q}`, i, w.Direct(i+1).Chat, due))
	}
	w.ok("config", "set", "TELEGRAM_ALLOWED_USERS", strings.Join(owners, ","))
	w.configure("display: {busy_input_mode: queue, tool_progress: off}\nstreaming: {enabled: false}\ncron: {wrap_response: false}")
	w.jobs(jobs...)

	sent, kills := make([][]string, chats), 0
	w.up()
	for n := range total {
		chat := random.IntN(chats)
		sent[chat] = append(sent[chat], fmt.Sprint("re-m", n, "."))
		w.dm(chat+1, fmt.Sprint("m", n))
		time.Sleep(time.Duration(random.IntN(30)) * time.Millisecond)
		switch {
		case n%40 == 39:
			w.kill()
			w.daemon, kills = w.start("gateway", "run"), kills+1
		case random.IntN(40) == 0:
			w.Throttle(0, time.Second)
		case random.IntN(60) == 0:
			w.Drop()
		}
	}
	duplicates := 0
	for chat, want := range sent {
		job := fmt.Sprintf("re-job%d0.", chat)
		w.hears(w.Direct(chat+1), job)
		w.hears(w.Direct(chat+1), want[len(want)-1])
		all := w.texts(w.Direct(chat + 1))
		got := slices.Compact(slices.DeleteFunc(slices.Clone(all), func(text string) bool { return text == job }))
		testkit.Equal(t, got, want)
		duplicates += len(all) - len(got) - 1
	}
	effects := strings.Fields(testkit.Read(w.work, "effects"))
	testkit.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(effects)))), len(effects))
	t.Logf("%d messages in %d chats, %d jobs and %d kills: %d duplicate sends, %d of %d side effects made", total, chats, chats, kills, duplicates, len(effects), total/10+chats)
}
