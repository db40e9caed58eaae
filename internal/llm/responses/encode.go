// Package responses is the OpenAI Responses format. It is used without server
// state: each request carries the whole history, encrypted reasoning included.
package responses

import (
	"encoding/json"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

// Format implements [llm.Format].
type Format struct{ llm.Bearer }

// namespace groups the tools for the servers that demand a group.
const namespace = "talaria"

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
	Namespace string    `json:"namespace,omitempty"`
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

// Encode implements [llm.Format].
func (Format) Encode(req core.Request, ep llm.Endpoint) llm.Body {
	body := llm.Body{"model": ep.Model, "stream": true, "store": false, "instructions": req.System}
	if req.Session != "" {
		body["prompt_cache_key"] = req.Session
	}
	if limit := ep.OutputCap(0); limit > 0 {
		body["max_output_tokens"] = limit
	}
	if ep.Reasons == nil || *ep.Reasons {
		body["include"] = []string{"reasoning.encrypted_content"}
	}
	if level := ep.Level(); level == "none" || level != "" && ep.Omits("summary") {
		body["reasoning"] = llm.Body{"effort": level}
	} else if level != "" {
		body["reasoning"] = llm.Body{"effort": level, "summary": "auto"}
	}
	var tools []tool
	for _, spec := range req.Tools {
		tools = append(tools, tool{Type: "function", Name: spec.Name, Description: spec.Description, Parameters: ep.Schema(spec.Schema)})
		if body["tools"] = tools; req.TextOnly {
			body["tool_choice"] = "none"
		}
	}
	if ep.ToolNamespace && tools != nil {
		body["tools"] = []llm.Body{{"type": "namespace", "name": namespace, "description": "The agent's tools.", "tools": tools}}
	}

	var input []item
	for _, m := range llm.Adapt(req.Messages, ep, llm.Rules{MaxID: 64}) {
		switch m.Role {
		case core.RoleUser:
			input = append(input, user(m))
		case core.RoleAssistant:
			input = append(input, assistant(m, ep)...)
		case core.RoleTool:
			for _, r := range m.Results {
				input = append(input, item{Type: "function_call_output", CallID: r.Call, Output: r.Text})
			}
		}
	}
	body["input"] = input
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

func assistant(m core.Message, ep llm.Endpoint) (items []item) {
	for _, p := range m.Parts {
		var it item
		switch kept := llm.OpaqueAs[opaque](p); {
		case p.Kind == core.PartText:
			it = item{Type: "message", Role: "assistant", Content: []content{{Type: "output_text", Text: p.Text}}}
			if !ep.Omits("phase") {
				it.Phase = kept.Phase
			}
		case p.Kind == core.PartCall:
			it = item{Type: "function_call", CallID: p.Call.ID, Name: p.Call.Name, Arguments: p.Call.Args}
			if ep.ToolNamespace {
				it.Namespace = namespace
			}
		case kept.Encrypted != "":
			it = item{Type: "reasoning", Summary: []content{}, Encrypted: kept.Encrypted}
			for _, c := range kept.Summary {
				if c.Text != "" {
					it.Summary = append(it.Summary, c)
				}
			}
			if ep.ReasoningIDs { // others would look the id up, and nothing is stored
				it.ID = kept.ID
			}
		default:
			continue
		}
		items = append(items, it)
	}
	for items[len(items)-1].Type == "reasoning" { // refused unless something follows it
		items = items[:len(items)-1]
	}
	return items
}
