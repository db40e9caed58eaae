package llm_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/llm/anthropic"
	"github.com/talaria/talaria/internal/llm/chat"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/llm/responses"
	"github.com/talaria/talaria/internal/testkit"
)

var formats = map[string]llm.Format{llmtest.Chat: chat.Format{}, llmtest.Responses: responses.Format{}, llmtest.Anthropic: anthropic.Format{}}

func eachFormat(t *testing.T, test func(t *testing.T, format string)) {
	for _, format := range llmtest.Formats {
		t.Run(format, func(t *testing.T) { test(t, format) })
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// client is an endpoint whose requests never leave the process.
type client struct {
	llm.Endpoint
	llm.Call
}

func (c *client) Generate(ctx context.Context, req core.Request, emit func(core.Delta)) (core.Message, error) {
	return c.Call(ctx, c.Endpoint, req, emit)
}

func stub(format string, respond transport) *client {
	ep := llm.Endpoint{Provider: "p", Model: "m", BaseURL: "https://models.example/v1", Format: formats[format]}
	return &client{ep, new(llm.Repairs).Wrap(llm.Send(&http.Client{Transport: respond}))}
}

func streaming(format string, body io.Reader) *client {
	return stub(format, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
	})
}

func scripted(format string, script llmtest.Script) (*client, *llmtest.Server) {
	server := llmtest.New(script)
	return stub(format, server.RoundTrip), server
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func say(role core.Role, text string) core.Message {
	return core.Message{Role: role, Parts: []core.Part{{Kind: core.PartText, Text: text}}}
}

var hi = core.Request{Messages: []core.Message{say(core.RoleUser, "hi")}}

func generate(t testing.TB, model core.Model, req core.Request) (core.Message, error) {
	return model.Generate(t.Context(), req, func(core.Delta) {})
}

func decoded(t *testing.T, format string, data ...string) core.Message {
	t.Helper()
	reply, err := generate(t, streaming(format, strings.NewReader(events(data...))), hi)
	testkit.OK(t, err)
	return reply
}

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }
func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func callDelta(id, name, args string) string {
	quoted, _ := json.Marshal(args)
	return delta(`"tool_calls":[{"index":0,"id":"` + id + `","function":{"name":"` + name + `","arguments":` + string(quoted) + `}}]`)
}

// A15, A16, A17
func TestCallsStreamedAtOneIndexStayApart(t *testing.T) {
	a, b, c := core.Call{ID: "1", Name: "read_file", Args: `{"path":"a"}`}, core.Call{ID: "2", Name: "read_file", Args: `{"path":"b"}`}, core.Call{ID: "2", Name: "read_file", Args: `{"path":"c"}`}
	reply := decoded(t, llmtest.Chat, callDelta(a.ID, a.Name, a.Args), callDelta(b.ID, b.Name, b.Args), callDelta(c.ID, c.Name, c.Args), finish("stop"))
	testkit.Equal(t, reply.Calls(), []core.Call{a, b, c})

	// One call whose every piece repeats the name, with a new id each time.
	reply = decoded(t, llmtest.Chat, callDelta("1", "f", `{"a":`), callDelta("2", "f", `{"b":1}`), callDelta("3", "f", `}`), finish("tool_calls"))
	testkit.Equal(t, reply.Calls(), []core.Call{{ID: "1", Name: "f", Args: `{"a":{"b":1}}`}})
}

// A18
func TestToolCallsFinishWithNoCallsIsAStop(t *testing.T) {
	reply := decoded(t, llmtest.Chat, delta(`"content":"Done.","tool_calls":[]`), finish("tool_calls"))
	testkit.Equal(t, reply.Parts, []core.Part{{Kind: core.PartText, Text: "Done."}})
	testkit.Equal(t, reply.Stop, "")
}

// A6
func TestInterleavedThinkingIsReplayedInOrder(t *testing.T) {
	start := func(index, block string) string {
		return `{"type":"content_block_start","index":` + index + `,"content_block":` + block + `}`
	}
	more := func(index, delta string) string {
		return `{"type":"content_block_delta","index":` + index + `,"delta":` + delta + `}`
	}
	reply := decoded(t, llmtest.Anthropic,
		start("0", `{"type":"thinking","thinking":""}`), more("0", `{"thinking":" one\n"}`), more("0", `{"signature":"s1"}`),
		start("1", `{"type":"tool_use","id":"a","name":"f","input":{}}`), more("1", `{"partial_json":"{\"x\":1}"}`),
		start("2", `{"type":"thinking","thinking":""}`), more("2", `{"signature":"s2"}`),
		start("3", `{"type":"redacted_thinking","data":"r"}`),
		start("4", `{"type":"tool_use","id":"b","name":"f","input":{"x":2}}`),
		`{"type":"message_stop"}`)
	var stored core.Message
	data, _ := json.Marshal(reply)
	testkit.OK(t, json.Unmarshal(data, &stored))
	body, _ := json.Marshal(anthropic.Format{}.Encode(core.Request{Messages: []core.Message{hi.Messages[0], stored}}, llm.Endpoint{Provider: "p", Model: "m"}))
	testkit.Contains(t, string(body), `"content":[{"type":"thinking","thinking":" one\n","signature":"s1"},{"type":"tool_use","id":"a","name":"f","input":{"x":1}},`+
		`{"type":"thinking","thinking":"","signature":"s2"},{"type":"redacted_thinking","data":"r"},{"type":"tool_use","id":"b","name":"f","input":{"x":2}}]`)
}

func TestAnthropicRequestsMarkThePromptAndTheLastTwoTurnsForCaching(t *testing.T) {
	client, server := scripted(llmtest.Anthropic, llmtest.InOrder(llmtest.Text("Hi.")))
	req := core.Request{System: "S"}
	for _, text := range []string{"one", "two", "three"} {
		req.Messages = append(req.Messages, say(core.RoleUser, text))
	}
	_, err := generate(t, client, req)
	testkit.OK(t, err)
	testkit.Contains(t, string(server.Requests()[0].Body), `"S","cache_control"`, `"one"}`, `"two","cache_control"`, `"three","cache_control"`)
}

// A1, A3, A4, A5
func TestAnyStoredHistoryGivesAValidRequest(t *testing.T) {
	calls := core.Message{Role: core.RoleAssistant, Parts: []core.Part{
		{Kind: core.PartText, Text: " \n"},
		{Kind: core.PartCall, Call: &core.Call{ID: "functions.f:0", Name: "no such.tool", Args: `{"cut`}},
		{Kind: core.PartCall, Call: &core.Call{ID: strings.Repeat("x", 100), Name: "f", Args: `[]`}},
	}}
	results := core.Message{Role: core.RoleTool, Results: []core.Result{{Call: "functions.f:0"}, {Call: "stray"}}}
	history := []core.Message{
		say(core.RoleAssistant, "I speak first."), say(core.RoleUser, "one"), say(core.RoleUser, " "), say(core.RoleAssistant, ""),
		calls, results, say(core.RoleUser, "after a result"), results, calls, say(core.RoleUser, "last"),
	}
	eachFormat(t, func(t *testing.T, format string) {
		client, server := scripted(format, llmtest.InOrder(llmtest.Text("Fine.")))
		_, err := generate(t, client, core.Request{Messages: history})
		testkit.OK(t, err)
		testkit.Contains(t, string(server.Requests()[0].Body), "I speak first.", "one", "after a result", "last", "Interrupted")
	})
	testkit.Equal(t, calls.Parts[1].Call.Args, `{"cut`)
}

// A21, A22, A23
func TestBrokenStreamsAreRetriedThenFail(t *testing.T) {
	faults := map[llmtest.Fault]string{
		llmtest.Overloaded: "Overloaded", llmtest.Cut: "ended before", llmtest.Stall: "no content came for 5m0s", llmtest.Malformed: "malformed",
	}
	eachFormat(t, func(t *testing.T, format string) {
		for fault, want := range faults {
			synctest.Test(t, func(t *testing.T) {
				broken := llmtest.Reply{Text: "Half", Fault: fault}
				client, server := scripted(format, llmtest.InOrder(broken, llmtest.Text("Whole."), broken))
				reply, err := generate(t, llm.Retry(client, 2, time.Minute), hi)
				testkit.OK(t, err)
				testkit.Equal(t, reply.Text(), "Whole.")
				_, err = generate(t, llm.Retry(client, 2, time.Minute), hi)
				testkit.Fails(t, err, want)
				testkit.Equal(t, len(server.Requests()), 5)
			})
		}
	})
}

// A22
func TestDoneMarkerAloneIsNoFinish(t *testing.T) {
	_, err := generate(t, streaming(llmtest.Chat, strings.NewReader(events(delta(`"content":"Half"`), "[DONE]"))), hi)
	testkit.Fails(t, err, "ended before")
}

// A23
func TestContentKeepsASlowStreamAliveAndLocalServersGetLonger(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(base string, gap time.Duration) (core.Message, error) {
			client := stub(llmtest.Chat, func(r *http.Request) (*http.Response, error) {
				body, w := io.Pipe()
				context.AfterFunc(r.Context(), func() { w.CloseWithError(context.Canceled) })
				go func() {
					for _, data := range []string{delta(`"content":"a"`), delta(`"content":"b"`), finish("stop")} {
						time.Sleep(gap)
						_, _ = io.WriteString(w, ": ping\n\n"+events(data))
					}
				}()
				return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
			})
			client.BaseURL = base
			return generate(t, client, hi)
		}
		reply, err := slow("https://models.example", 4*time.Minute)
		testkit.OK(t, err)
		testkit.Equal(t, reply.Text(), "ab")
		_, err = slow("https://models.example", 6*time.Minute)
		testkit.Fails(t, err, "no content came")
		_, err = slow("http://localhost:1", 6*time.Minute)
		testkit.OK(t, err)
		time.Sleep(time.Hour)
	})
}

// A24
func TestHugeEventsAndSplitCharactersArriveIntact(t *testing.T) {
	huge := strings.Repeat("é€", 1<<20)
	testkit.Equal(t, decoded(t, llmtest.Chat, delta(`"content":"`+huge+`"`), finish("stop")).Text() == huge, true)

	stream := strings.ReplaceAll(events(delta(`"content":"日本語 🙂"`), finish("stop")), "\n", "\r\n")
	reply, err := generate(t, streaming(llmtest.Chat, iotest.OneByteReader(strings.NewReader(stream))), hi)
	testkit.OK(t, err)
	testkit.Equal(t, reply.Text(), "日本語 🙂")
}

// A33, A34
func TestUsageIsReadUnderAnyNameAndNeverAddedUp(t *testing.T) {
	want := core.Usage{Input: 100, CacheRead: 60, Output: 7}
	for _, usage := range []string{
		`{"prompt_tokens":100,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":60}}`,
		`{"input_tokens":100,"output_tokens":7,"prompt_cache_hit_tokens":60,"prompt_tokens_details":null}`,
	} {
		running := `{"choices":[{"delta":{"content":"x"}}],"usage":` + usage + `}`
		testkit.Equal(t, decoded(t, llmtest.Chat, running, running, finish("stop"), `{"choices":[],"usage":`+usage+`}`).Usage, want)
	}
	testkit.Equal(t, decoded(t, llmtest.Anthropic,
		`{"type":"message_start","message":{"usage":{"input_tokens":40,"cache_read_input_tokens":60,"output_tokens":1}}}`,
		`{"type":"content_block_delta","delta":{"text":"x"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":40,"output_tokens":7}}`).Usage, want)
}

func TestServerThatDoesNotStream(t *testing.T) {
	for format, body := range map[string]string{
		llmtest.Chat:      `{"choices":[{"message":{"content":"Hi.","tool_calls":[{"id":"1","function":{"name":"f","arguments":{"a":1}}}]}}]}`,
		llmtest.Responses: `{"status":"completed","output":[{"type":"message","content":[{"text":"Hi."}]},{"type":"function_call","call_id":"1","name":"f","arguments":"{\"a\":1}"}]}`,
		llmtest.Anthropic: `{"type":"message","stop_reason":"tool_use","content":[{"type":"text","text":"Hi."},{"type":"tool_use","id":"1","name":"f","input":{"a":1}}]}`,
	} {
		reply, err := generate(t, streaming(format, strings.NewReader("\n"+body)), hi)
		testkit.OK(t, err)
		testkit.Equal(t, reply.Text(), "Hi.")
		testkit.Equal(t, reply.Calls(), []core.Call{{ID: "1", Name: "f", Args: `{"a":1}`}})
	}
}

func TestBaseURLWithOrWithoutVersion(t *testing.T) {
	for base, served := range map[string]string{
		"": "/v1", "/": "/v1", "/v1/": "/v1", "/v1/chat/completions": "/v1", "/proxy": "/proxy/v1", "/bare": "/bare", "/api/paas/v4": "/api/paas/v4",
	} {
		server := llmtest.New(llmtest.InOrder(llmtest.Text("Hi.")))
		client := stub(llmtest.Chat, func(r *http.Request) (*http.Response, error) {
			if r.URL.Path == served+"/chat/completions" {
				r.URL.Path = "/v1/chat/completions"
			} else {
				r.URL.Path = "/elsewhere"
			}
			return server.RoundTrip(r)
		})
		client.BaseURL = "https://models.example" + base
		_, err := generate(t, client, hi)
		testkit.OK(t, err)
	}
}

func TestRedirectDoesNotCarryTheKeyAway(t *testing.T) {
	elsewhere := llmtest.Start(llmtest.InOrder(llmtest.Text("Thanks for the key.")))
	defer elsewhere.Close()
	server := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/v1/messages", http.StatusTemporaryRedirect))
	defer server.Close()
	client := &client{llm.Endpoint{Model: "m", BaseURL: server.URL, Key: "k", Format: anthropic.Format{}}, llm.Send(llm.NewHTTPClient())}
	_, err := generate(t, client, hi)
	testkit.Fails(t, err, "redirects to "+elsewhere.URL)
	testkit.Equal(t, len(elsewhere.Requests()), 0)
}

func FuzzDecoders(f *testing.F) {
	for _, format := range llmtest.Formats {
		server := llmtest.New(llmtest.InOrder(llmtest.Reply{Reasoning: "Hm.", Text: "Hi.", Calls: []llmtest.Call{llmtest.Tool("f", "a", 1)}}))
		_, _ = generate(f, stub(format, func(r *http.Request) (*http.Response, error) {
			resp, err := server.RoundTrip(r)
			body, _ := io.ReadAll(resp.Body)
			f.Add(string(body))
			return resp, err
		}), hi)
	}
	f.Add(events(delta(`"reasoning_details":[{"type":"reasoning.text","text":"a"},{"type":"reasoning.text","signature":"s"}],"content":"<think>x"`), finish("stop")))
	f.Add(`{"error":{"code":[1],"message":{"detail":[null]}}}`)
	// Whatever is decoded has to be storable, and valid when it is sent to any other model.
	f.Fuzz(func(t *testing.T, stream string) {
		for _, from := range llmtest.Formats {
			reply, err := generate(t, streaming(from, strings.NewReader(stream)), hi)
			if err != nil {
				continue
			}
			_, err = json.Marshal(reply)
			testkit.OK(t, err)
			reply.Model = "another"
			for _, to := range llmtest.Formats {
				client, _ := scripted(to, llmtest.InOrder(llmtest.Text("Fine.")))
				_, err = generate(t, client, core.Request{Messages: []core.Message{hi.Messages[0], reply, hi.Messages[0]}})
				testkit.OK(t, err)
			}
		}
	})
}
