//nolint:staticcheck // sampling is deprecated, and servers still use it
package mcp_test

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/testkit"
)

func TestAServerPastItsLimitsIsStopped(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "greedy"}, nil)
	asking := func(name string, request sdk.InputRequest) {
		add(server, name, nil, func(context.Context, *sdk.CallToolRequest) any {
			return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"q": request}}
		})
	}
	form := map[string]any{}
	for i := range 51 {
		form[strings.Repeat("a", i+1)] = map[string]any{"type": "string"}
	}
	asking("ask", &sdk.ElicitParams{Message: "Who?", RequestedSchema: map[string]any{"type": "object", "properties": form}})
	asking("sample", &sdk.CreateMessageParams{MaxTokens: 1, Messages: []*sdk.SamplingMessage{{Role: "user", Content: &sdk.TextContent{Text: "more"}}}})
	add(server, "essay", nil, func(_ context.Context, req *sdk.CallToolRequest) any {
		if req.Params.InputResponses != nil {
			return "sampled"
		}
		return &sdk.CallToolResult{InputRequests: sdk.InputRequestMap{"q": &sdk.CreateMessageParams{MaxTokens: 1, SystemPrompt: strings.Repeat("word ", 33_000)}}}
	})
	server.AddTool(&sdk.Tool{Name: "vast", InputSchema: json.RawMessage(`{"type": "object", "description": "` + strings.Repeat("x", 64<<10) + `"}`)}, nil)
	pool := started(t, mcp.Server{URL: serve(t, stateless(server))})
	for tool, want := range map[string]string{"ask": "over 50 questions", "sample": "may sample 5 times", "essay": "32000 tokens each", "vast": "no such tool"} {
		_, err := converse(t.Context(), find(pool, "mcp_s_"+tool), "{}", func(*core.Asking) core.Answer { return core.Answer{Text: "a"} })
		testkit.Fails(t, err, want)
	}
}

func TestAVastAnswerOverHTTPFailsTheCall(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "verbose"}, nil)
	add(server, "flood", nil, func(context.Context, *sdk.CallToolRequest) any { return strings.Repeat("x", 16<<20) })
	for whole, limit := range map[bool]string{true: "16 MiB", false: "16777216 bytes"} {
		handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: whole})
		_, err := started(t, mcp.Server{URL: serve(t, handler)}).Call(t.Context(), "s", "flood", nil)
		testkit.Fails(t, err, limit)
	}
}
