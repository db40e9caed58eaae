// Package tools turns typed functions into tools, and groups tools into toolsets.
package tools

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/talaria/talaria/core"
)

// New makes a tool whose arguments are the fields of the struct T. A field is
// required unless its json tag has omitempty; its jsonschema tag describes it and
// its enum tag lists its values, separated by commas. effects may be nil. New
// panics if T has no JSON schema.
func New[T any](
	name, description string,
	effects func(core.Invocation, T) (core.Effects, error),
	run func(context.Context, core.Invocation, T) (core.Output, error),
) core.Tool {
	schema, err := jsonschema.For[T](nil)
	if err != nil || schema.Type != "object" {
		panic(fmt.Sprintf("tool %s: its arguments must be a struct with a JSON schema: %v", name, err))
	}
	data, _ := json.Marshal(portable(schema, reflect.TypeFor[T]())) // strings, slices and maps of them
	return core.Tool{
		ToolSpec: core.ToolSpec{Name: name, Description: description, Schema: data},
		Effects: func(inv core.Invocation) (core.Effects, error) {
			args, err := decode[T](schema, inv.Args)
			if err != nil || effects == nil {
				return core.Effects{}, err
			}
			return effects(inv, args)
		},
		Run: func(ctx context.Context, inv core.Invocation) (core.Output, error) {
			args, err := decode[T](schema, inv.Args)
			if err != nil {
				return core.Output{}, err
			}
			return run(ctx, inv, args)
		},
	}
}

// wireSchema is the part of JSON Schema that every provider understands.
type wireSchema struct {
	Type        string      `json:"type,omitempty"`
	Description string      `json:"description,omitempty"`
	Enum        []any       `json:"enum,omitempty"`
	Items       *wireSchema `json:"items,omitempty"`
	// Properties keeps the struct's order, in which models write the arguments.
	Properties json.RawMessage `json:"properties,omitempty"`
	Required   []string        `json:"required,omitempty"`
}

// portable gives s one type for each value and the enums of t's tags, and
// returns the form that is sent.
func portable(s *jsonschema.Schema, t reflect.Type) *wireSchema {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if i := slices.IndexFunc(s.Types, func(name string) bool { return name != "null" }); i >= 0 {
		s.Type, s.Types = s.Types[i], nil
	}
	out := &wireSchema{Type: s.Type, Description: s.Description, Enum: s.Enum, Required: s.Required}
	if s.Items != nil {
		out.Items = portable(s.Items, t.Elem())
	}
	if s.Type != "object" || t.Kind() != reflect.Struct {
		return out
	}
	var properties []string
	for _, f := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if name == "" {
			name = f.Name
		}
		property := s.Properties[name]
		if property == nil {
			continue
		}
		for value := range strings.FieldsFuncSeq(f.Tag.Get("enum"), func(r rune) bool { return r == ',' }) {
			property.Enum = append(property.Enum, value)
		}
		data, _ := json.Marshal(portable(property, f.Type))
		properties = append(properties, fmt.Sprintf("%q:%s", name, data))
	}
	out.Properties = json.RawMessage("{" + strings.Join(properties, ",") + "}")
	return out
}

// Looks gives the effects of a tool that changes nothing.
func Looks[T any](core.Invocation, T) (core.Effects, error) {
	return core.Effects{Repeatable: true, Concurrent: true}, nil
}
