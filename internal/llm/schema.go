package llm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"
)

// maxRefs bounds how many references are expanded in one schema, as they can be cyclic.
const maxRefs = 50

var geminiKeywords = strings.Fields("type description enum items properties required anyOf nullable minimum maximum minItems maxItems")

var schemas sync.Map // schemaKey to json.RawMessage

type schemaKey struct {
	schema string
	gemini bool
}

// Schema rewrites a tool's schema into what the model's family accepts. One that
// needs no change keeps its bytes, and so the order of its properties.
func (e Endpoint) Schema(schema json.RawMessage) json.RawMessage {
	key := schemaKey{string(schema), e.Is("gemini")}
	if done, ok := schemas.Load(key); ok {
		return done.(json.RawMessage)
	}
	var root map[string]any
	if json.Unmarshal(schema, &root) != nil || root == nil {
		root = map[string]any{}
	}
	before := Opaque(root)
	r := schemaRewriter{root: root, gemini: key.gemini}
	rewritten := r.rewrite(root)
	if rewritten["type"] = "object"; rewritten["properties"] == nil {
		rewritten["properties"] = map[string]any{}
	}
	if after := Opaque(rewritten); !bytes.Equal(before, after) {
		schema = after
	}
	schemas.Store(key, schema)
	return schema
}

type schemaRewriter struct {
	root   map[string]any
	gemini bool
	refs   int
}

func (r *schemaRewriter) rewrite(value any) map[string]any {
	source, _ := value.(map[string]any)
	s := map[string]any{}
	if maps.Copy(s, source); r.gemini {
		r.simplify(s)
	}
	if types, _ := s["type"].([]any); s["items"] == nil && (s["type"] == "array" || slices.Contains(types, any("array"))) {
		s["items"] = map[string]any{}
	}
	for key, child := range s {
		switch child := child.(type) {
		case map[string]any:
			switch key {
			case "items", "additionalProperties":
				s[key] = r.rewrite(child)
			case "properties", "$defs", "definitions":
				named := map[string]any{}
				for _, name := range slices.Sorted(maps.Keys(child)) {
					named[name] = r.rewrite(child[name])
				}
				s[key] = named
			}
		case []any:
			if key == "anyOf" || key == "oneOf" || key == "allOf" {
				options := make([]any, len(child))
				for i, option := range child {
					options[i] = r.rewrite(option)
				}
				s[key] = options
			}
		}
	}
	return s
}

// simplify reduces one schema to the subset of OpenAPI that Gemini takes.
func (r *schemaRewriter) simplify(s map[string]any) {
	if ref, ok := s["$ref"].(string); ok && r.refs < maxRefs {
		r.refs++
		target := r.root
		for name := range strings.SplitSeq(strings.TrimPrefix(ref, "#/"), "/") {
			target, _ = target[name].(map[string]any)
		}
		maps.Copy(s, target)
	}
	if options, ok := s["oneOf"]; ok {
		s["anyOf"] = options
	}
	if value, ok := s["const"]; ok {
		s["enum"] = []any{value}
	}
	if types, ok := s["type"].([]any); ok {
		s["type"], s["nullable"] = "string", slices.Contains(types, any("null"))
		if i := slices.IndexFunc(types, func(t any) bool { return t != "null" }); i >= 0 {
			s["type"] = types[i]
		}
	}
	if values, ok := s["enum"].([]any); ok && slices.ContainsFunc(values, func(v any) bool { _, text := v.(string); return !text }) {
		delete(s, "enum") // it takes only strings
	}
	if required, ok := s["required"].([]any); ok {
		properties, _ := s["properties"].(map[string]any)
		s["required"] = slices.DeleteFunc(slices.Clone(required), func(v any) bool {
			name, _ := v.(string)
			return properties[name] == nil
		})
	}
	if s["type"] == nil && s["anyOf"] == nil {
		if s["type"] = "string"; s["properties"] != nil {
			s["type"] = "object"
		}
	}
	maps.DeleteFunc(s, func(key string, _ any) bool { return !slices.Contains(geminiKeywords, key) })
}
