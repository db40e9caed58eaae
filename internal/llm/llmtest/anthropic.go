package llmtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
)

type anthropicBlock struct {
	Type, Text, ID, Name      string
	Thinking, Signature, Data string
	Input, Content            json.RawMessage
	ToolUseID                 string          `json:"tool_use_id"`
	IsError                   bool            `json:"is_error"`
	Cache                     json.RawMessage `json:"cache_control"`
	Source                    struct {
		Type, Data string
		MediaType  string `json:"media_type"`
	}
}

func parseAnthropic(r *Request) error {
	var body struct {
		Model      string
		MaxTokens  int                   `json:"max_tokens"`
		ToolChoice struct{ Type string } `json:"tool_choice"`
		System     json.RawMessage
		Messages   []struct {
			Role    string
			Content json.RawMessage
		}
		Tools []struct {
			Name   string
			Schema json.RawMessage `json:"input_schema"`
		}
	}
	err := json.Unmarshal(r.Body, &body)
	switch {
	case r.Header.Get("Anthropic-Version") == "" || body.MaxTokens < 1:
		return errors.New("anthropic-version and max_tokens are required")
	case bytes.Count(r.Body, []byte(`"cache_control":`)) > 4:
		return errors.New("a maximum of 4 blocks with cache_control may be provided")
	}
	r.Model, r.TextOnly = body.Model, body.ToolChoice.Type == "none"
	for _, t := range body.Tools {
		err = errors.Join(err, r.addTool(t.Name, t.Schema))
	}
	var system Message
	err = errors.Join(err, r.addBlocks(&system, body.System))
	r.System = system.Text
	for i, in := range body.Messages {
		m, results := Message{Role: in.Role}, len(r.Messages)
		if problem := r.addBlocks(&m, in.Content); problem != nil {
			return fmt.Errorf("messages.%d: %w", i, problem)
		}
		if results == len(r.Messages) || m.Text != "" {
			r.Messages = append(r.Messages, m)
		}
	}
	return err
}

// addBlocks fills m, and adds any results straight to the request.
func (r *Request) addBlocks(m *Message, content json.RawMessage) error {
	blocks, err := textOrParts(content, func(text string) anthropicBlock { return anthropicBlock{Type: "text", Text: text} })
	for _, b := range blocks {
		switch assistant := m.Role == "assistant"; {
		case b.Type == "text":
			err = errors.Join(err, m.addText(b.Text))
		case b.Type == "image" && !assistant:
			err = errors.Join(err, m.addImage("data:"+b.Source.MediaType+";base64,"+b.Source.Data))
		case b.Type == "tool_use" && assistant:
			m.Calls = append(m.Calls, Call{b.ID, b.Name, string(b.Input)})
		case b.Type == "thinking" && assistant && b.Cache == nil:
			if m.Reasoning += b.Thinking; b.Signature != sign(r.Model, b.Thinking) {
				return errors.New("invalid `signature` in `thinking` block")
			}
		case b.Type == "redacted_thinking" && assistant && b.Cache == nil:
		case b.Type == "tool_result" && m.Role == "user" && m.Text == "":
			result := Message{Role: "tool", CallID: b.ToolUseID}
			err = errors.Join(err, r.addBlocks(&result, b.Content))
			r.Messages = append(r.Messages, result)
		default:
			return fmt.Errorf("a %s block cannot stand here", b.Type)
		}
	}
	return err
}

func streamAnthropic(r Request, reply Reply) (content, finish []object) {
	content = []object{{"type": "message_start", "message": object{"role": "assistant", "content": []any{}, "usage": object{
		"input_tokens": r.InputTokens() - CachedTokens, "cache_read_input_tokens": CachedTokens, "output_tokens": 1,
	}}}}
	index := 0
	add := func(start object, deltaType, field, text string, last ...object) {
		var deltas []object
		for _, piece := range halves(text) {
			deltas = append(deltas, object{"type": deltaType, field: piece})
		}
		content = append(content, object{"type": "content_block_start", "index": index, "content_block": start})
		for _, delta := range append(deltas, last...) {
			content = append(content, object{"type": "content_block_delta", "index": index, "delta": delta})
		}
		content = append(content, object{"type": "content_block_stop", "index": index})
		index++
	}
	if reply.Reasoning != "" {
		add(object{"type": "thinking", "thinking": "", "signature": ""}, "thinking_delta", "thinking", reply.Reasoning,
			object{"type": "signature_delta", "signature": sign(r.Model, reply.Reasoning)})
	}
	if reply.Text != "" {
		add(object{"type": "text", "text": ""}, "text_delta", "text", reply.Text)
	}
	reason := "end_turn"
	for _, call := range reply.Calls {
		reason = "tool_use"
		add(object{"type": "tool_use", "id": call.ID, "name": call.Name, "input": object{}}, "input_json_delta", "partial_json", call.Args)
	}
	if reply.Truncated {
		reason = "max_tokens"
	}
	return content, []object{
		{"type": "message_delta", "delta": object{"stop_reason": reason}, "usage": object{"output_tokens": OutputTokens}},
		{"type": "message_stop"},
	}
}
