package llm_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

func refusal(status int, message string) llmtest.Reply {
	return llmtest.Reply{Status: status, Text: message}
}

func failure(t *testing.T, reply llmtest.Reply) *llm.Error {
	t.Helper()
	client, _ := scripted(llmtest.Chat, llmtest.InOrder(reply))
	_, err := generate(t, client, hi)
	e, ok := errors.AsType[*llm.Error](err)
	if !ok {
		t.Fatalf("%+v gave %v", reply, err)
	}
	return e
}

// A25, A26, A28, A29, A30
func TestErrorsAreClassifiedByTheirRecovery(t *testing.T) {
	raw := func(status int, body string) llmtest.Reply { return llmtest.Reply{Status: status, Raw: body} }
	overflows := []llmtest.Reply{raw(400, " "), raw(413, " "), refusal(500, "Context size has been exceeded."), refusal(413, "image bytes")}
	for message := range strings.SplitSeq("prompt is too long: 210000 tokens > 200000 maximum|Input is too long for requested model.|"+
		"Your input exceeds the context window of this model|The input token count (5) exceeds the maximum|This model's maximum prompt length is 131072|"+
		"Please reduce the length of the messages|maximum context length is 8192 tokens, max_tokens 4096|prompt token count of 9 exceeds the limit|"+
		"request (40019 tokens) exceeds the available context size|n_keep is greater than the context length|context window exceeds limit|"+
		"Your request exceeded model token limit|model_context_window_exceeded|longer than max_model_len|context_length_exceeded", "|") {
		overflows = append(overflows, refusal(400, message))
	}
	for want, replies := range map[llm.Recovery][]llmtest.Reply{
		llm.Compact: overflows,
		llm.Wait: {
			refusal(429, "Too many tokens, please wait before trying again."), refusal(400, "ThrottlingException: Too many tokens, please wait"),
			refusal(529, "x"), refusal(429, "The engine is currently overloaded"), raw(502, "<html>Bad gateway"), refusal(408, "x"),
			raw(400, `{"error":{"code":"tool_use_failed","message":"x"}}`),
			raw(429, `[{"error":{"message":"You exceeded your current quota","details":[{"quotaId":"RequestsPerMinute"}]}}]`),
		},
		llm.NextKey: {
			raw(429, `{"error":{"code":"insufficient_quota","message":"x"}}`), refusal(429, "The usage limit has been reached"),
			refusal(402, "Insufficient credits"), refusal(402, "can only afford 12"), refusal(400, "Your credit balance is too low"),
			refusal(401, "x"), refusal(403, "x"), refusal(400, "API key not valid"), refusal(429, "Rate limit exceeded: free-models-per-day"),
			raw(0, events(`{"type":"error","status_code":429,"error":{"type":"usage_limit_reached"}}`)),
		},
		llm.NextModel: {refusal(404, "x"), refusal(400, "x is not a valid model ID"), refusal(404, "No endpoints found that support tool use")},
		llm.Repair:    {refusal(422, "something new")},
		llm.GiveUp:    {refusal(400, "flagged as violating our usage policy")},
	} {
		for _, reply := range replies {
			if got := failure(t, reply).Recovery(); got != want {
				t.Errorf("%d %s%s: recovery %d, want %d", reply.Status, reply.Text, reply.Raw, got, want)
			}
		}
	}
}

func TestResetTimesAreReadWhereverTheyAre(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		soon := time.Now().Add(90 * time.Second)
		for _, reply := range []llmtest.Reply{
			{Header: http.Header{"Retry-After": {"90"}}},
			{Header: http.Header{"Retry-After-Ms": {"90000"}}},
			{Header: http.Header{"Retry-After": {soon.UTC().Format(http.TimeFormat)}}},
			{Raw: `{"error":{"resets_in_seconds":90}}`},
			{Raw: `{"error":{"details":[{"retryDelay": "90s"}]}}`},
		} {
			reply.Status = 429
			testkit.Equal(t, failure(t, reply).RetryAfter, 90*time.Second)
		}
	})
	epoch := fmt.Sprintf(`{"error":{"metadata":{"headers":{"X-RateLimit-Reset":"%d"}}}}`, time.Now().Add(time.Hour).UnixMilli())
	testkit.Equal(t, failure(t, llmtest.Reply{Status: 429, Raw: epoch}).RetryAfter.Round(10*time.Minute), time.Hour)
}

// A29, A30
func TestWaitsGrowWithJitterAndHonourRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := refusal(529, "Overloaded")
		told := llmtest.Reply{Status: 429, Header: http.Header{"Retry-After": {"30"}}}
		client, server := scripted(llmtest.Chat, llmtest.InOrder(busy, busy, told, llmtest.Text("Hi."), refusal(429, "insufficient_quota")))
		_, err := generate(t, llm.Retry(client, 3, time.Minute), hi)
		testkit.OK(t, err)
		for i, bounds := range [][2]time.Duration{{250, 500}, {500, 1000}, {30_000, 33_000}} {
			if gap := server.Requests()[i+1].Time.Sub(server.Requests()[i].Time); gap <= bounds[0]*time.Millisecond || gap >= bounds[1]*time.Millisecond {
				t.Errorf("wait %d was %v", i, gap)
			}
		}
		_, err = generate(t, llm.Retry(client, 3, time.Minute), hi)
		testkit.Fails(t, err, "quota or credit is spent")
		testkit.Equal(t, len(server.Requests()), 5)
	})
}

func TestErrorsNeverShowTheKey(t *testing.T) {
	client, _ := scripted(llmtest.Chat, llmtest.InOrder(refusal(401, "Incorrect API key provided: sk-made-up-key")))
	client.Key = "sk-made-up-key"
	_, err := generate(t, client, hi)
	testkit.Fails(t, err, "provided: [key]")
}

func FuzzErrors(f *testing.F) {
	f.Add(400, `{"error":{"message":"max_tokens: 9 > 4096, adaptive temperature","resets_at":1e99}}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		client, server := scripted(llmtest.Chat, llmtest.InOrder(llmtest.Reply{Status: 400 + (status%200+200)%200, Raw: body}))
		_, err := generate(t, client, hi)
		if err == nil || len(err.Error()) > 3000 || len(server.Requests()) > 6 {
			t.Errorf("%d requests gave %v", len(server.Requests()), err)
		}
	})
}
