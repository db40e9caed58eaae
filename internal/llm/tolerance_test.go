package llm_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// inPieces streams text, and returns the reply and what a watcher is left seeing.
func inPieces(t *testing.T, req core.Request, pieces ...string) (reply core.Message, shown string, err error) {
	var data []string
	for _, piece := range pieces {
		quoted, _ := json.Marshal(piece)
		data = append(data, delta(`"content":`+string(quoted)))
	}
	reply, err = streaming(llmtest.Chat, strings.NewReader(events(append(data, finish("stop"))...))).Generate(t.Context(), req, func(d core.Delta) {
		switch d.Kind {
		case core.DeltaText:
			shown += d.Text
		case core.DeltaNotice:
			shown = ""
		default:
		}
	})
	return reply, shown, err
}

// A20
func TestThinkTagsAreHiddenWhereverTheSplitFalls(t *testing.T) {
	for text, want := range map[string]string{
		"<think>secret</think>\n\nAnswer <b>":        "Answer <b>",
		"secret, opened by the template</think>Hi.":  "Hi.",
		"Partial.\n<think>secret, never closed":      "Partial.\n",
		"A <thinking>secret</thinking>B":             "A B",
		"Use the <think> tag. <thi":                  "Use the <think> tag. <thi",
		"It ends in `</think>`:\n```\n<think>x\n```": "It ends in `</think>`:\n```\n<think>x\n```",
	} {
		for i := range len(text) {
			reply, shown, err := inPieces(t, hi, text[:i], text[i:])
			testkit.OK(t, err)
			testkit.Equal(t, []string{reply.Text(), shown}, []string{want, want})
		}
	}
	_, _, err := inPieces(t, hi, "<think>only thought")
	testkit.Fails(t, err, "empty")
}

func FuzzThinkTags(f *testing.F) {
	f.Add(" a</think> `<think>`\n<think>b</thought> c <think>d", 3)
	f.Fuzz(func(t *testing.T, text string, size int) {
		var pieces []string
		for runes := []rune(text); len(runes) > 0; {
			n := min(size&7+1, len(runes))
			pieces, runes = append(pieces, string(runes[:n])), runes[n:]
		}
		whole, _, _ := inPieces(t, hi, string([]rune(text)))
		split, _, _ := inPieces(t, hi, pieces...)
		testkit.Equal(t, split.Parts, whole.Parts)
	})
}

var withTools = core.Request{Messages: hi.Messages, Tools: []core.ToolSpec{{Name: "read_file", Schema: []byte(`{}`)}}}

// A19
func TestCallsWrittenAsTextAreParsedForOfferedTools(t *testing.T) {
	const call = `{"name":"read_file","arguments":{"path":"a"}}`
	for _, text := range []string{
		"Looking.\n<tool_call>\n" + call + "\n</tool_call>",
		"<tool_call>" + call,
		call,
		`[TOOL_CALLS][{"name":"read_file","parameters":"{\"path\":\"a\"}"}]`,
		"<tool_call>\n<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
		`<function=read_file>{"path":"a"}</function>`,
		`<function_calls><invoke name="read_file"><parameter name="path">a</parameter></invoke></function_calls>`,
	} {
		reply, _, err := inPieces(t, withTools, text)
		testkit.OK(t, err)
		testkit.Equal(t, reply.Calls(), []core.Call{{Name: "read_file", Args: `{"path":"a"}`}})
		testkit.Equal(t, strings.TrimPrefix(reply.Text(), "Looking."), "")
	}

	shown := withTools
	shown.Messages = []core.Message{hi.Messages[0], {Role: core.RoleTool, Results: []core.Result{{Output: core.Output{Text: "1|<tool_call>\n2|" + call}}}}}
	for text, req := range map[string]core.Request{
		"<tool_call>\n" + call: shown,
		"<tool_call>" + call:   hi,
		`<tool_call>{"name":"rm","arguments":{}}</tool_call>`: withTools,
		"```\n<tool_call>" + call + "</tool_call>\n```":       withTools,
		"<tool_call>" + call + "</tool_call> is the format.":  withTools,
		`{"name":"read_file"}`:                                withTools,
	} {
		reply, _, err := inPieces(t, req, text)
		testkit.OK(t, err)
		testkit.Equal(t, reply.Parts, []core.Part{{Kind: core.PartText, Text: text}})
	}

	_, _, err := inPieces(t, withTools, `<tool_call>{"name":"read_file","arguments":{"path":`)
	testkit.Equal(t, llm.RecoveryOf(err), llm.Wait)
}

func FuzzTextCalls(f *testing.F) {
	f.Add(`x <tool_call>{"name":"read_file","arguments":{}}</tool_call><invoke name="y"></invoke>`)
	f.Fuzz(func(t *testing.T, text string) {
		reply, _, _ := inPieces(t, withTools, text)
		for _, call := range reply.Calls() {
			testkit.Equal(t, call.Name, "read_file")
		}
	})
}

func summary(m core.Message) string {
	var parts []string
	for _, p := range m.Parts {
		if p.Call != nil {
			p.Text = p.Call.Name + p.Call.Args
		}
		parts = append(parts, string(p.Kind)+" "+p.Text)
	}
	return strings.Join(parts, "; ") + string(m.Stop)
}

func TestStreamsOfServersThatCallThemselvesCompatible(t *testing.T) {
	for name, c := range map[string]struct {
		format, want string
		data         []string
	}{
		"Mistral's content parts": {llmtest.Chat, "reasoning a; text bc", []string{
			delta(`"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]},{"type":"text","text":"b"}]`), delta(`"content":"c"`), finish("stop"),
		}},
		"nulls and odd types": {llmtest.Chat, "text a", []string{
			`{"choices":[],"prompt_filter_results":[]}`, `{"id":7,"error":null,"usage":null,"choices":[{"delta":{"content":"a","tool_calls":null,"reasoning":{}},"finish_reason":""}]}`, finish("STOP"),
		}},
		"reasoning under both names": {llmtest.Chat, "reasoning a; text b", []string{delta(`"reasoning":"a","reasoning_content":"a","content":"b"`), finish("stop")}},
		"arguments sent again":       {llmtest.Chat, `call f{"a":1}`, []string{callDelta("1", "f", `{"a"`), callDelta("", "", `:1}`), callDelta("1", "f", `{"a":1}`), finish("tool_calls")}},
		"empty braces first":         {llmtest.Chat, `call f{"a":1}`, []string{callDelta("1", "f", `{}`), callDelta("", "", `{"a"`), callDelta("", "", `:1}`), finish("tool_calls")}},
		"the name comes late":        {llmtest.Chat, `call f{}`, []string{callDelta("1", "", ""), callDelta("", "f", `{}`), "[DONE]"}},
		"the old function_call":      {llmtest.Chat, `call f{}`, []string{delta(`"function_call":{"name":"f","arguments":"{}"}`), finish("function_call")}},
		"usage and no reason":        {llmtest.Chat, "text a", []string{delta(`"content":"a"`), `{"choices":[],"usage":{"prompt_tokens":1}}`, "[DONE]"}},
		"Gemini's filter":            {llmtest.Chat, "text afiltered", []string{delta(`"content":"a"`), finish("content_filter: PROHIBITED_CONTENT")}},
		"Codex's empty final output": {llmtest.Responses, "text a", []string{
			`{"type":"response.output_item.done","output_index":0,"item":{"type":"message","content":[{"text":"a"}]}}`, `{"type":"response.completed","response":{"output":[]}}`,
		}},
		"Copilot's changing ids": {llmtest.Responses, "text ab", []string{
			`{"type":"response.output_text.delta","output_index":0,"item_id":"x","delta":"a"}`, `{"type":"response.output_text.delta","output_index":0,"item_id":"y","delta":"b"}`,
			`{"type":"response.completed","response":{"output":[{"type":"message","id":"z","content":[{"text":"ab"}]}]}}`,
		}},
	} {
		t.Run(name, func(t *testing.T) { testkit.Equal(t, summary(decoded(t, c.format, c.data...)), c.want) })
	}
	_, err := generate(t, streaming(llmtest.Chat, strings.NewReader(events(delta(`"content":"I will"`), finish("function_call_filter: MALFORMED_FUNCTION_CALL")))), hi)
	testkit.Equal(t, llm.RecoveryOf(err), llm.Wait)
}

func TestAnAnswerPastTheLimitCountsAsACutStream(t *testing.T) {
	_, err := generate(t, stub(llmtest.Chat, func(*http.Request) (*http.Response, error) {
		body := strings.NewReader(events(delta(`"content":"a"`), finish("stop")))
		return &http.Response{StatusCode: http.StatusOK, ContentLength: 256<<20 + 1, Body: io.NopCloser(body)}, nil
	}), hi)
	testkit.Fails(t, err, "limit of 256 MiB")
	testkit.Equal(t, llm.RecoveryOf(err), llm.Wait)
}

func TestOpenRouterReasoningDetailsAreJoinedAndReplayed(t *testing.T) {
	detail := func(fields string) string {
		return delta(`"reasoning_details":[{"type":"reasoning.text","index":0,` + fields + `}]`)
	}
	reply := decoded(t, llmtest.Chat, detail(`"text":"a"`), detail(`"text":"b"`), detail(`"signature":"s"`), delta(`"content":"Hi."`), finish("stop"),
		`{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":1,"total_tokens":9,"cost":0.25}}`)
	testkit.Equal(t, reply.Usage, core.Usage{Input: 5, Output: 4, Cost: 0.25})
	client, server := scripted(llmtest.Chat, llmtest.InOrder(llmtest.Text("Fine.")))
	_, err := generate(t, client, core.Request{Messages: []core.Message{hi.Messages[0], reply, hi.Messages[0]}})
	testkit.OK(t, err)
	testkit.Contains(t, string(server.Requests()[0].Body), `"reasoning_details":[{"index":0,"signature":"s","text":"ab","type":"reasoning.text"}]`)
}

func TestRequestIsFittedToASmallerWindow(t *testing.T) {
	req := core.Request{Messages: []core.Message{say(core.RoleUser, "old"), say(core.RoleAssistant, "reply"), say(core.RoleUser, "the task")}}
	for i := range 300 {
		call := core.Call{ID: fmt.Sprint("c", i), Name: "f", Args: "{}"}
		req.Messages = append(req.Messages, core.Message{Role: core.RoleAssistant, Parts: []core.Part{{Kind: core.PartCall, Call: &call}}},
			core.Message{Role: core.RoleTool, Results: []core.Result{{Call: call.ID, Output: core.Output{Text: fmt.Sprint(strings.Repeat("x", 40_000), "end ", i)}}}})
	}
	client, server := scripted(llmtest.Anthropic, func(r llmtest.Request) llmtest.Reply {
		if len(r.Body) > 8000 { // a tokenizer far worse than our estimate
			return refusal(400, "prompt is too long")
		}
		return llmtest.Text("Fine.")
	})
	_, err := generate(t, llm.Fitted(client, 8000), req)
	testkit.OK(t, err)
	last := server.Requests()[len(server.Requests())-1]
	testkit.Contains(t, last.Messages[0].Text, "the task", "left out")
	testkit.Contains(t, last.Last().Text, "end 299")
	testkit.Equal(t, len(req.Messages[4].Results[0].Text), 40_005)
}

func FuzzSchema(f *testing.F) {
	f.Add(`{"properties":{"a":{"$ref":"#/$defs/a"},"b":{"type":["array","null"]}},"$defs":{"a":{"oneOf":[{"const":1},{"$ref":"#/$defs/a"}]}},"required":["c"]}`)
	f.Fuzz(func(t *testing.T, schema string) {
		for _, model := range []string{"gpt", "gemini"} {
			var got map[string]any
			testkit.OK(t, json.Unmarshal(llm.Endpoint{Model: model}.Schema([]byte(schema)), &got))
			testkit.Equal(t, got["type"], any("object"))
		}
	})
}
