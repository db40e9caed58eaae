package llmtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
)

type chatMessage struct {
	Role             string
	Content          json.RawMessage
	Reasoning        string
	ReasoningContent string          `json:"reasoning_content"`
	ReasoningDetails json.RawMessage `json:"reasoning_details"`
	ToolCallID       string          `json:"tool_call_id"`
	ToolCalls        []struct {
		ID, Type     string
		Function     struct{ Name, Arguments string }
		ExtraContent *struct {
			Google struct {
				Signature string `json:"thought_signature"`
			}
		} `json:"extra_content"`
	} `json:"tool_calls"`
}

type chatPart struct {
	Type, Text string
	ImageURL   struct{ URL string } `json:"image_url"`
}

func parseChat(r *Request) error {
	var body struct {
		Model      string
		ToolChoice string `json:"tool_choice"`
		Messages   []json.RawMessage
		Tools      []struct {
			Function struct {
				Name       string
				Parameters json.RawMessage
			}
		}
	}
	err := json.Unmarshal(r.Body, &body)
	if body.Tools != nil && len(body.Tools) == 0 || body.ToolChoice != "" && body.Tools == nil {
		return errors.New("tools must not be empty, and tool_choice needs them")
	}
	r.Model, r.TextOnly = body.Model, body.ToolChoice == "none"
	for _, t := range body.Tools {
		err = errors.Join(err, r.addTool(t.Function.Name, t.Function.Parameters))
	}
	for i, raw := range body.Messages {
		m, problem := r.parseChatMessage(raw)
		switch {
		case problem != nil:
			return fmt.Errorf("messages[%d]: %w", i, problem)
		case m.Role == "system" && i == 0:
			r.System = m.Text
		case m.Role == "user", m.Role == "assistant", m.Role == "tool":
			r.Messages = append(r.Messages, m)
		default:
			return fmt.Errorf("messages[%d]: unexpected role %q", i, m.Role)
		}
	}
	return err
}

func (r *Request) parseChatMessage(raw []byte) (Message, error) {
	var in chatMessage
	if err := strictly(raw, &in); err != nil {
		return Message{}, err
	}
	m := Message{Role: in.Role, Reasoning: in.ReasoningContent, CallID: in.ToolCallID}
	if in.ToolCalls != nil && len(in.ToolCalls) == 0 {
		return m, errors.New("tool_calls must not be an empty array")
	}
	parts, err := textOrParts(in.Content, func(text string) chatPart { return chatPart{Type: "text", Text: text} })
	for _, p := range parts {
		switch {
		case p.Type == "text":
			err = errors.Join(err, m.addText(p.Text))
		case p.Type == "image_url" && m.Role == "user":
			err = errors.Join(err, m.addImage(p.ImageURL.URL))
		default:
			return m, fmt.Errorf("a %s message cannot have %s content", m.Role, p.Type)
		}
	}
	for _, c := range in.ToolCalls {
		if len(c.ID) > 40 || c.Type != "function" {
			return m, errors.New("a call needs the type function and an id of at most 40 characters")
		}
		m.Calls = append(m.Calls, Call{c.ID, c.Function.Name, c.Function.Arguments})
	}
	return m, errors.Join(err, r.checkVendor(in))
}

var mistralID = regexp.MustCompile(`^[a-zA-Z0-9]{9}$`)

// checkVendor applies the rules of the vendor whose model is named, in its own words.
func (r *Request) checkVendor(m chatMessage) error {
	switch {
	case r.is("mistral") && m.ReasoningContent != "":
		return errors.New("extra_forbidden: Extra inputs are not permitted: body messages assistant reasoning_content")
	case r.is("deepseek") && m.Role == "assistant" && m.ReasoningContent == "":
		return errors.New("the `reasoning_content` in the thinking mode must be passed back to the API")
	}
	for i, c := range m.ToolCalls {
		switch signed := c.ExtraContent != nil; {
		case r.is("mistral") && !mistralID.MatchString(c.ID):
			return fmt.Errorf("tool call id was %s but must be a-z, A-Z, 0-9, with a length of 9", c.ID)
		case !r.is("gemini") && signed:
			return errors.New("property 'extra_content' is unsupported")
		case r.is("gemini") && i == 0 && !signed:
			return errors.New("function call is missing a thought_signature in functionCall parts")
		case signed && !slices.Contains([]string{sign(r.Model, c.Function.Name), "skip_thought_signature_validator"}, c.ExtraContent.Google.Signature):
			return errors.New("invalid thought signature")
		}
	}
	return nil
}

func streamChat(r Request, reply Reply) (content, finish []object) {
	add := func(delta object) {
		content = append(content, object{"object": "chat.completion.chunk", "choices": []object{{"index": 0, "delta": delta, "finish_reason": nil}}})
	}
	add(object{"role": "assistant", "content": ""})
	for _, piece := range halves(reply.Reasoning) {
		if r.is("mistral") {
			add(object{"content": []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": piece}}}}})
		} else {
			add(object{"reasoning_content": piece})
		}
	}
	for _, piece := range halves(reply.Text) {
		add(object{"content": piece})
	}
	reason := "stop"
	for i, call := range reply.Calls {
		reason = "tool_calls"
		start := object{"index": i, "id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": ""}}
		if r.is("gemini") && i == 0 {
			start["extra_content"] = object{"google": object{"thought_signature": sign(r.Model, call.Name)}}
		}
		add(object{"tool_calls": []object{start}})
		for _, piece := range halves(call.Args) {
			add(object{"tool_calls": []object{{"index": i, "function": object{"arguments": piece}}}})
		}
	}
	if reply.Truncated {
		reason = "length"
	}
	return content, []object{
		{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": reason}}},
		{"choices": []object{}, "usage": object{
			"prompt_tokens": r.InputTokens(), "completion_tokens": OutputTokens,
			"prompt_tokens_details": object{"cached_tokens": CachedTokens},
		}},
	}
}

// The usage that the server reports with every reply.
const (
	OutputTokens = 20
	CachedTokens = 10
)

// InputTokens is the input that the server reports for the request, cached tokens included.
func (r Request) InputTokens() int { return len(r.Body)/4 + CachedTokens }
