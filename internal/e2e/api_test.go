//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func TestTheOfficialOpenAIClientWorks(t *testing.T) {
	modules := os.Getenv("TALARIA_TEST_NODE_MODULES")
	testkit.Require(t, modules != "", "TALARIA_TEST_NODE_MODULES")
	node, script := testkit.Need(t, "node"), obliging()
	s := newServed(t, func(r llmtest.Request) llmtest.Reply {
		if strings.HasPrefix(r.Last().Text, "fail") {
			return refusal(400, "the model is unwell")
		}
		return script(r)
	})
	cmd := exec.CommandContext(t.Context(), node, "testdata/openai.cjs")
	cmd.Env = []string{"NODE_PATH=" + modules, "OPENAI_BASE_URL=" + s.url + "/v1", "OPENAI_API_KEY=" + apiKey}
	out, err := cmd.CombinedOutput()
	if err != nil || string(out) != "all passed\n" {
		t.Fatalf("%v\n%s", err, out)
	}
	var failures, pictures int
	for _, r := range s.server.Requests() {
		failures, pictures = failures+strings.Count(r.Last().Text, "fail once"), pictures+r.Last().Images
	}
	testkit.Equal(t, []int{failures, pictures}, []int{1, 1})
}

func TestEveryDocumentedRouteAnswersAsDocumentedAndNeedsAKey(t *testing.T) {
	s := newServed(t, obliging())
	for _, path := range []string{"/health", "/v1/health", "/health/detailed", "/openapi.json", "/v1/models", "/v1/skills", "/v1/toolsets", "/api/terminal", "/api/terminal/words"} {
		s.do(200, "GET "+path, "")
	}
	testkit.Equal(t, s.do(200, "GET /v1/capabilities", "").at("routes.length"), fmt.Sprint(len(s.operations)))
	testkit.Contains(t, s.do(200, "GET /metrics", "").at("text"), "talaria_healthy", "talaria_api_requests_total")
	s.do(200, "POST /v1/chat/completions", chat("hello"))
	response := "/v1/responses/" + s.do(200, "POST /v1/responses", `{"input": "hello"}`).at("id")
	testkit.Equal(t, s.do(200, "GET "+response, "").at("output.0.content.0.text"), "echo: hello.")
	s.do(200, "DELETE "+response, "")
	s.do(404, "GET "+response, "")

	testkit.Write(t, s.work, "junk/file", "x")
	run := s.begin("run rm -rf junk")
	s.events("GET "+run+"/events", "", "approval.request")
	testkit.Equal(t, s.reaches(run, "waiting_for_approval").at("approval.command"), "rm -rf junk")
	s.do(400, "POST "+run+"/approval", `{"choice": "perhaps"}`)
	s.do(200, "POST "+run+"/approval", `{"choice": "deny"}`)
	s.reaches(run, "completed")
	s.do(409, "POST "+run+"/approval", `{"choice": "once"}`)
	testkit.Equal(t, testkit.Read(s.work, "junk/file"), "x")
	run = s.begin("run sleep 300")
	s.do(200, "POST "+run+"/stop", "")
	s.reaches(run, "cancelled")

	id := s.do(201, "POST /api/sessions", `{"title": "Owls", "system_prompt": "Speak of birds."}`).at("session.id")
	session := "/api/sessions/" + id
	testkit.Equal(t, s.do(200, "POST "+session+"/chat", `{"message": "barn owls"}`).at("message.content"), "echo: barn owls.")
	testkit.Contains(t, s.lastRequest().System, "Speak of birds.")
	s.events("POST "+session+"/chat/stream", `{"input": "run echo hoot"}`, "run.completed")
	testkit.Contains(t, s.do(200, "GET "+session+"/messages", "").at("data.4.content"), "hoot")
	testkit.Equal(t, s.do(200, "GET "+session+"/entries", "").at("data.0.kind"), "setup")
	s.events("GET "+session+"/events", "", "hoot", "Last-Event-ID", "3")
	testkit.Equal(t, s.do(200, "GET /api/sessions/search?q=barn", "").at("data.0.session.id"), id)
	testkit.Equal(t, s.do(200, "GET /api/sessions?limit=1", "").at("data.0.id"), id)
	s.do(200, "PATCH "+session, `{"title": "Birds"}`)
	testkit.Equal(t, s.do(200, "GET "+session, "").at("session.title"), "Birds")
	s.events("POST /api/terminal/enter", `{"text": "/title", "session": "`+id+`"}`, "Birds")
	fork := s.do(201, "POST "+session+"/fork", "").at("session.id")
	s.do(200, "DELETE /api/sessions/"+fork, "")
	s.do(404, "GET /api/sessions/"+fork+"/messages", "")
	s.do(200, "POST /api/terminal/submit", `{"session": "`+id+`"}`)

	s.do(400, "POST /api/jobs", `{"schedule": "whenever", "prompt": "p"}`)
	job := "/api/jobs/" + s.do(200, "POST /api/jobs", `{"schedule": "every 2h", "prompt": "p"}`).at("job.id")
	testkit.Equal(t, s.do(200, "PATCH "+job, `{"prompt": "the news"}`).at("job.prompt"), "the news")
	testkit.Equal(t, s.do(200, "POST "+job+"/pause", "").at("job.state"), "paused")
	testkit.Equal(t, s.do(200, "POST "+job+"/resume", "").at("job.state"), "scheduled")
	s.do(200, "POST "+job+"/run", "")
	testkit.Eventually(t, "the job", func() bool { return strings.Contains(said(s.lastRequest()), "the news") })
	s.do(200, "GET "+job, "")
	s.do(200, "DELETE "+job, "")
	testkit.Equal(t, s.do(200, "GET /api/jobs", "").at("jobs.length"), "0")
	s.usesTheBoard()

	tryNotices(s)
	s.do(200, "GET /health/ready", "")
	tryLogin(s)
	tryKnowledge(s)
	tryExport(s)
	tryChat(s)
	trySettings(s)

	narrow := s.with("narrow", "metrics")
	for pattern, op := range s.operations {
		if _, tried := s.tried.Load(pattern); !tried {
			t.Errorf("%s was not tried", pattern)
		}
		if pattern == "GET /health" || pattern == "GET /health/ready" || pattern == "POST /api/login" {
			continue
		}
		s.do(401, pattern, "", "Authorization", "", "X-Forwarded-For", "127.0.0.1")
		if scopes := op.Security[0]["key"]; len(scopes) > 0 && scopes[0] != "metrics" {
			narrow.do(403, pattern, "")
		}
	}
}

// E1
func TestTheAPIListensOnLoopbackAndElsewhereOnlyWithAKey(t *testing.T) {
	s := newServed(t, obliging(), "API_SERVER_KEY=", "API_SERVER_ENABLED=true")
	testkit.Contains(t, s.url, "http://127.0.0.1:")
	s.key = ""
	testkit.Contains(t, s.do(401, "GET /v1/models", "").at("error.message"), "talaria api keys create")
	s.env = append(s.env, "API_SERVER_HOST=0.0.0.0")
	testkit.Contains(t, s.fails(1, "gateway", "run"), "no key", "API_SERVER_KEY")
	s.env = append(s.env, "API_SERVER_KEY=short")
	testkit.Contains(t, s.fails(1, "gateway", "run"), "could be guessed")
}

// E2, E3
func TestAKeyIsCheckedByItsValueAndItsScopesAreTheServers(t *testing.T) {
	s := newServed(t, obliging())
	s.do(401, "GET /v1/models", "", "Authorization", "Bearer "+apiKey+"x")
	s.do(401, "GET /v1/models", "", "Authorization", "", "X-Forwarded-For", "127.0.0.1")
	s.do(401, "GET /v1/models", "", "Authorization", "Basic "+apiKey)
	owners := s.reaches(s.begin("a private matter"), "completed")
	ui := s.with("ui", "chat")
	ui.do(403, "GET /api/sessions?scope=admin", "", "X-Scope", "admin")
	ui.do(404, "GET /v1/runs/"+owners.at("run_id"), "")
	ui.do(403, "POST /v1/chat/completions", chat("what was it?"), "X-Hermes-Session-Id", owners.at("session_id"))
	testkit.Contains(t, ui.reaches(ui.begin(`call session_search {"query": "private"}`), "completed").at("output"), "session_search")
	testkit.Lacks(t, said(s.lastRequest()), "a private matter")
	testkit.Write(t, s.work, "junk/file", "x")
	ui.reaches(ui.begin("run rm -rf junk"), "completed")
	testkit.Equal(t, testkit.Read(s.work, "junk/file"), "x")
	testkit.Lacks(t, s.ok("api", "keys", "list", "--json"), ui.key)
	testkit.Contains(t, s.fails(1, "api", "keys", "create", "ui"), "revoke it first")
	s.ok("api", "keys", "revoke", "ui")
	ui.do(401, "GET /v1/models", "")
}

// E4
func TestAForeignOriginOrHostIsRefusedUnlessListed(t *testing.T) {
	s := newServed(t, obliging(), "API_SERVER_CORS_ORIGINS=https://ui.example", "API_SERVER_ALLOWED_HOSTS=agent.example")
	for _, foreign := range [][]string{{"Origin", "https://evil.example"}, {"Origin", "null"}, {"Host", "evil.example:8642"}, {"Host", "localhost.evil.example"}} {
		s.do(403, "GET /health", "", foreign...)
		s.do(403, "POST /v1/runs", `{"input": "hi"}`, append(foreign, "Connection", "Upgrade", "Upgrade", "websocket")...)
	}
	s.do(200, "GET /v1/models", "", "Host", "Agent.Example:443", "Origin", "https://ui.example")
	testkit.Equal(t, s.do(204, "OPTIONS /v1/runs", "", "Origin", "https://ui.example", "Authorization", "").at("origin"), "https://ui.example")
	testkit.Equal(t, len(s.server.Requests()), 0)
}

func TestBadRequestsAndTooManyAreRefusedWithTheReason(t *testing.T) {
	s := newServed(t, obliging(), "API_SERVER_RATE_LIMIT=8")
	for body, reason := range map[string]string{
		`{"messages": `: "not valid JSON", `{"messages": 3}`: "messages cannot be a JSON number", chat("a", "b"): "nothing to answer", chat(" "): "nothing to answer",
		`{"messages": [{"role": "user", "content": [{"type": "file"}]}]}`:                                           `type "file"`,
		`{"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": "file:///etc/hostname"}]}]}`: "an image_url is",
	} {
		testkit.Contains(t, s.do(400, "POST /v1/chat/completions", body).at("error.message"), reason)
	}
	answer := make([]byte, 12)
	_, err := s.hold(strings.Replace(s.posting(""), "Length: 0", "Length: 10485761", 1)).Read(answer)
	testkit.OK(t, err)
	testkit.Equal(t, string(answer), "HTTP/1.1 413")
	testkit.Eventually(t, "the limit", func() bool {
		_, _ = s.hold(s.posting("{}")).Read(answer) // the status says it
		return string(answer) == "HTTP/1.1 429"
	})
	s.with("other", "chat").do(200, "GET /v1/models", "")
}

func TestAClientsHistoryContinuesItsSessionOrBeginsAnother(t *testing.T) {
	s := newServed(t, obliging())
	reply := func(texts ...string) string {
		return s.do(200, "POST /v1/chat/completions", chat(texts...)).at("choices.0.message.content")
	}
	first := reply("run echo hoot")
	reply("run echo hoot", first, "and then?")
	testkit.Equal(t, s.lastRequest().Messages[2].Role, "tool")
	reply("run echo hoot", first, "or else?") // the user edited their message
	testkit.Equal(t, len(s.lastRequest().Messages), 3)
	testkit.Contains(t, said(s.lastRequest()), "run echo hoot", first, "or else?")
	testkit.Equal(t, s.do(200, "GET /api/sessions", "").at("data.length"), "2")

	root := s.do(200, "POST /v1/responses", `{"input": "root"}`).at("id")
	s.do(200, "POST /v1/responses", `{"input": "left", "previous_response_id": "`+root+`"}`)
	s.do(200, "POST /v1/responses", `{"input": "right", "previous_response_id": "`+root+`"}`)
	testkit.Contains(t, said(s.lastRequest()), "echo: root.", "right")
	testkit.Lacks(t, said(s.lastRequest()), "left")

	older := s.do(200, "POST /v1/responses", `{"input": "older", "conversation": "c"}`).at("id")
	newer := s.do(200, "POST /v1/responses", `{"input": "newer", "conversation": "c"}`).at("id")
	s.do(200, "POST /v1/responses", `{"input": "aside", "previous_response_id": "`+older+`"}`)
	testkit.Lacks(t, said(s.lastRequest()), "newer")
	s.do(200, "DELETE /v1/responses/"+older, "")
	s.do(200, "DELETE /v1/responses/"+newer, "")
	s.do(200, "POST /v1/responses", `{"input": "more", "conversation": "c"}`)
	testkit.Contains(t, said(s.lastRequest()), "older", "newer")
}

func TestRunsQueueInOneConversationAndOneThatIsStoppedNeverBegins(t *testing.T) {
	eachDatabase(t, runsQueue)
}

func runsQueue(t *testing.T) {
	s := newServed(t, obliging())
	named := []string{"X-Hermes-Session-Id", "ours"}
	var all sync.WaitGroup
	for range 6 {
		all.Go(func() { s.do(200, "POST /v1/chat/completions", chat("at once"), named...) })
	}
	all.Wait()
	testkit.Equal(t, s.do(200, "GET /api/sessions", "").at("data.length"), "1")

	testkit.Write(t, s.work, "junk/file", "x")
	asking := s.begin("run rm -rf junk", named...)
	s.reaches(asking, "waiting_for_approval")
	stopped, last := s.begin("unwanted", named...), s.begin("last", named...)
	testkit.Equal(t, s.do(200, "POST "+stopped+"/stop", "").at("status"), "cancelled")
	testkit.OK(t, s.daemon.Process.Signal(syscall.SIGTERM))
	testkit.Equal(t, s.daemon.wait().code, 0)
	s.up().reaches(asking, "waiting_for_approval")
	s.reaches(stopped, "cancelled")
	s.do(400, "POST "+asking+"/approval", `{"answer": "once"}`)
	s.do(200, "POST "+asking+"/approval", `{"choice": "deny"}`)
	s.reaches(last, "completed")
	testkit.Lacks(t, said(s.lastRequest()), "unwanted")
}

func TestARunItsEventsItsApprovalAndItsIdempotencyKeySurviveAKill(t *testing.T) {
	eachDatabase(t, runSurvivesAKill)
}

func runSurvivesAKill(t *testing.T) {
	s := newServed(t, obliging())
	testkit.Write(t, s.work, "junk/file", "x")
	const work = "run echo x >> effects; sleep 300"
	busy, asking := s.begin(work, "Idempotency-Key", "k"), s.begin("run rm -rf junk")
	_, last := s.events("GET "+busy+"/events", "", "tool.started")
	s.await("effects")
	s.reaches(asking, "waiting_for_approval")
	job := s.do(200, "POST /api/jobs", `{"schedule": "every 2h", "prompt": "p"}`, "Idempotency-Key", "k").at("job.id")
	s.kill()
	s.up()
	testkit.Eventually(t, "it to go on unasked", func() bool { return strings.Contains(said(s.lastRequest()), "outcome is unknown") })
	testkit.Equal(t, s.begin(work, "Idempotency-Key", "k"), busy)
	s.do(422, "POST /v1/runs", `{"input": "something else"}`, "Idempotency-Key", "k")
	testkit.Equal(t, s.do(200, "POST /api/jobs", `{"schedule": "every 2h", "prompt": "p"}`, "Idempotency-Key", "k").at("job.id"), job)
	rest, _ := s.events("GET "+busy+"/events", "", "run.completed", "Last-Event-ID", last)
	testkit.Contains(t, rest, "tool.completed", "message.delta")
	testkit.Lacks(t, rest, "tool.started")
	testkit.Equal(t, testkit.Read(s.work, "effects"), "x\n")
	s.reaches(asking, "waiting_for_approval")
	s.do(200, "POST "+asking+"/approval", `{"choice": "once"}`)
	testkit.Contains(t, s.reaches(asking, "completed").at("output"), "exit_code: 0")
	testkit.Equal(t, testkit.Read(s.work, "junk/file"), "")

	hello := s.begin("hello")
	s.reaches(hello, "completed")
	s.kill()
	rest, _ = s.up().events("GET "+hello+"/events", "", "run.completed", "Last-Event-ID", "2.6")
	testkit.Contains(t, rest, `"delta":"hello."`)
}

func TestAClientThatStallsOrHangsUpHarmsNoOther(t *testing.T) {
	s := newServed(t, obliging())
	s.hold("POST /v1/runs HT")
	s.hold(strings.TrimSuffix(s.posting(chat("half")), "}"))
	s.hold(s.posting(`{"stream": true, ` + chat("say " + strings.Repeat("unread ", 3000))[1:]))
	leaver := s.hold(s.posting(chat("run echo x > begun; sleep 300")))
	s.await("begun")
	testkit.OK(t, leaver.Close())
	testkit.Equal(t, s.do(200, "POST /v1/chat/completions", chat("me")).at("choices.0.message.content"), "echo: me.")
	testkit.Eventually(t, "three turns to end", func() bool {
		return s.do(200, "GET /api/sessions", "").at("data.length") == "3" && strings.Contains(s.do(200, "GET /metrics", "").at("text"), "talaria_api_turns 0")
	})
}

func TestConnectOpensTheChatOnARemoteAgent(t *testing.T) {
	s := newServed(t, obliging())
	testkit.Write(t, s.work, "junk/file", "x")
	away := bareUser(t)
	testkit.Contains(t, away.fails(1, "--connect", s.url), "TALARIA_API_KEY")
	away.env = append(away.env, "TALARIA_API_KEY="+s.with("narrow", "chat").key)
	testkit.Contains(t, away.fails(1, "--connect", s.url), "scope admin")
	testkit.Contains(t, away.fails(2, "--connect", s.url, "--yolo"), "goes only with")
	away.env = append(away.env, "TALARIA_API_KEY="+apiKey)
	p := away.pane(100, "--connect", s.url+"/v1")
	p.sees(idle)
	p.enter("hello")
	p.sees("echo: hello.")
	p.enter("/busy queue")
	p.sees("waits for it to end")
	p.enter("/background far off")
	p.sees("echo: far off.")
	p.enter("run rm -rf junk")
	p.sees("[y]")
	p.press("y")
	p.sees("result: ")
	testkit.Equal(t, testkit.Read(s.work, "junk/file"), "")
	p.enter("/quit")
	p.exits()
	away.pane(100, "--connect", s.url, "-c").sees("echo: hello.")
}

func TestAConversationGoesFromTheTerminalOverTheAPIToAnEditor(t *testing.T) {
	s := newServed(t, obliging())
	s.ok("-z", "from the terminal")
	id := s.latest()
	s.do(200, "POST /v1/chat/completions", chat("over the API"), "X-Hermes-Session-Id", id)
	e := s.openEditor(nil)
	e.session = id
	e.open("load")
	testkit.Contains(t, strings.Join(e.updates, ""), "echo: from the terminal.", "echo: over the API.")
	testkit.Contains(t, e.do("session/prompt", fields{"prompt": []fields{{"type": "text", "text": "in the editor"}}}), "end_turn")
	testkit.Contains(t, said(s.lastRequest()), "echo: from the terminal.", "echo: over the API.", "in the editor")
	testkit.Equal(t, s.do(200, "GET /api/sessions/"+id+"/messages", "").at("data.5.content"), "echo: in the editor.")
}
