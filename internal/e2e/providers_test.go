//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// keysUsed returns the keys of the requests since it was last called.
func (u *user) keysUsed(seen *int) string {
	var keys []string
	for _, r := range u.server.Requests()[*seen:] {
		keys = append(keys, r.Key())
	}
	*seen += len(keys)
	return strings.Join(keys, " ")
}

// A29, A30
func TestKeyPoolRotatesAndItsRestsAreSharedBetweenProcesses(t *testing.T) {
	t.Parallel()
	overload := inOrder(refusal(529, "Overloaded"), text("Hi."))
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		switch r.Key() {
		case "spent":
			return refusal(429, "insufficient_quota")
		case "limited":
			return llmtest.Reply{Status: 429, Header: http.Header{"Retry-After": {"600"}}}
		case "revoked":
			return refusal(401, "no")
		}
		return overload(r)
	})
	for _, key := range []string{"spent", "limited", "revoked"} {
		u.ok("auth", "add", "custom", "--api-key", key, "--label", "k-"+key)
	}
	testkit.Equal(t, u.pipe("good\r\n", "auth", "add", "custom").code, 0)

	seen := 0
	r := u.run("-z", "hi")
	testkit.Equal(t, r.stdout, "Hi.\n")
	testkit.Contains(t, r.stderr, "k-spent is out of quota; trying k-limited")
	testkit.Equal(t, u.keysUsed(&seen), "spent limited revoked good good")
	u.ok("-z", "hi")
	testkit.Equal(t, u.keysUsed(&seen), "good")
	listed := u.ok("auth", "status", "custom")
	testkit.Contains(t, listed, "out of quota; resting for 2", "rate limited; resting for", "refused; resting", "ready")
	testkit.Lacks(t, listed, "good")

	u.ok("auth", "reset", "custom")
	u.ok("auth", "remove", "custom", "1")
	u.ok("-z", "hi")
	testkit.Equal(t, u.keysUsed(&seen), "limited revoked good")
	u.ok("auth", "logout", "custom")
	testkit.Contains(t, u.fails(1, "auth", "status", "custom"), "talaria auth add custom")
	testkit.Lacks(t, testkit.Read(u.home, "auth.json")+testkit.Read(u.home, "state.db"), "good")
}

func TestPoolStrategies(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply {
		if n := len(r.Results()); fmt.Sprint(n) != strings.Fields(r.Messages[0].Text)[0] {
			return call("read_file", "path", fmt.Sprint(n))
		}
		return text("Hi.")
	})
	u.ok("auth", "add", "custom", "--api-key", "a")
	u.ok("auth", "add", "custom", "--api-key", "b")
	seen := 0
	with := func(strategy, steps string) string {
		u.ok("config", "set", "credential_pool_strategies.custom", strategy)
		u.ok("-z", steps)
		return u.keysUsed(&seen)
	}
	testkit.Equal(t, with("fill_first", "1"), "a a")
	testkit.Equal(t, with("round_robin", "2")+" "+with("round_robin", "0"), "a b a b")
	u.ok("auth", "add", "custom", "--api-key", "c")
	testkit.Equal(t, with("least_used", "3"), "c c a b")
	testkit.Contains(t, with("random", "60"), "a", "b", "c")
}

func TestFallbackTakesOverInMidTurnInAnotherFormatAndASmallerWindow(t *testing.T) {
	t.Parallel()
	big := shell("echo once >> effects; seq 100000")
	big.Reasoning = "Signed by the first model."
	u := newUser(t, llmtest.Anthropic, inOrder(big, refusal(503, "down"), refusal(503, "down"), text("The first is back.")))
	spare := u.serve(func(r llmtest.Request) llmtest.Reply {
		switch {
		case len(r.Body) > 30_000:
			return refusal(400, "maximum context length is 8000 tokens")
		case r.Key() != "spare-key":
			return refusal(401, "no")
		case len(r.Results()) == 1:
			return shell("seq 200000")
		}
		return text("Finished by the spare.")
	})
	u.configure("agent: {api_max_retries: 1}\nfallback_providers:\n  - provider: anthropic # has no key\n" +
		"  - {provider: custom, model: spare, base_url: " + spare.URL + ", api_key: spare-key, api_mode: codex_responses, context_length: 8000}")
	r := u.run("-z", "the task")
	testkit.Equal(t, r.stdout, "Finished by the spare.\n")
	testkit.Contains(t, r.stderr, "503: down", "anthropic needs a key", "/spare takes over")
	testkit.Equal(t, testkit.Read(u.work, "effects"), "once\n")
	testkit.Equal(t, []int{len(u.server.Requests()), len(spare.Requests())}, []int{3, 2})
	testkit.Contains(t, spare.Requests()[1].Messages[0].Text, "the task")
	testkit.Equal(t, u.ok("-c", "-z", "next turn"), "The first is back.\n")
}

func TestFallbackCommandsEditOnlyTheChain(t *testing.T) {
	t.Parallel()
	u := newUser(t, llmtest.Chat, inOrder(text("Hi.")))
	u.configure("fallback_providers:\n- provider: groq # mine\n  model: g\n  api_key: ${GROQ}\n# the end\ntimezone: UTC")
	before := testkit.Read(u.home, "config.yaml")
	u.ok("fallback", "add", "openrouter:a/b:free")
	u.ok("fallback", "add", "qwen3:8b", "--base-url", "http://localhost:1/v1")
	testkit.Equal(t, u.ok("fallback"), "1. groq:g\n2. openrouter:a/b:free\n3. custom:qwen3:8b at http://localhost:1/v1\n")
	testkit.Contains(t, u.fails(1, "fallback", "add", "m", "--provider", "nope"), "unknown provider")
	testkit.Contains(t, u.fails(2, "fallback", "remove", "9"), "no fallback 9")
	u.ok("fallback", "remove", "2")
	u.ok("fallback", "remove", "2")
	testkit.Equal(t, testkit.Read(u.home, "config.yaml"), before)
	u.ok("fallback", "clear")
	testkit.Contains(t, u.ok("fallback", "list"), "no fallbacks")
}

func mixtureUser(t *testing.T) (u *user, adviser *llmtest.Server) {
	u = newUser(t, llmtest.Chat, func(r llmtest.Request) llmtest.Reply { return text("Plain " + r.Model + ".") })
	adviser = u.serve(inOrder(text("Try a file named plan.")))
	down := u.serve(inOrder(refusal(500, "down")))
	actor := u.serve(func(r llmtest.Request) llmtest.Reply {
		if strings.Contains(r.Last().Text, "a file named plan") {
			return call("write_file", "path", "plan", "content", "done")
		}
		return text("Mixed.")
	})
	t.Cleanup(func() { testkit.OK(t, llmtest.Extends(actor.Requests())) })
	u.configure(fmt.Sprintf(`agent: {api_max_retries: 0}
custom_providers:
  - {name: wise, base_url: %s, api_mode: codex_responses, context_length: 9000}
  - {name: down, base_url: %s, context_length: 9000}
  - {name: actor, base_url: %s, api_mode: anthropic_messages, context_length: 90000}`, adviser.URL, down.URL, actor.URL))
	u.ok("moa", "configure", "--aggregator", "custom:actor:a", "--reference", "custom:wise:w", "--reference", "custom:down:d")
	return u, adviser
}

func TestMixtureOfThreeProvidersFinishesAToolTaskWithOneDown(t *testing.T) {
	t.Parallel()
	u, adviser := mixtureUser(t)
	r := u.run("--provider", "moa", "-z", "make a plan")
	testkit.Equal(t, r.stdout, "Mixed.\n")
	testkit.Contains(t, r.stderr, "goes on without custom:down/d")
	testkit.Equal(t, testkit.Read(u.work, "plan"), "done")

	u.ok("-c", "-m", "moa:default", "-z", "and again")
	asked := adviser.Requests()
	testkit.Equal(t, len(asked), 2)
	testkit.Equal(t, asked[1].Tools, nil)
	testkit.Equal(t, asked[1].Messages, []llmtest.Message{{Role: "user", Text: "make a plan"}, {Role: "assistant", Text: "Mixed."}, {Role: "user", Text: "and again"}})
	testkit.Contains(t, u.ok("insights"), "custom:wise/w", "custom:actor/a", "moa")

	u.ok("-c", "-z", "now plainly")
	testkit.Lacks(t, string(u.lastRequest().Body), "a file named plan")
	testkit.Contains(t, u.ok("moa", "list"), "aggregator  custom:actor:a")
	u.ok("moa", "delete", "default")
	testkit.Contains(t, u.ok("moa"), "no presets")
}

func TestModelCommandsInTheChat(t *testing.T) {
	t.Parallel()
	u, _ := mixtureUser(t)
	u.ok("moa", "configure", "duo", "--aggregator", "custom:solo", "--reference", "custom:wise:w")
	s := u.terminal()
	for _, exchange := range [][2]string{
		{"/moa one mixed turn", "Mixed."}, {"and back", "Plain scripted."},
		{"/model anthropic:claude-x --provider", "write it as"}, {"/model claude-x --provider anthropic", "needs a key"},
		{"/moa", "moa/default"}, {"/moa duo", "moa/duo"}, {"hi", "Plain solo."},
		{"/model second", "custom/second"}, {"/reasoning loud", "must be one of"}, {"/reasoning high", "effort is high"}, {"hi", "Plain second."},
		{"/usage", "custom/second"},
	} {
		s.answer("> ", exchange[0]+"\n")
		s.expect(exchange[1])
	}
	s.leave()
	testkit.Equal(t, u.ok("-c", "-z", "it lasts"), "Plain second.\n")
	testkit.Contains(t, string(u.lastRequest().Body), `"reasoning_effort":"high"`)
	testkit.Equal(t, u.ok("-c", "-m", "third", "-z", "a flag beats it"), "Plain third.\n")
	testkit.Equal(t, u.ok("-z", "a new session"), "Plain scripted.\n")

	s = u.terminal("-m", "flagged")
	s.answer("> ", "/model custom:wise:w --global\n")
	s.expect("custom:wise/w, with a window of 9000 tokens. New sessions")
	s.leave()
	testkit.Equal(t, u.ok("-z", "hi"), "Try a file named plan.\n")
}

// C16
func TestEachSpendingCapStopsWork(t *testing.T) {
	t.Parallel()
	for cap, c := range map[string]struct {
		runs  [][]string
		calls []int // the total after each run
	}{
		"per_turn": {[][]string{nil, {"-c"}}, []int{3, 6}},
		"per_job":  {[][]string{{"--job", "a"}, {"--job", "a"}, {"--job", "b"}}, []int{3, 3, 6}},
		"per_day":  {[][]string{nil, {"--job", "a"}}, []int{3, 3}},
	} {
		u := newUser(t, llmtest.Chat, inOrder(shell("echo x >> count; wc -l count")))
		u.configure("  price: {output: 50000} # a dollar a call\nspending:\n  " + cap + ": 2.5")
		for i, args := range c.runs {
			testkit.Contains(t, u.fails(3, append(args, "-z", "spend")...), "spending."+cap+" is $2.50", "$3.00")
			testkit.Equal(t, len(u.server.Requests()), c.calls[i])
		}
		var report struct{ Total talaria.UsageTotal }
		testkit.OK(t, json.Unmarshal([]byte(u.ok("insights", "--json")), &report))
		calls := len(u.server.Requests())
		testkit.Equal(t, []any{report.Total.Calls, report.Total.Cost, report.Total.CacheRead}, []any{calls, float64(calls), calls * llmtest.CachedTokens})
		testkit.Equal(t, len(testkit.Read(u.work, "count")), 2*calls)
	}
}

func TestWrongKeyUnknownModelAndDeadServerEachNameTheFix(t *testing.T) {
	eachFormat(t, func(t *testing.T, format string) {
		u := newUser(t, format, inOrder(refusal(401, "invalid x-api-key"), refusal(404, "model: scripted")))
		u.configure("  api_key: wrong\nagent: {api_max_retries: 0}")
		for _, want := range []string{"Check the key in model.api_key", "model: scripted\nCheck the model's name", "Check that the server is running"} {
			if strings.Contains(want, "server") {
				u.server.Close()
			}
			message := u.fails(1, "-z", "hi")
			testkit.Contains(t, message, want)
			testkit.Equal(t, strings.Count(message, "\n"), 2)
		}
	})
}
