package llm_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm/llmtest"
	"github.com/talaria/talaria/internal/testkit"
)

// picky refuses every request that matches a pattern.
func picky(format, pattern string, no llmtest.Reply) (*client, *llmtest.Server) {
	return scripted(format, func(r llmtest.Request) llmtest.Reply {
		if regexp.MustCompile(pattern).Match(r.Body) {
			return no
		}
		return llmtest.Reply{Reasoning: "Hm.", Text: "Fine."}
	})
}

// A11, A27, A31
func TestRefusedParametersAreMendedOnceAndRemembered(t *testing.T) {
	for _, c := range []struct{ format, refused, message, then string }{
		{llmtest.Anthropic, `"max_tokens":9000`, "max_tokens: 9000 > 4096, which is the maximum allowed number of output tokens for m", `"max_tokens":4096`},
		{llmtest.Anthropic, `"max_tokens":9000`, "max_tokens is above the maximum allowed number of output tokens", `"max_tokens":4500`},
		{llmtest.Chat, `"max_tokens":9000`, "max_tokens is too large: 9000. This model supports at most 4096 completion tokens", `"max_tokens":4096`},
		{llmtest.Chat, `"max_tokens"`, "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", `"max_completion_tokens":9000`},
		{llmtest.Responses, `"max_output_tokens"`, "Unsupported parameter: max_output_tokens", `"input"`},
		{llmtest.Chat, `"temperature"`, "Unsupported value: 'temperature' does not support 0.5 with this model.", `"max_tokens":9000`},
		{llmtest.Anthropic, `"temperature"`, "`temperature` may only be set to 1 when thinking is enabled or in adaptive mode", `"adaptive"`},
		{llmtest.Anthropic, `"adaptive"`, "adaptive thinking is not supported on this model", `"budget_tokens":4000`},
		{llmtest.Chat, `"stream_options"`, "Unrecognized request argument supplied: stream_options", `"stream":true`},
		{llmtest.Chat, `"reasoning_effort"`, `"m" does not support thinking`, `"messages"`},
		{llmtest.Responses, `"include"`, "Encrypted content is not supported with this model.", `"effort":"low"`},
		{llmtest.Responses, `"summary":"auto"`, "Your organization must be verified to generate reasoning summaries.", `"effort":"low"`},
		{llmtest.Chat, `"image_url"`, "Invalid content type. image_url is only supported by certain models.", "cannot see it"},
	} {
		client, server := picky(c.format, c.refused, refusal(400, c.message))
		client.MaxTokens, client.Temperature, client.Effort = 9000, new(0.5), "low"
		req := core.Request{Messages: []core.Message{{Role: core.RoleUser, Parts: []core.Part{{Kind: core.PartImage, Image: &core.Image{MIME: "image/png", Data: []byte("x")}}}}}}
		for range 2 {
			_, err := generate(t, client, req)
			testkit.OK(t, err)
		}
		testkit.Equal(t, len(server.Requests()), 3)
		testkit.Contains(t, string(server.Requests()[2].Body), c.then)
	}
}

// A31
func TestCapIsSwappedBackOrDropped(t *testing.T) {
	client, server := picky(llmtest.Chat, `max_completion_tokens`, llmtest.Reply{
		Status: 422, Raw: `{"message":{"detail":[{"type":"extra_forbidden","loc":["body","max_completion_tokens"],"msg":"Extra inputs are not permitted"}]}}`,
	})
	client.MaxTokens, client.CompletionTokens = 100, true
	_, err := generate(t, client, hi)
	testkit.OK(t, err)
	testkit.Contains(t, string(server.Requests()[1].Body), `"max_tokens":100`)
}

// A28
func TestCapFallsToWhatTheCreditAffords(t *testing.T) {
	poor := refusal(402, "You requested up to 65536 tokens, but can only afford 56272.")
	client, server := picky(llmtest.Chat, `"max_tokens":65536`, poor)
	client.MaxTokens = 65536
	_, err := generate(t, client, hi)
	testkit.OK(t, err)
	testkit.Contains(t, string(server.Requests()[1].Body), `"max_tokens":56272`)
	testkit.Contains(t, failure(t, poor).Error(), "quota or credit is spent")
}

// A7, A9
func TestRefusedReasoningIsLeftOutForTheRestOfTheSession(t *testing.T) {
	for _, c := range [][2]string{
		{llmtest.Anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block"},
		{llmtest.Responses, "invalid_encrypted_content"},
		{llmtest.Responses, "The item could not be verified."},
		{llmtest.Responses, "Could not decrypt the provided encrypted_content."},
	} {
		req, sent := hi, 0
		for turn, want := range []int{1, 2, 1} {
			client, server := picky(c[0], `"(signature|encrypted_content)":`, refusal(400, c[1])) // a new one, as after a restart
			reply, err := generate(t, client, req)
			testkit.OK(t, err)
			if sent = len(server.Requests()); sent != want {
				t.Errorf("%s: turn %d took %d requests", c[1], turn, sent)
			}
			req.Messages = append(req.Messages[:len(req.Messages):len(req.Messages)], reply, hi.Messages[0])
		}
	}
}

// A8, A9
func TestOpaqueReasoningGoesBackWholeAndOnlyToItsIssuer(t *testing.T) {
	long := strings.Repeat("thought ", 20_000)
	for _, format := range []string{llmtest.Anthropic, llmtest.Responses} {
		client, server := scripted(format, llmtest.InOrder(llmtest.Reply{Reasoning: long, Text: "Hi."}))
		reply, err := generate(t, client, hi)
		testkit.OK(t, err)
		req := core.Request{Messages: []core.Message{hi.Messages[0], reply, hi.Messages[0]}}
		for _, client.Model = range []string{"another", "m"} {
			_, err = generate(t, client, req)
			testkit.OK(t, err)
		}
		client.ReasoningIDs = true
		_, err = generate(t, client, req)
		testkit.OK(t, err)
		requests := server.Requests()
		testkit.Equal(t, server.Refusals(), nil)
		testkit.Lacks(t, string(requests[1].Body), "thought")
		testkit.Equal(t, requests[2].Messages[1].Reasoning == long, true)
		if format == llmtest.Responses {
			testkit.Contains(t, string(requests[2].Body), `"store":false`, `{"type":"reasoning","summary"`)
			testkit.Contains(t, string(requests[3].Body), `{"type":"reasoning","id":"item_`)
		}
	}
}

// A10, A12, A14
func TestVendorRulesAreLearnedFromRefusalsWhenTheTableLacksThem(t *testing.T) {
	foreign := core.Message{Role: core.RoleAssistant, Parts: []core.Part{{Kind: core.PartCall, Call: &core.Call{ID: "toolu_01", Name: "f", Args: "{}"}}}}
	for model, want := range map[string]string{"deepseek": `"reasoning_content":" "`, "gemini": "skip_thought_signature_validator", "mistral": `"id":"`} {
		client, server := scripted(llmtest.Chat, llmtest.InOrder(llmtest.Text("Fine.")))
		client.Model = model
		_, err := generate(t, client, core.Request{Messages: []core.Message{hi.Messages[0], foreign}})
		testkit.OK(t, err)
		testkit.Equal(t, len(server.Refusals()), 1)
		testkit.Contains(t, string(server.Requests()[0].Body), want)
	}
}

// A13
func TestSchemasAreRewrittenForTheFamilyBehindAnyProxy(t *testing.T) {
	const schema = `{"type":"object","required":["const","ghost"],"patternProperties":{"^x":{}},"$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}},
		"properties":{"const":{"const":"a"},"list":{"type":"array"},"maybe":{"type":["null","integer"]},"node":{"$ref":"#/$defs/n"}}}`
	req := core.Request{Messages: hi.Messages, Tools: []core.ToolSpec{{Name: "f", Schema: []byte(schema)}}}
	for model, want := range map[string][]string{
		"google/gemini-3-pro": {`"const":{"enum":["a"],"type":"string"}`, `"maybe":{"nullable":true,"type":"integer"}`, `"required":["const"]`},
		"gpt-5":               {`"list":{"items":{},"type":"array"}`, `{"const":"a"}`, "patternProperties"},
	} {
		eachFormat(t, func(t *testing.T, format string) {
			client, server := scripted(format, llmtest.InOrder(llmtest.Text("Fine.")))
			client.Model = model
			_, err := generate(t, client, req)
			testkit.OK(t, err)
			testkit.Contains(t, string(server.Requests()[0].Body), want...)
		})
	}
}
