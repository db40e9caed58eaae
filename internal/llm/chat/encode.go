// Package chat is the OpenAI Chat Completions format, which most servers speak.
package chat

import (
	"encoding/json"
	"net/http"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

// Format implements [llm.Format].
type Format struct{}

type request struct {
	Model         string          `json:"model"`
	Stream        bool            `json:"stream"`
	StreamOptions map[string]bool `json:"stream_options,omitempty"`
	Tools         []tool          `json:"tools,omitempty"`
	Messages      []message       `json:"messages"`
	ToolChoice    string          `json:"tool_choice,omitempty"`
}

type tool struct {
	Type     string `json:"type"`
	Function struct {
		Name        string          `json:"name"`
		Description string          `json:"description"`
		Parameters  json.RawMessage `json:"parameters"`
	} `json:"function"`
}

type message struct {
	Role             string          `json:"role"`
	Content          any             `json:"content"` // a string, parts, or nil beside calls
	ReasoningContent string          `json:"reasoning_content,omitempty"`
	ReasoningDetails json.RawMessage `json:"reasoning_details,omitempty"`
	ToolCalls        []call          `json:"tool_calls,omitempty"`
	ToolCallID       string          `json:"tool_call_id,omitempty"`
}

type part struct {
	Type     string            `json:"type"`
	Text     string            `json:"text,omitempty"`
	ImageURL map[string]string `json:"image_url,omitempty"`
}

type call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content,omitempty"`
}

// opaque is what this format keeps with a part, to send it back as it came.
type opaque struct {
	// InContent says that the reasoning came as reasoning_content.
	InContent bool            `json:"reasoning_content,omitempty"`
	Details   json.RawMessage `json:"reasoning_details,omitempty"`
	Extra     json.RawMessage `json:"extra_content,omitempty"`
}

// Path implements [llm.Format].
func (Format) Path() string { return "chat/completions" }

// Authorize implements [llm.Format].
func (Format) Authorize(h http.Header, ep llm.Endpoint) {
	if ep.Key != "" {
		h.Set("Authorization", "Bearer "+ep.Key)
	}
}

// Encode implements [llm.Format].
func (Format) Encode(req core.Request, ep llm.Endpoint) any {
	body := request{Model: ep.Model, Stream: true, StreamOptions: map[string]bool{"include_usage": true}}
	for _, spec := range req.Tools {
		t := tool{Type: "function"}
		t.Function.Name, t.Function.Description, t.Function.Parameters = spec.Name, spec.Description, spec.Schema
		body.Tools = append(body.Tools, t)
	}
	if req.TextOnly && len(req.Tools) > 0 {
		body.ToolChoice = "none"
	}
	if req.System != "" {
		body.Messages = append(body.Messages, message{Role: "system", Content: req.System})
	}
	for _, m := range llm.Adapt(req.Messages, llm.Rules{Issuer: ep.Name(), MaxID: 40}) {
		switch m.Role {
		case core.RoleUser:
			body.Messages = append(body.Messages, user(m))
		case core.RoleAssistant:
			body.Messages = append(body.Messages, assistant(m))
		case core.RoleTool:
			for _, r := range m.Results {
				body.Messages = append(body.Messages, message{Role: "tool", Content: r.Text, ToolCallID: r.Call})
			}
		}
	}
	return body
}

// user sends a plain string where it can, which every server takes.
func user(m core.Message) message {
	out := message{Role: "user", Content: m.Text()}
	var parts []part
	hasImage := false
	for _, p := range m.Parts {
		if p.Kind == core.PartImage {
			parts, hasImage = append(parts, part{Type: "image_url", ImageURL: map[string]string{"url": llm.DataURL(*p.Image)}}), true
		} else {
			parts = append(parts, part{Type: "text", Text: p.Text})
		}
	}
	if hasImage {
		out.Content = parts
	}
	return out
}

func assistant(m core.Message) message {
	out := message{Role: "assistant"}
	if text := m.Text(); text != "" {
		out.Content = text
	}
	for _, p := range m.Parts {
		switch kept := llm.OpaqueAs[opaque](p); p.Kind {
		case core.PartReasoning:
			if out.ReasoningDetails = kept.Details; kept.InContent {
				out.ReasoningContent = p.Text
			}
		case core.PartCall:
			c := call{ID: p.Call.ID, Type: "function", ExtraContent: kept.Extra}
			c.Function.Name, c.Function.Arguments = p.Call.Name, p.Call.Args
			out.ToolCalls = append(out.ToolCalls, c)
		default:
		}
	}
	return out
}
