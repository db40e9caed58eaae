//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/pgtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAnotherNodeFinishesTheTurnOfOneThatIsKilledOrFrozen(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			nodes := newCluster(t, inOrder(
				shell("echo first >> effects"), shell(`echo cut >> effects; echo $HOME > where; until [ -e go ]; do sleep 0.1; done`), shell("echo last >> effects"), text("All done."),
			), 3)
			first, path := nodes[0], nodes[0].begin("do the long job")
			driver, others := running(t, nodes, first.work+"/where")
			driver.signal(signal)
			for _, s := range others {
				testkit.Equal(t, s.reaches(path, "completed").at("output"), "All done.")
			}
			testkit.Contains(t, said(first.lastRequest()), "outcome is unknown", "has moved from the machine")
			entries := "GET /api/sessions/" + others[0].do(200, "GET "+path, "").at("session_id") + "/entries"
			before := others[0].do(200, entries, "")
			if testkit.Write(t, first.work, "go", ""); signal == syscall.SIGSTOP {
				driver.signal(syscall.SIGCONT)
				driver.reaches(path, "completed")
				driver.signal(syscall.SIGTERM)
				testkit.Equal(t, driver.daemon.wait().code, 0)
			}
			testkit.Equal(t, others[0].do(200, entries, ""), before)
			testkit.Equal(t, testkit.Read(first.work, "effects"), "first\ncut\nlast\n")
			testkit.OK(t, llmtest.Extends(first.server.Requests()))
		})
	}
}

func TestASessionStaysWithItsFilesAndAnyNodeShowsAndAnswersIt(t *testing.T) {
	nodes := newCluster(t, obliging(), 3)
	where := nodes[0].work + "/where"
	for _, s := range slices.Concat(nodes, nodes) {
		s.reaches(s.beginInOurs("run echo $HOME >> where"), "completed")
	}
	testkit.Equal(t, len(slices.Compact(strings.Fields(testkit.Read(where)))), 1)
	testkit.Lacks(t, said(nodes[0].lastRequest()), "has moved")

	_, others := running(t, nodes, where)
	testkit.Write(t, nodes[0].work, "junk/file", "x")
	path := others[0].beginInOurs("run rm -rf junk")
	others[1].events("GET "+path+"/events", "", "approval.request")
	others[0].do(200, "POST "+path+"/approval", `{"choice": "once"}`)
	others[1].events("GET "+path+"/events", "", "run.completed")
	testkit.Equal(t, testkit.Read(nodes[0].work, "junk/file"), "")

	path = others[0].beginInOurs("run sleep 300")
	others[1].events("GET "+path+"/events", "", "tool.started")
	others[1].do(200, "POST "+path+"/stop", "")
	others[0].reaches(path, "cancelled")

	testkit.Equal(t, nodes[0].begin("hello", "Idempotency-Key", "k"), nodes[1].begin("hello", "Idempotency-Key", "k"))
}

func TestWordsReachAWatcherOnAnotherNodeAsTheyAreWritten(t *testing.T) {
	long := strings.Repeat("é ", 9000) + "END"
	nodes := newCluster(t, inOrder(shell("echo $HOME > where"), text("Ready."), llmtest.Reply{Text: long, Fault: llmtest.Stall}), 2)
	nodes[0].reaches(nodes[0].beginInOurs("settle"), "completed")
	_, others := running(t, nodes, nodes[0].work+"/where")
	seen, _ := others[0].events("POST /v1/chat/completions", `{"stream": true, "messages": [{"role": "user", "content": "go"}]}`, "END", "X-Hermes-Session-Id", "ours")
	testkit.Equal(t, strings.Count(seen, "é"), 9000)
}

func TestABotIsOnOneNodeAndMovesWhenThatDies(t *testing.T) {
	t.Parallel()
	w := newTown(t, onTelegram(), obliging())
	nodes := w.onPostgres("").nodes(2)
	connected := func(s *served) bool { return strings.Contains(s.daemon.stderr.String(), "is connected") }
	w.dm(1, "one")
	w.hears(w.Direct(1), "one.")
	at := slices.IndexFunc(nodes, connected)
	other := nodes[1-at]
	testkit.Equal(t, connected(other), false)
	testkit.Eventually(t, "a standby", func() bool { return strings.Contains(other.run("gateway", "status").stdout, "on another node") })
	cluster := parsed[gateway.Health](other.user, "gateway", "status").Cluster
	testkit.Equal(t, cluster.Nodes[0].Bots+cluster.Nodes[1].Bots, "telegram")

	nodes[at].kill()
	w.dm(1, "two")
	w.hears(w.Direct(1), "two.")
	testkit.Contains(t, said(w.lastRequest()), "one", "two")
	testkit.Contains(t, w.ok("gateway", "status"), "1 node", "serving")
}

func TestALostDatabaseMeansARefusalAndThenRecovery(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	s := newUser(t, llmtest.Chat, obliging()).onPostgres(server.URL()).nodes(1)[0]
	path := s.begin("run echo x >> effects; sleep 300")
	s.await("effects")
	server.Crash()
	testkit.Eventually(t, "unreadiness", func() bool { return s.status("/health/ready") == 503 })
	testkit.Equal(t, s.status("/health"), 200)
	testkit.Equal(t, s.do(503, "POST /v1/runs", `{"input": "hello"}`).at("error.code"), "database_unavailable")
	refusal := s.fails(1, "-z", "hello")
	testkit.Contains(t, refusal, "the database cannot be reached", "try again")
	testkit.Lacks(t, refusal, "not-checked-here")

	testkit.OK(t, server.Start())
	testkit.Eventually(t, "readiness", func() bool { return s.status("/health/ready") == 200 })
	s.reaches(path, "completed")
	s.reaches(s.begin("hello"), "completed")
	testkit.Equal(t, testkit.Read(s.work, "effects"), "x\n")
}

func TestADrainingNodeFinishesItsTurnAndTakesNoOther(t *testing.T) {
	nodes := newCluster(t, obliging(), 2)
	path := nodes[0].begin("run echo $HOME > where; until [ -e go ]; do sleep 0.1; done; echo whole")
	leaving, others := running(t, nodes, nodes[0].work+"/where")
	leaving.signal(syscall.SIGTERM)
	testkit.Eventually(t, "draining", func() bool { return strings.Contains(others[0].run("gateway", "status").stdout, "draining") })
	testkit.Equal(t, leaving.status("/health/ready"), 503)
	leaving.do(503, "POST /v1/runs", `{"input": "hello"}`)
	for i := range 4 {
		file := fmt.Sprint(others[0].work, "/", i)
		others[0].reaches(others[0].begin("run echo $HOME > "+file), "completed")
		ran, _ := running(t, nodes, file)
		testkit.Equal(t, ran == others[0], true)
	}
	testkit.Write(t, nodes[0].work, "go", "")
	testkit.Contains(t, others[0].reaches(path, "completed").at("output"), "whole")
	testkit.Equal(t, leaving.daemon.wait().code, 0)
}
