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
		Delta        *delta           `json:"delta"`
		Message      *delta           `json:"message"` // from a server that does not stream
		FinishReason string           `json:"finish_reason"`
		Error        json.RawMessage  `json:"error"`
		Usage        *llm.OpenAIUsage `json:"usage"`
	} `json:"choices"`
	Groq struct {
		Usage *llm.OpenAIUsage `json:"usage"`
		Error json.RawMessage  `json:"error"`
	} `json:"x_groq"`
	Usage  *llm.OpenAIUsage `json:"usage"`
	Error  json.RawMessage  `json:"error"`
	Object string           `json:"object"`
}

type delta struct {
	Content          json.RawMessage  `json:"content"` // a string, or parts
	FunctionCall     *function        `json:"function_call"`
	Refusal          string           `json:"refusal"`
	Reasoning        string           `json:"reasoning"`
	ReasoningContent string           `json:"reasoning_content"`
	ReasoningDetails []map[string]any `json:"reasoning_details"`
	ToolCalls        []callDelta      `json:"tool_calls"`
}

type callDelta struct {
	Index        int             `json:"index"`
	ID           string          `json:"id"`
	Function     function        `json:"function"`
	ExtraContent json.RawMessage `json:"extra_content"`
}

type function struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

type decoder struct {
	*llm.Draft
	calls   map[int]*llm.Block // the newest at each index
	think   thinkFilter
	field   string // in which reasoning came
	details []map[string]any
	// closing is set by a frame that a server sends only at the end of a reply.
	closing bool
}

// Decoder implements [llm.Format].
func (Format) Decoder(draft *llm.Draft) func([]byte) error {
	return (&decoder{Draft: draft, think: thinkFilter{Draft: draft}, calls: map[int]*llm.Block{}}).decode
}

func (d *decoder) decode(data []byte) error {
	if string(data) == "[DONE]" {
		// Alone it proves nothing: a proxy also sends it when its upstream broke off.
		d.Closed, d.Whole = true, d.Whole || d.closing || len(d.calls) > 0
		d.wrapUp()
		return nil
	}
	var c chunk
	if err := llm.Unmarshal(data, &c); err != nil {
		return err
	}
	if llm.Present(c.Error) || c.Object == "error" {
		return llm.ParseError(0, data)
	}
	if llm.Present(c.Groq.Error) {
		return llm.ParseError(0, c.Groq.Error)
	}
	d.Usage = cmp.Or(c.Usage, c.Groq.Usage).Over(d.Usage)
	if len(c.Choices) == 0 {
		d.closing = c.Usage != nil
		return nil
	}
	choice := c.Choices[0]
	if llm.Present(choice.Error) {
		return llm.ParseError(0, choice.Error)
	}
	if d.Usage = choice.Usage.Over(d.Usage); choice.Delta != nil {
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
	switch kind, _, _ := strings.Cut(strings.ToLower(reason), ":"); kind {
	case "", "null":
		return nil
	case "model_context_window_exceeded":
		return llm.ParseError(0, []byte(kind))
	case "error", "network_error", "abort", "insufficient_system_resource", "function_call_filter", "malformed_function_call":
		return errors.New("the server broke off the reply (" + reason + ")")
	case "length", "max_tokens", "model_length":
		d.Stop = core.StopLength
	case "content_filter", "sensitive", "safety", "recitation":
		d.Stop = core.StopFiltered
	}
	d.Whole = true
	d.wrapUp()
	return nil
}

func (d *decoder) add(delta *delta) {
	if text := cmp.Or(delta.ReasoningContent, delta.Reasoning); text != "" {
		if d.field = "reasoning"; delta.ReasoningContent != "" {
			d.field = "reasoning_content"
		}
		d.Write(d.Only(core.PartReasoning), text)
	}
	for _, detail := range delta.ReasoningDetails {
		d.addDetail(detail)
	}
	readContent(delta.Content, d.think.write, func(text string) { d.Write(d.Only(core.PartReasoning), text) })
	d.think.write(delta.Refusal)
	for _, c := range delta.ToolCalls {
		d.addCall(c)
	}
	if delta.FunctionCall != nil && delta.ToolCalls == nil {
		d.addCall(callDelta{Function: *delta.FunctionCall})
	}
}

// readContent takes a string, or the text and thinking parts that Mistral sends.
func readContent(content json.RawMessage, text, thought func(string)) {
	var whole string
	if json.Unmarshal(content, &whole) == nil {
		text(whole)
		return
	}
	var parts []struct {
		Text     string
		Thinking json.RawMessage
	}
	_ = json.Unmarshal(content, &parts) // anything else holds no text
	for _, p := range parts {
		if text(p.Text); p.Thinking != nil && thought != nil {
			readContent(p.Thinking, thought, nil)
		}
	}
}

func (d *decoder) addCall(c callDelta) {
	args := llm.ArgsText(c.Function.Arguments)
	b := d.calls[c.Index]
	if b == nil || beginsAnother(b, c, args) {
		b = d.Add(core.PartCall)
		d.calls[c.Index] = b
	}
	b.ID, b.Name = cmp.Or(b.ID, c.ID), cmp.Or(b.Name, c.Function.Name)
	// Some servers send the whole arguments again at the end, or "{}" before them.
	switch have := b.Text(); {
	case args == have && json.Valid([]byte(have)):
	case have == "{}" && args != "":
		d.Settle(b, args)
	default:
		d.Write(b, args)
	}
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
		(newID || strings.HasPrefix(args, "{") && args != b.Text() && b.Text() != "{}") && json.Valid([]byte(b.Text()))
}

// addDetail joins the pieces in which OpenRouter streams one signed block.
func (d *decoder) addDetail(detail map[string]any) {
	d.Alive()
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

func (d *decoder) wrapUp() {
	d.think.flush()
	kept := opaque{Field: d.field}
	if d.details != nil {
		kept.Details = llm.Opaque(d.details)
	}
	if d.field != "" || d.details != nil {
		d.Only(core.PartReasoning).Opaque = llm.Opaque(kept)
	}
}
