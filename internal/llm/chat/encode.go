// Package chat is the OpenAI Chat Completions format, which most servers speak.
package chat

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

// Format implements [llm.Format].
type Format struct{ llm.Bearer }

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
	Reasoning        string          `json:"reasoning,omitempty"`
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
	// Field is the one in which the reasoning came.
	Field   string          `json:"field,omitempty"`
	Details json.RawMessage `json:"reasoning_details,omitempty"`
	Extra   json.RawMessage `json:"extra_content,omitempty"`
}

// Path implements [llm.Format].
func (Format) Path() string { return "chat/completions" }

// Encode implements [llm.Format].
func (Format) Encode(req core.Request, ep llm.Endpoint) llm.Body {
	body := llm.Body{"model": ep.Model, "stream": true, "stream_options": llm.Body{"include_usage": true}}
	var tools []tool
	for _, spec := range req.Tools {
		t := tool{Type: "function"}
		t.Function.Name, t.Function.Description, t.Function.Parameters = spec.Name, spec.Description, ep.Schema(spec.Schema)
		tools = append(tools, t)
		if body["tools"] = tools; req.TextOnly {
			body["tool_choice"] = "none"
		}
	}
	if limit := ep.OutputCap(0); limit > 0 && ep.CompletionTokens {
		body["max_completion_tokens"] = limit
	} else if limit > 0 {
		body["max_tokens"] = limit
	}
	askForReasoning(body, ep)
	if ep.Dialect == "openrouter" && ep.Is("claude") {
		body["cache_control"] = llm.Body{"type": "ephemeral"} // Claude caches only when asked
	}

	var messages []message
	if req.System != "" {
		messages = append(messages, message{Role: "system", Content: req.System})
	}
	for _, m := range llm.Adapt(req.Messages, ep, llm.Rules{MaxID: 40, AnyID: true}) {
		switch m.Role {
		case core.RoleUser:
			messages = append(messages, user(m))
		case core.RoleAssistant:
			messages = append(messages, assistant(m, ep))
		case core.RoleTool:
			for _, r := range m.Results {
				messages = append(messages, message{Role: "tool", Content: r.Text, ToolCallID: r.Call})
			}
		}
	}
	body["messages"] = messages
	return body
}

func askForReasoning(body llm.Body, ep llm.Endpoint) {
	switch level := ep.Level(); {
	case level == "":
	case ep.Dialect == "openrouter" && level == "none":
		body["reasoning"] = llm.Body{"enabled": false}
	case ep.Dialect == "openrouter":
		body["reasoning"] = llm.Body{"effort": level}
	case ep.Dialect == "enable_thinking":
		body["enable_thinking"] = level != "none"
	case ep.Dialect == "thinking" && level == "none":
		body["thinking"] = llm.Body{"type": "disabled"}
	case ep.Dialect == "thinking" && !slices.Contains(ep.Efforts, level):
		body["thinking"] = llm.Body{"type": "enabled"}
	default:
		body["reasoning_effort"] = level
	}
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

// unsignedCall is what Gemini takes in place of a signature, on a call that it did not make.
const unsignedCall = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`

func assistant(m core.Message, ep llm.Endpoint) message {
	out := message{Role: "assistant"}
	if text := m.Text(); text != "" {
		out.Content = text
	}
	for _, p := range m.Parts {
		switch kept := llm.OpaqueAs[opaque](p); {
		case p.Kind == core.PartCall:
			c := call{ID: p.Call.ID, Type: "function"}
			c.Function.Name, c.Function.Arguments = p.Call.Name, p.Call.Args
			if kept.Extra == nil && ep.SignedCalls && len(out.ToolCalls) == 0 { // only the first is ever signed
				kept.Extra = json.RawMessage(unsignedCall)
			}
			if !ep.Omits("extra_content") {
				c.ExtraContent = kept.Extra
			}
			out.ToolCalls = append(out.ToolCalls, c)
		case p.Kind != core.PartReasoning:
		case kept.Details != nil && !ep.Omits("reasoning_details"):
			out.ReasoningDetails = kept.Details
		case kept.Field == "reasoning_content" || ep.PadReasoning:
			out.ReasoningContent = p.Text
		case kept.Field == "reasoning" && ep.IsLocal() && !ep.Omits("reasoning"):
			out.Reasoning = p.Text
		}
	}
	if ep.Omits("reasoning_content") {
		out.ReasoningContent = ""
	} else if ep.PadReasoning {
		out.ReasoningContent = cmp.Or(out.ReasoningContent, " ")
	}
	return out
}
