package llmtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
)

type responsesItem struct {
	Type, ID, Role, Phase string
	Namespace             string
	Name, Arguments       string
	CallID                string `json:"call_id"`
	Output                string
	Encrypted             string `json:"encrypted_content"`
	Summary               []struct{ Type, Text string }
	Content               []struct {
		Type, Text, Detail string
		ImageURL           string `json:"image_url"`
	}
}

type responsesTool struct {
	Name       string
	Parameters json.RawMessage
}

func parseResponses(r *Request) error {
	var body struct {
		Model, Instructions string
		ToolChoice          string `json:"tool_choice"`
		Input               []json.RawMessage
		Tools               []struct {
			responsesTool
			Tools []responsesTool // of a namespace
		}
	}
	err := json.Unmarshal(r.Body, &body)
	r.Model, r.System, r.TextOnly = body.Model, body.Instructions, body.ToolChoice == "none"
	for _, t := range body.Tools {
		if t.Tools == nil {
			t.Tools = []responsesTool{t.responsesTool}
		}
		for _, member := range t.Tools {
			err = errors.Join(err, r.addTool(member.Name, member.Parameters))
		}
	}
	afterReasoning := false
	for i, raw := range body.Input {
		var it responsesItem
		if problem := errors.Join(strictly(raw, &it), r.addItem(&it)); problem != nil {
			return fmt.Errorf("input[%d]: %w", i, problem)
		}
		if afterReasoning && r.Last().Role != "assistant" {
			return fmt.Errorf("input[%d]: a reasoning item was provided without its required following item", i-1)
		}
		afterReasoning = it.Type == "reasoning"
	}
	return err
}

func (r *Request) addItem(it *responsesItem) (err error) {
	switch {
	case it.Type == "function_call_output":
		r.Messages = append(r.Messages, Message{Role: "tool", CallID: it.CallID, Text: it.Output})
		return nil
	case it.Role == "user":
		r.Messages = append(r.Messages, Message{Role: "user"})
	case len(r.Messages) == 0 || r.Last().Role != "assistant":
		r.Messages = append(r.Messages, Message{Role: "assistant"})
	}
	m := &r.Messages[len(r.Messages)-1]
	switch it.Type {
	case "function_call":
		m.Calls = append(m.Calls, Call{it.CallID, it.Name, it.Arguments})
	case "reasoning":
		switch {
		case it.Encrypted == "":
			return fmt.Errorf("item with id %q not found: items are not persisted when store is false", it.ID)
		case len(it.Summary) != 1 || it.Encrypted != sign(r.Model, it.Summary[0].Text):
			return errors.New("invalid_encrypted_content: the encrypted content could not be verified")
		}
		m.Reasoning += it.Summary[0].Text
	case "message":
		for _, c := range it.Content {
			switch m.Role + " " + c.Type {
			case "user input_text", "assistant output_text":
				err = errors.Join(err, m.addText(c.Text))
			case "user input_image":
				err = errors.Join(err, m.addImage(c.ImageURL))
			default:
				return fmt.Errorf("a %s message cannot have %s content", m.Role, c.Type)
			}
		}
	default:
		return fmt.Errorf("unknown type %q", it.Type)
	}
	return err
}

func streamResponses(r Request, reply Reply) (content, finish []object) {
	content = []object{{"type": "response.created", "response": object{"status": "in_progress"}}}
	var output []object
	add := func(start object, deltaType, text string, rest object) {
		index := len(output)
		start["id"] = fmt.Sprint("item_", len(r.Messages), "_", index)
		empty := maps.Clone(start)
		maps.Copy(empty, map[any]object{"reasoning": {"summary": []object{}}, "message": {"content": []object{}}, "function_call": {"arguments": ""}}[start["type"]])
		content = append(content, object{"type": "response.output_item.added", "output_index": index, "item": empty})
		for _, piece := range halves(text) {
			content = append(content, object{"type": deltaType, "output_index": index, "item_id": start["id"], "delta": piece})
		}
		maps.Copy(rest, start)
		content, output = append(content, object{"type": "response.output_item.done", "output_index": index, "item": rest}), append(output, rest)
	}
	if reply.Reasoning != "" {
		add(object{"type": "reasoning"}, "response.reasoning_summary_text.delta", reply.Reasoning,
			object{"summary": []object{{"type": "summary_text", "text": reply.Reasoning}}, "encrypted_content": sign(r.Model, reply.Reasoning)})
	}
	if reply.Text != "" {
		add(object{"type": "message", "role": "assistant"}, "response.output_text.delta", reply.Text,
			object{"content": []object{{"type": "output_text", "text": reply.Text}}})
	}
	for _, call := range reply.Calls {
		add(object{"type": "function_call", "call_id": call.ID, "name": call.Name}, "response.function_call_arguments.delta", call.Args,
			object{"arguments": call.Args})
	}
	response := object{"id": fmt.Sprint("resp_", len(r.Messages)), "status": "completed", "output": output, "error": nil, "usage": object{
		"input_tokens": r.InputTokens(), "output_tokens": OutputTokens, "total_tokens": r.InputTokens() + OutputTokens,
		"input_tokens_details": object{"cached_tokens": CachedTokens},
	}}
	if reply.Truncated {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	return content, []object{{"type": fmt.Sprint("response.", response["status"]), "response": response}}
}
