package llm

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/talaria/talaria/core"
)

// wire is a [core.Message]'s Wire: all that a request's bytes depend on, besides the log.
type wire struct {
	Path     string `json:"path"`
	Provider string `json:"provider"`
	Model    string `json:"model"`
	Local    bool   `json:"local,omitempty"`
	Facts
	Quirks
	Blind       bool           `json:"blind,omitempty"`
	NoOpaque    bool           `json:"no_opaque,omitempty"`
	Namespace   bool           `json:"namespace,omitempty"`
	Asks        string         `json:"dialect,omitempty"`
	Effort      string         `json:"effort,omitempty"`
	Temperature *float64       `json:"temperature,omitempty"`
	MaxTokens   int            `json:"max_tokens,omitempty"`
	Extra       map[string]any `json:"extra,omitempty"`

	Room  int  `json:"room,omitempty"`  // to which it was fitted
	Mixed bool `json:"mixed,omitempty"` // it had a mixture's advice
}

func (e Endpoint) wire() json.RawMessage {
	e.Price = nil
	return Opaque(wire{
		Path: e.Format.Path(), Provider: e.Provider, Model: e.Model, Local: e.IsLocal(), Facts: e.Facts, Quirks: e.Quirks,
		Blind: e.NoImages, NoOpaque: e.Unsigned, Namespace: e.ToolNamespace, Asks: e.Dialect,
		Effort: e.Effort, Temperature: e.Temperature, MaxTokens: e.MaxTokens, Extra: e.Extra,
	})
}

// amend records what a wrapper did to the request for a reply.
func amend(reply *core.Message, change func(*wire)) {
	var w wire
	if json.Unmarshal(reply.Wire, &w) == nil {
		change(&w)
		reply.Wire = Opaque(w)
	}
}

// Replay builds again the body of the request that led to a reply.
func Replay(req core.Request, reply core.Message, formats ...Format) ([]byte, error) {
	var w wire
	if json.Unmarshal(reply.Wire, &w) != nil {
		return nil, errors.New("that reply did not come from a provider through Talaria, so there is no request to show")
	}
	ep := Endpoint{
		Provider: w.Provider, Model: w.Model, Facts: w.Facts, Quirks: w.Quirks,
		Effort: w.Effort, Temperature: w.Temperature, MaxTokens: w.MaxTokens, Extra: w.Extra,
	}
	ep.NoImages, ep.Unsigned, ep.ToolNamespace, ep.Dialect = w.Blind, w.NoOpaque, w.Namespace, w.Asks
	if !w.Local {
		ep.BaseURL = "https://remote.invalid"
	}
	if w.Mixed {
		req.Messages = advised(req.Messages, reply)
	}
	if w.Room > 0 {
		req = fit(req, w.Room)
	}
	for _, format := range formats {
		if format.Path() == w.Path {
			return format.Encode(req, ep).JSON(ep)
		}
	}
	return nil, fmt.Errorf("unknown wire format %q: a newer Talaria may have written it", w.Path)
}
