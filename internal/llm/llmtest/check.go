package llmtest

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var validName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// checkHistory holds the rules that all formats share, and those of a strict chat
// template: user and assistant take turns, and only an assistant follows results.
func checkHistory(r Request) error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("model and messages are required")
	}
	var waiting []string
	used, previous := map[string]bool{}, "assistant"
	for i, m := range r.Messages {
		switch {
		case m.Role == "tool" && !slices.Contains(waiting, m.CallID):
			return fmt.Errorf("message %d: the result %q answers no call of the message before", i, m.CallID)
		case m.Role != "tool" && len(waiting) > 0:
			return fmt.Errorf("message %d: the calls %v have no result", i, waiting)
		case m.Role != "tool" && (m.Role == "user") != (previous == "assistant"):
			return fmt.Errorf("message %d: %s cannot follow %s", i, m.Role, previous)
		case blank(m.Text) && m.Images == 0 && len(m.Calls) == 0:
			return fmt.Errorf("message %d is empty", i)
		}
		waiting = slices.DeleteFunc(waiting, func(id string) bool { return id == m.CallID })
		for _, call := range m.Calls {
			var args map[string]any
			switch {
			case used[call.ID] || call.ID == "" || r.Format != Chat && !validName.MatchString(call.ID):
				return fmt.Errorf("message %d: the call id %q is invalid or used twice", i, call.ID)
			case !validName.MatchString(call.Name):
				return fmt.Errorf("message %d: %q is no valid tool name", i, call.Name)
			case json.Unmarshal([]byte(call.Args), &args) != nil || args == nil:
				return fmt.Errorf("message %d: the arguments are not a JSON object", i)
			}
			used[call.ID], waiting = true, append(waiting, call.ID)
		}
		previous = m.Role
	}
	if previous == "assistant" || len(waiting) > 0 {
		return errors.New("the history must end with a user's message, or with a result for every call")
	}
	return nil
}

// strictly decodes JSON, and refuses fields that the target does not name.
func strictly(data []byte, target any) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(target)
}

// textOrParts decodes content that is either a string or a list.
func textOrParts[T any](data json.RawMessage, fromText func(string) T) (parts []T, err error) {
	var text *string
	if len(data) == 0 || json.Unmarshal(data, &text) == nil {
		if text != nil {
			parts = append(parts, fromText(*text))
		}
		return parts, nil
	}
	err = strictly(data, &parts)
	return parts, err
}

func (m *Message) addText(text string) error {
	if blank(text) {
		return errors.New("text content blocks must contain non-whitespace text")
	}
	m.Text = strings.TrimPrefix(m.Text+"\n\n"+text, "\n\n")
	return nil
}

func (m *Message) addImage(url string) error {
	kind, data, _ := strings.Cut(url, ";base64,")
	if _, err := base64.StdEncoding.DecodeString(data); err != nil || data == "" || len(data) > 5<<20 ||
		!slices.Contains([]string{"data:image/png", "data:image/jpeg", "data:image/gif", "data:image/webp"}, kind) {
		return errors.New("invalid image, or one over 5 MB")
	}
	m.Images++
	return nil
}

func (r *Request) addTool(name string, schema json.RawMessage) error {
	var root struct{ Type string }
	if json.Unmarshal(schema, &root) != nil || root.Type != "object" || !validName.MatchString(name) || slices.Contains(r.Tools, name) {
		return fmt.Errorf("the tool %q is invalid or listed twice", name)
	}
	r.Tools = append(r.Tools, name)
	var whole any
	_ = json.Unmarshal(schema, &whole) // it has just parsed
	return r.checkSchema(whole)
}

func (r *Request) is(family string) bool { return strings.Contains(r.Model, family) }

func (r *Request) checkSchema(value any) (err error) {
	s, _ := value.(object)
	properties, _ := s["properties"].(object)
	required, _ := s["required"].([]any)
	_, typeList := s["type"].([]any)
	switch {
	case s["type"] == "array" && s["items"] == nil:
		return errors.New("invalid schema: array schema missing items")
	case !r.is("gemini"):
	case typeList || s["const"] != nil || s["patternProperties"] != nil || s["$ref"] != nil:
		return errors.New("invalid JSON payload received: unknown name in function_declarations")
	case slices.ContainsFunc(required, func(name any) bool { return properties[fmt.Sprint(name)] == nil }):
		return errors.New("function_declarations.parameters.required: property is not defined")
	}
	for _, property := range properties {
		err = errors.Join(err, r.checkSchema(property))
	}
	if s["items"] != nil {
		err = errors.Join(err, r.checkSchema(s["items"]))
	}
	return err
}
