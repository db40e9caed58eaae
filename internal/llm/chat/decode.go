package chat

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/llm"
)

type chunk struct {
	Choices []struct {
		Delta        *delta          `json:"delta"`
		Message      *delta          `json:"message"` // from a server that does not stream
		FinishReason string          `json:"finish_reason"`
		Error        json.RawMessage `json:"error"`
	} `json:"choices"`
	Usage  *llm.OpenAIUsage `json:"usage"`
	Error  json.RawMessage  `json:"error"`
	Object string           `json:"object"`
}

type delta struct {
	Content          string           `json:"content"`
	Refusal          string           `json:"refusal"`
	Reasoning        string           `json:"reasoning"`
	ReasoningContent string           `json:"reasoning_content"`
	ReasoningDetails []map[string]any `json:"reasoning_details"`
	ToolCalls        []callDelta      `json:"tool_calls"`
}

type callDelta struct {
	Index    int    `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type decoder struct {
	*llm.Draft
	calls     map[int]*llm.Block // the newest at each index
	inContent bool
	details   []map[string]any
	// closing is set by a frame that a server sends only at the end of a reply.
	closing bool
}

// Decoder implements [llm.Format].
func (Format) Decoder(draft *llm.Draft) func([]byte) error {
	return (&decoder{Draft: draft, calls: map[int]*llm.Block{}}).decode
}

func (d *decoder) decode(data []byte) error {
	if string(data) == "[DONE]" {
		// Alone it proves nothing: a proxy also sends it when its upstream broke off.
		d.Closed, d.Whole = true, d.Whole || d.closing || len(d.calls) > 0
		d.keepReasoning()
		return nil
	}
	var c chunk
	if err := llm.Unmarshal(data, &c); err != nil {
		return err
	}
	if llm.Present(c.Error) || c.Object == "error" {
		return llm.ParseError(0, data)
	}
	d.Usage = c.Usage.Over(d.Usage)
	if len(c.Choices) == 0 {
		d.closing = c.Usage != nil
		return nil
	}
	choice := c.Choices[0]
	if llm.Present(choice.Error) {
		return llm.ParseError(0, choice.Error)
	}
	if choice.Delta != nil {
		d.add(choice.Delta)
	} else if choice.Message != nil && len(d.Blocks) == 0 {
		d.add(choice.Message)
		choice.FinishReason = cmp.Or(choice.FinishReason, "stop")
	}
	return d.finish(choice.FinishReason)
}

// finish ignores whether the reason is "stop" or "tool_calls": servers mix them
// up, and the calls speak for themselves.
func (d *decoder) finish(reason string) error {
	switch strings.ToLower(reason) {
	case "":
		return nil
	case "error", "network_error", "abort", "insufficient_system_resource":
		return errors.New("the server broke off the reply (" + reason + ")")
	case "length", "max_tokens", "model_length":
		d.Stop = core.StopLength
	case "content_filter", "sensitive":
		d.Stop = core.StopFiltered
	}
	d.Whole = true
	d.keepReasoning()
	return nil
}

func (d *decoder) add(delta *delta) {
	if text := cmp.Or(delta.ReasoningContent, delta.Reasoning); text != "" {
		d.inContent = d.inContent || delta.ReasoningContent != ""
		d.Write(d.Only(core.PartReasoning), text)
	}
	for _, detail := range delta.ReasoningDetails {
		d.addDetail(detail)
	}
	if text := delta.Content + delta.Refusal; text != "" {
		d.Write(d.Only(core.PartText), text)
	}
	for _, c := range delta.ToolCalls {
		d.addCall(c)
	}
}

func (d *decoder) addCall(c callDelta) {
	args := string(c.Function.Arguments) // an object, from some servers
	if args == "" || args == "null" || args[0] == '"' {
		args = ""
		_ = json.Unmarshal(c.Function.Arguments, &args)
	}
	b := d.calls[c.Index]
	if b == nil || beginsAnother(b, c, args) {
		b = d.Add(core.PartCall)
		d.calls[c.Index] = b
	}
	b.ID, b.Name = cmp.Or(b.ID, c.ID), cmp.Or(b.Name, c.Function.Name)
	d.Write(b, args)
	if llm.Present(c.ExtraContent) {
		b.Opaque = llm.Opaque(opaque{Extra: c.ExtraContent})
	}
}

// beginsAnother tells a new call from more of the last one. The index cannot: some
// servers give every call index 0. Nor can the id or the name alone: some repeat
// them on every piece, and some give two calls the same.
func beginsAnother(b *llm.Block, c callDelta, args string) bool {
	if c.Function.Name == "" || b.Name == "" {
		return false
	}
	newID := c.ID != "" && c.ID != b.ID
	return c.Function.Name != b.Name || newID && b.Text() == "" ||
		(newID || strings.HasPrefix(args, "{")) && json.Valid([]byte(b.Text()))
}

// addDetail joins the pieces in which OpenRouter streams one signed block.
func (d *decoder) addDetail(detail map[string]any) {
	if n := len(d.details) - 1; n >= 0 {
		last := d.details[n]
		for _, key := range []string{"text", "summary"} {
			lastIndex, _ := last["index"].(float64)
			index, _ := detail["index"].(float64)
			signature, _ := last["signature"].(string)
			if kind := "reasoning." + key; last["type"] == kind && detail["type"] == kind && lastIndex == index && signature == "" {
				before, _ := last[key].(string)
				more, _ := detail[key].(string)
				maps.Copy(last, detail)
				last[key] = before + more
				return
			}
		}
	}
	if detail != nil {
		d.details = append(d.details, detail)
	}
}

func (d *decoder) keepReasoning() {
	kept := opaque{InContent: d.inContent}
	if d.details != nil {
		kept.Details = llm.Opaque(d.details)
	}
	if d.inContent || d.details != nil {
		d.Only(core.PartReasoning).Opaque = llm.Opaque(kept)
	}
}
