// Package responses is the OpenAI Responses format. It is used without server
// state: each request carries the whole history, encrypted reasoning included.
package responses

import (
	"encoding/json"
	"net/http"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

// Format implements [llm.Format].
type Format struct{}

type request struct {
	Model        string   `json:"model"`
	Stream       bool     `json:"stream"`
	Store        bool     `json:"store"`
	Include      []string `json:"include,omitempty"`
	CacheKey     string   `json:"prompt_cache_key,omitempty"`
	Tools        []tool   `json:"tools,omitempty"`
	Instructions string   `json:"instructions,omitempty"`
	Input        []item   `json:"input"`
	ToolChoice   string   `json:"tool_choice,omitempty"`
}

type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	// Strict has to be sent: left out, it makes every optional argument required.
	Strict bool `json:"strict"`
}

// item is one element of the input or of the output.
type item struct {
	Type      string    `json:"type"`
	ID        string    `json:"id,omitempty"`
	Role      string    `json:"role,omitempty"`
	Phase     string    `json:"phase,omitempty"`
	Content   []content `json:"content,omitempty"`
	Summary   []content `json:"summary,omitzero"`
	Encrypted string    `json:"encrypted_content,omitempty"`
	CallID    string    `json:"call_id,omitempty"`
	Name      string    `json:"name,omitempty"`
	Arguments string    `json:"arguments,omitempty"`
	Output    string    `json:"output,omitempty"`
}

type content struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitempty"`
	Refusal  string `json:"refusal,omitempty"`
	ImageURL string `json:"image_url,omitempty"`
	Detail   string `json:"detail,omitempty"`
}

// opaque is what this format keeps with a part.
type opaque struct {
	ID        string    `json:"id,omitempty"`
	Summary   []content `json:"summary,omitempty"`
	Encrypted string    `json:"encrypted_content,omitempty"`
	Phase     string    `json:"phase,omitempty"`
}

// Path implements [llm.Format].
func (Format) Path() string { return "responses" }

// Authorize implements [llm.Format].
func (Format) Authorize(h http.Header, ep llm.Endpoint) {
	if ep.Key != "" {
		h.Set("Authorization", "Bearer "+ep.Key)
	}
}

// Encode implements [llm.Format].
func (Format) Encode(req core.Request, ep llm.Endpoint) any {
	body := request{
		Model: ep.Model, Stream: true, Include: []string{"reasoning.encrypted_content"},
		CacheKey: req.Session, Instructions: req.System,
	}
	for _, spec := range req.Tools {
		body.Tools = append(body.Tools, tool{Type: "function", Name: spec.Name, Description: spec.Description, Parameters: spec.Schema})
	}
	if req.TextOnly && len(req.Tools) > 0 {
		body.ToolChoice = "none"
	}
	for _, m := range llm.Adapt(req.Messages, llm.Rules{Issuer: ep.Name(), MaxID: 64}) {
		switch m.Role {
		case core.RoleUser:
			body.Input = append(body.Input, user(m))
		case core.RoleAssistant:
			body.Input = append(body.Input, assistant(m)...)
		case core.RoleTool:
			for _, r := range m.Results {
				body.Input = append(body.Input, item{Type: "function_call_output", CallID: r.Call, Output: r.Text})
			}
		}
	}
	return body
}

func user(m core.Message) item {
	out := item{Type: "message", Role: "user"}
	for _, p := range m.Parts {
		if p.Kind == core.PartImage {
			out.Content = append(out.Content, content{Type: "input_image", ImageURL: llm.DataURL(*p.Image), Detail: "auto"})
		} else {
			out.Content = append(out.Content, content{Type: "input_text", Text: p.Text})
		}
	}
	return out
}

func assistant(m core.Message) (items []item) {
	for _, p := range m.Parts {
		switch kept := llm.OpaqueAs[opaque](p); {
		case p.Kind == core.PartText:
			items = append(items, item{Type: "message", Role: "assistant", Phase: kept.Phase, Content: []content{{Type: "output_text", Text: p.Text}}})
		case p.Kind == core.PartCall:
			items = append(items, item{Type: "function_call", CallID: p.Call.ID, Name: p.Call.Name, Arguments: p.Call.Args})
		case kept.Encrypted != "":
			// With no id: nothing is stored for one to refer to.
			items = append(items, item{Type: "reasoning", Summary: append([]content{}, kept.Summary...), Encrypted: kept.Encrypted})
		}
	}
	for items[len(items)-1].Type == "reasoning" { // refused unless something follows it
		items = items[:len(items)-1]
	}
	return items
}
