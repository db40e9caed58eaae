//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/talaria/talaria/internal/llm/llmtest"
)

const (
	// proof is in no request until a tool has worked.
	proof       = "it-has-worked"
	command     = "printf %s-%s it-has worked"
	mcpArgument = "serve-mcp"
)

// model does the task that a message names, and answers with the proof once it has it.
type model struct {
	mu      sync.Mutex
	asked   map[string]int
	failure error
}

func tasks() map[string]llmtest.Reply {
	shell := llmtest.Calls(llmtest.Tool("terminal", "command", command))
	return map[string]llmtest.Reply{
		"talk":     llmtest.Text(proof),
		"shell":    shell,
		"job":      shell,
		"subtask":  shell,
		"mcp":      llmtest.Calls(llmtest.Tool("tool_call", "name", "mcp_soak_prove", "arguments", map[string]any{})),
		"delegate": llmtest.Calls(llmtest.Tool("delegate_task", "goal", "task:subtask")),
	}
}

func (m *model) reply(raw llmtest.Request) llmtest.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	r, err := llmtest.Parse("/v1/chat/completions", raw.Header, raw.Body)
	if err != nil {
		m.failure = err
		return llmtest.Text("The request is invalid.")
	}
	last := r.Last()
	if last.Role == "tool" {
		if strings.Contains(last.Text, proof) {
			return llmtest.Text(proof)
		}
		m.failure = fmt.Errorf("a tool failed: %s", last.Text)
		return llmtest.Text(last.Text)
	}
	for name, reply := range tasks() {
		if strings.Contains(last.Text, "task:"+name) && strings.Contains(strings.Join(r.Tools, " "), "terminal") {
			m.asked[name]++
			return reply
		}
	}
	m.asked["titles and reviews"]++
	return llmtest.Text("Nothing new")
}

func (m *model) tally() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Trim(fmt.Sprint(m.asked)[len("map"):], "[]")
}

// verdict covers the work that nobody waits for.
func (m *model) verdict() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if due := jobs * (int(length.Minutes()) - 1); m.asked["job"] < due {
		return errors.Join(m.failure, fmt.Errorf("jobs ran %d times, and at least %d were due", m.asked["job"], due))
	}
	return m.failure
}

func serveMCP() error {
	server := sdk.NewServer(&sdk.Implementation{Name: "soak", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "prove", Description: "Gives the proof."}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: proof}}}, nil, nil
	})
	return server.Run(context.Background(), &sdk.StdioTransport{})
}
