//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// overdue is a job whose slot has passed.
func overdue(id, more string) string {
	return fmt.Sprintf(`{"id": %q, "name": %[1]q, "schedule": {"kind": "cron", "expr": "0 0 29 2 *"}, "next_run_at": "2020-02-29T00:00:00+00:00", %s}`, id, more)
}

func (u *user) jobs(all ...string) {
	testkit.Write(u.t, u.home, "cron/jobs.json", `{"jobs": [`+strings.Join(all, ",\n")+"]}")
}

func (u *user) job(name string) cron.View {
	u.t.Helper()
	for _, v := range parsed[[]cron.View](u, "cron", "list") {
		if v.Name == name {
			return v
		}
	}
	u.t.Fatalf("there is no job %s", name)
	return cron.View{}
}

// C6, C11, C12, C13, C14
func TestAReminderFiresOnceInItsChatEvenInMidTurnAndCanBeAskedAbout(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging()).up()
	testkit.Write(t, w.home, "scripts/wait.sh", "cd ../workspace; "+until("fire")+"; echo from-the-script")
	w.asks(1, `call cronjob {"action":"create","schedule":"1s","name":"digest","script":"wait.sh","prompt":"say two: [SILENT] is a word"}`, "outside the sandbox")
	w.asks(1, "/approve", "next ")
	w.dm(1, "run echo > fire; "+until("go")+"; echo released-$((1+1))")
	w.hears(w.Direct(1), "two: [SILENT] is a word")
	run := w.lastRequest()
	testkit.Contains(t, run.Last().Text+run.System, "from-the-script", "scheduled run")
	testkit.Lacks(t, strings.Join(run.Tools, " "), "cronjob", "send_message", "clarify")
	testkit.Write(t, w.work, "go", "")
	w.hears(w.Direct(1), "released-2")
	w.asks(1, "what about two?", "echo: what about two?.")
	testkit.Contains(t, w.lastRequest().Last().Text, "is a word")
	w.ok("cron", "tick")
	testkit.Equal(t, w.job("digest").State+fmt.Sprint(w.count(w.Direct(1), "⏰")), "completed1")
}

// C4, C5, C7, E8
func TestMissedJobsRunOnceLateBesideASlowOneAndABadOneUnderTwoSchedulers(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	deliver := `"deliver": "telegram:` + w.Direct(1).Chat + `", `
	testkit.Write(t, w.home, "scripts/disk.py", "print('disk is full')", "scripts/calm.sh", `echo '{"wakeAgent": false}'`, "scripts/bad.sh", "echo oops >&2; exit 3")
	testkit.Write(t, w.work, "junk/file", "x")
	testkit.Need(t, "python3")
	w.jobs(overdue("slow", deliver+`"prompt": "run echo x >> slow; `+until("go")+`"`), `{"id": "typo", "prompt": oops}`, overdue("wrong", `"prompt": 5`),
		overdue("late", deliver+"\"prompt\": \"say better late\nthan never\","), overdue("quiet", deliver+`"prompt": "say [SILENT]"`),
		overdue("plain", deliver+`"script": "disk.py", "no_agent": true`), overdue("calm", deliver+`"script": "calm.sh", "prompt": "never"`),
		overdue("broken", deliver+`"script": "bad.sh", "no_agent": true`), overdue("risky", deliver+`"prompt": "run rm -rf junk"`))
	chat := w.up().Direct(1)
	testkit.Contains(t, w.hears(chat, "better late").Text, "which was due on")
	for _, text := range []string{"disk is full", "exited with 3: oops", "needs approval"} {
		w.hears(chat, text)
	}
	w.await("slow")
	w.ok("cron", "tick")
	w.ok("cron", "create", "1s", "say next", "--name", "chained", "--context-from", "plain", "--deliver", "telegram:"+chat.Chat)
	w.hears(chat, "chained")
	testkit.Contains(t, w.lastRequest().Last().Text, "disk is full")
	testkit.Contains(t, w.ok("cron", "status"), "2 wrong", "prompt cannot be a number", "it is not JSON")
	testkit.Contains(t, testkit.Read(w.home, "cron/jobs.json"), `"prompt": oops`)

	w.kill()
	w.up().hears(chat, "outcome is unknown")
	testkit.Equal(t, testkit.Read(w.work, "slow")+testkit.Read(w.work, "junk/file"), "x\nx")
	testkit.Equal(t, w.job("quiet").Last.State+w.job("calm").Last.State+fmt.Sprint(w.count(chat, "better late")), "silentsilent1")
	testkit.Equal(t, strings.Count(w.ok("cron", "history"), "\n"), 8)
}

// C8, C10, C16
func TestAJobThatKeepsFailingIsToldOnceAndPaused(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), inOrder(refusal(400, "the account is closed")))
	w.ok("config", "set", "TELEGRAM_HOME_CHANNEL", w.Direct(1).Chat)
	created := w.ok("cron", "create", "every 30m", "check", "--name", "watch")
	testkit.Contains(t, created, "No gateway is running", "next ")
	testkit.Equal(t, strings.Count(created, "then "), 2)
	for range 5 {
		testkit.Contains(t, w.fails(1, "cron", "run", "WATCH"), "the account is closed")
	}
	texts := w.texts(w.Direct(1))
	testkit.Equal(t, len(texts), 2)
	testkit.Contains(t, texts[0]+texts[1], "watch failed", "so it is paused")
	testkit.Equal(t, w.job("watch").State+w.job("watch").Last.State, "pausederror")
	w.ok("cron", "resume", "watch")
	testkit.Equal(t, w.job("watch").Next[0].After(time.Now()), true)
}

// C9
func TestAFailedDeliveryShowsAndIsRetriedWithoutRunningTheJob(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	w.ok("cron", "create", "1d", "say report", "--name", "r", "--deliver", "telegram:"+w.Direct(1).Chat)
	good := testkit.Read(w.home, "config.yaml")
	closed := w.serve(nil)
	closed.Close()
	testkit.Write(t, w.home, "config.yaml", strings.Replace(good, w.URL(), closed.URL, 1))
	testkit.Contains(t, w.fails(1, "cron", "run", "r"), "delivery to telegram")
	testkit.Equal(t, w.job("r").Last.State, "ok")
	testkit.Write(t, w.home, "config.yaml", good)
	w.up().hears(w.Direct(1), "report")
	testkit.Equal(t, len(w.server.Requests()), 1)
}

// C15
func TestARunIsStoppedByTheLoopBreakerAndByItsBudget(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if r.TextOnly {
			return text("I gave up.")
		}
		return call("todo")
	})
	u.ok("cron", "create", "1d", "spin", "--name", "spin")
	testkit.Contains(t, u.fails(1, "cron", "run", "spin"), "same call")
	before := len(u.server.Requests())
	u.ok("config", "set", "model.price", "{input: 100, output: 1}")
	u.ok("cron", "edit", "spin", "--max-cost", "0.01")
	testkit.Contains(t, u.fails(1, "cron", "run", "spin"), "its budget is $0.01")
	testkit.Equal(t, len(u.server.Requests()), before+1)
}

// C1, C2, C10
func TestAJobKeepsItsZoneWhenTheHostMoves(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, obliging())
	u.env = append(u.env, "TZ=Australia/Brisbane")
	testkit.Contains(t, u.ok("-z", `call cronjob {"action":"create","schedule":"0 21 * * *","name":"evening","prompt":"p"}`), "21:00 AEST", "No gateway is running")
	testkit.Contains(t, u.fails(1, "cron", "create", "1h", "p", "--skill", "absent"), "absent", "talaria skills list")
	u.env = append(u.env, "TZ=Africa/Cairo")
	u.ok("cron", "edit", "evening", "--prompt", "changed")
	testkit.Contains(t, u.ok("cron", "list")+testkit.Read(u.home, "cron/jobs.json"), "21:00 AEST", `"timezone": "Australia/Brisbane"`)
	for says, args := range map[string][]string{
		"no script": {"1h", "p", "--script", "../config.yaml"}, "no place": {"1h", "p", "--deliver", "pigeon"}, "needs a prompt": {"1h"}, "Europe/Berlin": {"1h", "p", "--timezone", "Mars"},
	} {
		testkit.Contains(t, u.fails(1, append([]string{"cron", "create"}, args...)...), says)
	}
}
