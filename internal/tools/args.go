package tools

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// decode checks a model's arguments against the schema. It forgives a slip whose
// meaning is certain, such as "5" for 5, and explains any other.
func decode[T any](schema *jsonschema.Schema, data []byte) (args T, err error) {
	value, ok := parse(string(data))
	if !ok {
		return args, fmt.Errorf("the arguments are not valid JSON")
	}
	if value, err = conform(schema, value, "the call"); err != nil {
		return args, err
	}
	if data, err = json.Marshal(value); err == nil {
		err = json.Unmarshal(data, &args)
	}
	return args, err
}

func parse(text string) (value any, ok bool) {
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	ok = json.Valid([]byte(text)) && dec.Decode(&value) == nil
	return value, ok
}

func conform(s *jsonschema.Schema, value any, name string) (any, error) {
	if text, ok := value.(string); ok && s.Type != "string" && s.Type != "" {
		if parsed, ok := parse(text); ok {
			value = parsed
		} else if parsed, ok := parse(strings.ToLower(text)); ok { // Python's True
			value = parsed
		}
	}
	switch v := value.(type) {
	case map[string]any:
		if s.Type == "object" {
			return v, conformObject(s, v, name)
		}
	case []any:
		if s.Type == "array" {
			return v, conformItems(s, v, name)
		}
	case json.Number:
		switch number, _ := v.Float64(); {
		case s.Type == "string":
			return conform(s, v.String(), name)
		case s.Type == "number", s.Type == "integer" && !strings.ContainsAny(v.String(), ".eE"):
			return v, nil
		case s.Type == "integer" && number == float64(int64(number)):
			return json.Number(strconv.FormatInt(int64(number), 10)), nil
		}
	case bool:
		if s.Type == "boolean" {
			return v, nil
		}
	case string:
		if len(s.Enum) > 0 && !slices.Contains(s.Enum, value) {
			return nil, fmt.Errorf("%s must be one of %v", name, s.Enum)
		}
		if s.Type == "string" {
			return v, nil
		}
	}
	if s.Type == "" {
		return value, nil
	}
	return nil, fmt.Errorf("%s must be of type %s", name, s.Type)
}

func conformObject(s *jsonschema.Schema, object map[string]any, name string) (err error) {
	for _, key := range slices.Sorted(maps.Keys(object)) {
		property, required := s.Properties[key], slices.Contains(s.Required, key)
		switch value := object[key]; {
		case s.Properties == nil: // a free-form map
		case value == nil, value == "" && !required && property != nil && (property.Type != "string" || property.Enum != nil):
			delete(object, key)
		case property == nil:
			return fmt.Errorf("%s has no argument %q; its arguments are: %s", name, key, strings.Join(s.PropertyOrder, ", "))
		default:
			if object[key], err = conform(property, value, key); err != nil {
				return err
			}
		}
	}
	for _, key := range s.Required {
		if _, ok := object[key]; !ok {
			return fmt.Errorf("%s lacks the required argument %q", name, key)
		}
	}
	return nil
}

func conformItems(s *jsonschema.Schema, items []any, name string) (err error) {
	for i := 0; i < len(items) && err == nil && s.Items != nil; i++ {
		items[i], err = conform(s.Items, items[i], fmt.Sprintf("%s[%d]", name, i))
	}
	return err
}
