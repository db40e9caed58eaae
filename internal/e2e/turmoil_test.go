//go:build unix

package e2e

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/testkit"
)

var turmoilTurns = flag.Int("turmoil", 120, "how many turns the cluster's chaos test sends, with a session and a job for each 20 and a kill for each 40")

type apiRun struct {
	ID                    string `json:"run_id"`
	Session               string `json:"session_id"`
	Status, Output, Error string
}

// balancer sends a request to any node, and again to another until it is answered.
type balancer struct {
	t    *testing.T
	urls [3]atomic.Value
}

func (b *balancer) ask(method, path, key, body string) (run apiRun) {
	client := http.Client{Timeout: 3 * time.Second}
	for b.t.Context().Err() == nil {
		req, _ := http.NewRequestWithContext(b.t.Context(), method, b.urls[rand.IntN(3)].Load().(string)+path, strings.NewReader(body))
		req.Header = http.Header{"Authorization": {"Bearer " + apiKey}, "Idempotency-Key": {key}}
		if resp, err := client.Do(req); err == nil {
			answer, err := io.ReadAll(resp.Body)
			if _ = resp.Body.Close(); err == nil && resp.StatusCode != http.StatusServiceUnavailable {
				if resp.StatusCode >= 300 || json.Unmarshal(answer, &run) != nil {
					run.Error = string(answer)
				}
				break
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
	return run
}

// converse takes a session's turns one after the other, and returns its id.
func (b *balancer) converse(name string, done *atomic.Int64) (session string) {
	for i := range 20 {
		word := fmt.Sprint(name, "-", i)
		run := b.ask("POST", "/v1/runs", word, fmt.Sprintf(`{"input": %q, "session_id": %q}`, word, name))
		for ; run.Status == "queued" || run.Status == "running"; time.Sleep(50 * time.Millisecond) {
			run = b.ask("GET", "/v1/runs/"+run.ID, "", "")
		}
		testkit.Equal(b.t, run.Status+" "+run.Output+run.Error, "completed re-"+word)
		session = run.Session
		done.Add(1)
	}
	return session
}

// recording runs one command for each message, and then answers it.
func recording(r llmtest.Request) llmtest.Reply {
	word, ran := "", false
	for _, m := range r.Messages {
		if first, _, _ := strings.Cut(m.Text, "\n"); m.Role == "user" && !strings.Contains(first, " ") && strings.Contains(first, "-") && first[0] != '<' {
			word, ran = first, false
		}
		ran = ran || m.Role == "tool"
	}
	if !ran {
		return shell("echo " + word + " >> effects")
	}
	return text("re-" + word)
}

func TestKillsAFrozenNodeAndADatabaseRestartLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	total, random, server := *turmoilTurns, rand.New(rand.NewPCG(13, 13)), pgtest.New(t)
	u := newUser(t, llmtest.Chat, recording).onPostgres(server.URL())
	u.ok("config", "set", "terminal.cwd", u.work)
	nodes, b := u.nodes(3), &balancer{t: t}
	var jobs []string
	for i := range total / 20 {
		due := time.Now().Add(time.Duration(i+1) * time.Second).Format(time.RFC3339)
		jobs = append(jobs, fmt.Sprintf(`{"id": "j%d", "prompt": "job-%[1]d", "deliver": "local", "schedule": {"kind": "once", "run_at": %q}, "next_run_at": %[2]q}`, i, due))
	}
	for i, s := range nodes {
		b.urls[i].Store(s.url)
		s.jobs(jobs...)
	}

	var done atomic.Int64
	var clients sync.WaitGroup
	sessions := make([]string, total/20)
	for i := range sessions {
		clients.Go(func() { sessions[i] = b.converse(fmt.Sprint("s", i), &done) })
	}
	reach := func(n int) {
		testkit.Eventually(t, fmt.Sprint(n, " turns"), func() bool { return done.Load() >= int64(n) })
	}
	kills := 0
	for n := 10; n < total; n += 10 {
		at := random.IntN(3)
		switch s := nodes[at]; {
		case n == total/40*10:
			reach(n)
			s.signal(syscall.SIGSTOP)
			testkit.Eventually(t, "its lease's end", func() bool { return strings.Contains(u.run("gateway", "status").stdout, "2 nodes") })
			s.signal(syscall.SIGCONT)
		case n == total/40*30:
			reach(n)
			server.Crash()
			testkit.OK(t, server.Start())
		case n%40 == 20:
			reach(n)
			s.kill()
			b.urls[at].Store(s.up().url)
			kills++
		}
	}
	reach(total)
	clients.Wait()

	db, err := settings.OpenStore(t.Context(), u.home)
	testkit.OK(t, err)
	defer db.Close()
	var runs []store.Run
	testkit.Eventually(t, "the jobs", func() bool {
		runs, _ = db.Runs(t.Context(), "", total)
		return len(runs) >= len(jobs) && !slices.ContainsFunc(runs, func(r store.Run) bool { return r.State != "ok" })
	})
	testkit.Equal(t, len(runs), len(jobs))
	for _, run := range runs {
		sessions = append(sessions, run.Session)
	}
	effects := map[string]int{}
	for word := range strings.FieldsSeq(testkit.Read(u.work, "effects")) {
		effects[word]++
	}
	counts := map[string]int{}
	for _, id := range sessions {
		log, err := db.Entries(t.Context(), id, 0)
		testkit.OK(t, err)
		audit(t, log, effects, counts)
	}
	for _, kind := range []string{"user", "started", "result", "end"} {
		testkit.Equal(t, counts[kind], total+len(jobs))
	}
	for _, s := range nodes { // two drivers would have met at the log's unique key
		testkit.Lacks(t, testkit.Read(s.home, "logs/errors.log"), "duplicate key")
	}
	t.Logf("%d turns, %d jobs and %d kills: %d turns were resumed, and %d commands cut off", total, len(jobs), kills, counts["resumed"], counts["cut"])
}

// audit checks that each command ran once, or at most once if the model was told that it was cut off.
func audit(t *testing.T, log []core.Entry, effects, counts map[string]int) {
	word := ""
	for _, e := range log {
		switch counts[e.Body.Kind()]++; body := e.Body.(type) {
		case core.Message:
			if counts[string(body.Role)]++; body.Role == core.RoleUser {
				word = body.Text()
			}
		case core.Result:
			if body.Status != core.StatusOK {
				counts["cut"]++
				testkit.Contains(t, body.Text, "outcome is unknown")
			}
			if effects[word] > 1 || effects[word] == 0 && body.Status == core.StatusOK {
				t.Errorf("%s ran %d times, and its result is %+v", word, effects[word], body)
			}
		}
	}
}
