// Package anthropic is the Anthropic Messages format.
package anthropic

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

// The format requires a cap on output. The first is within the limit of every
// current model, and the second is the most that we ask for unbidden.
const (
	usualMaxTokens   = 32_000
	largestMaxTokens = 64_000
)

// budgets are the thinking tokens of each effort, for models that take no effort.
var budgets = map[string]int{"minimal": 1024, "low": 4000, "medium": 8000, "high": 16_000, "xhigh": 32_000, "max": 48_000}

// Format implements [llm.Format].
type Format struct{}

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
	if ep.AlsoBearer {
		llm.Bearer{}.Authorize(h, ep)
	}
}

// Encode implements [llm.Format].
func (Format) Encode(req core.Request, ep llm.Endpoint) llm.Body {
	limit := ep.OutputCap(min(cmp.Or(ep.MaxOutput, usualMaxTokens), largestMaxTokens, max(ep.Window/3, 1024)))
	body := llm.Body{"model": ep.Model, "stream": true, "max_tokens": limit}
	var tools []tool
	for _, spec := range req.Tools {
		tools = append(tools, tool{spec.Name, spec.Description, ep.Schema(spec.Schema)})
		if body["tools"] = tools; req.TextOnly {
			body["tool_choice"] = typed{"none"}
		}
	}
	breakpoint := &typed{"ephemeral"}
	if ep.Omits("cache_control") {
		breakpoint = nil
	}
	if req.System != "" {
		body["system"] = []block{{Type: "text", Text: req.System, Cache: breakpoint}} // it covers the tools too
	}
	var messages []message
	for _, m := range llm.Adapt(req.Messages, ep, llm.Rules{MaxID: 64, ResultImages: true}) {
		messages = append(messages, encodeMessage(m))
	}
	// One breakpoint writes the cache at this request's end. Another reads it at
	// the last one's end, which the server looks for only 20 blocks back.
	marks := 2
	for _, m := range slices.Backward(messages) {
		if m.Role == "user" && marks > 0 {
			m.Content[len(m.Content)-1].Cache = breakpoint
			marks--
		}
	}
	body["messages"] = messages
	askForThinking(body, ep, limit, messages)
	return body
}

func askForThinking(body llm.Body, ep llm.Endpoint, limit int, messages []message) {
	switch level := ep.Level(); {
	case level == "":
	case level == "none":
		body["thinking"] = typed{"disabled"}
	case ep.ThinkingBudget:
		if budget := min(budgets[level], limit*3/4); budget >= budgets["minimal"] && !continuesThoughtless(messages) {
			body["thinking"] = llm.Body{"type": "enabled", "budget_tokens": budget}
		}
	default:
		thinking := llm.Body{"type": "adaptive"}
		if !ep.Omits("display") {
			thinking["display"] = "summarized" // hidden thinking would look like a stall
		}
		if level == "minimal" {
			level = "low"
		}
		body["thinking"], body["output_config"] = thinking, llm.Body{"effort": level}
	}
}

// continuesThoughtless reports whether the request is in the middle of a turn that
// began without thinking, as after a fallback. Older models refuse to start then.
func continuesThoughtless(messages []message) bool {
	start := len(messages) - 1
	for start >= 2 && messages[start].Content[0].Type == "tool_result" {
		start -= 2
	}
	return start < len(messages)-1 && messages[start+1].Content[0].Thinking == nil && messages[start+1].Content[0].Data == ""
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
