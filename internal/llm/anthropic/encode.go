// Package anthropic is the Anthropic Messages format.
package anthropic

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

// defaultMaxTokens is within the limit of every current model. The field is required.
const defaultMaxTokens = 32_000

// Format implements [llm.Format].
type Format struct{}

type request struct {
	Model      string    `json:"model"`
	Stream     bool      `json:"stream"`
	MaxTokens  int       `json:"max_tokens"`
	Tools      []tool    `json:"tools,omitempty"`
	System     []block   `json:"system,omitempty"`
	Messages   []message `json:"messages"`
	ToolChoice *typed    `json:"tool_choice,omitempty"`
}

type typed struct {
	Type string `json:"type"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Schema      json.RawMessage `json:"input_schema"`
}

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// block is a piece of content, sent or received.
type block struct {
	Type      string          `json:"type"`
	Text      string          `json:"text,omitempty"`
	Thinking  *string         `json:"thinking,omitempty"`
	Signature *string         `json:"signature,omitempty"`
	Data      string          `json:"data,omitempty"`
	Source    *source         `json:"source,omitempty"`
	ID        string          `json:"id,omitempty"`
	Name      string          `json:"name,omitempty"`
	Input     json.RawMessage `json:"input,omitempty"`
	ToolUseID string          `json:"tool_use_id,omitempty"`
	Content   any             `json:"content,omitempty"`
	IsError   bool            `json:"is_error,omitempty"`
	Cache     *typed          `json:"cache_control,omitempty"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// opaque is what this format keeps with reasoning. Some compatible servers sign
// with an empty string, and want it back.
type opaque struct {
	Signature *string `json:"signature,omitempty"`
	Redacted  string  `json:"redacted,omitempty"`
}

// Path implements [llm.Format].
func (Format) Path() string { return "messages" }

// Authorize implements [llm.Format].
func (Format) Authorize(h http.Header, ep llm.Endpoint) {
	h.Set("Anthropic-Version", "2023-06-01")
	if ep.Key != "" {
		h.Set("X-Api-Key", ep.Key)
	}
}

// Encode implements [llm.Format].
func (Format) Encode(req core.Request, ep llm.Endpoint) any {
	body := request{Model: ep.Model, Stream: true, MaxTokens: min(defaultMaxTokens, max(ep.Window/4, 1024))}
	for _, spec := range req.Tools {
		body.Tools = append(body.Tools, tool(spec))
	}
	if req.TextOnly && len(req.Tools) > 0 {
		body.ToolChoice = &typed{"none"}
	}
	breakpoint := &typed{"ephemeral"}
	if req.System != "" {
		body.System = []block{{Type: "text", Text: req.System, Cache: breakpoint}} // it covers the tools too
	}
	for _, m := range llm.Adapt(req.Messages, llm.Rules{Issuer: ep.Name(), MaxID: 64, ResultImages: true}) {
		body.Messages = append(body.Messages, encodeMessage(m))
	}
	// One breakpoint writes the cache at this request's end. Another reads it at
	// the last one's end, which the server looks for only 20 blocks back.
	marks := 2
	for _, m := range slices.Backward(body.Messages) {
		if m.Role == "user" && marks > 0 {
			m.Content[len(m.Content)-1].Cache = breakpoint
			marks--
		}
	}
	return body
}

func encodeMessage(m core.Message) message {
	out := message{Role: "user"}
	if m.Role == core.RoleAssistant {
		out.Role = "assistant"
	}
	for _, r := range m.Results {
		out.Content = append(out.Content, result(r))
	}
	for _, p := range m.Parts {
		switch kept := llm.OpaqueAs[opaque](p); {
		case p.Kind == core.PartText:
			out.Content = append(out.Content, block{Type: "text", Text: p.Text})
		case p.Kind == core.PartImage:
			out.Content = append(out.Content, image(*p.Image))
		case p.Kind == core.PartCall:
			out.Content = append(out.Content, block{Type: "tool_use", ID: p.Call.ID, Name: p.Call.Name, Input: json.RawMessage(p.Call.Args)})
		case kept.Redacted != "":
			out.Content = append(out.Content, block{Type: "redacted_thinking", Data: kept.Redacted})
		case kept.Signature != nil:
			out.Content = append(out.Content, block{Type: "thinking", Thinking: &p.Text, Signature: kept.Signature})
		}
	}
	return out
}

func result(r core.Result) block {
	out := block{Type: "tool_result", ToolUseID: r.Call, Content: r.Text, IsError: r.Status != core.StatusOK}
	if len(r.Images) > 0 {
		blocks := []block{{Type: "text", Text: r.Text}}
		for _, img := range r.Images {
			blocks = append(blocks, image(img))
		}
		out.Content = blocks
	}
	return out
}

func image(img core.Image) block {
	return block{Type: "image", Source: &source{"base64", img.MIME, img.Data}}
}
