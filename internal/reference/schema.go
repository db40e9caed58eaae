package reference

import (
	"encoding/json"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/talaria/talaria/internal/front/api"
)

// recordSchema records the fields of some JSON, and if the user sends it, those that are required.
func (d *description) recordSchema(name string, s *jsonschema.Schema, sent bool) {
	if s == nil {
		return
	}
	for _, kind := range kindsOf(s) {
		d.fact("%s %s", name, kind)
	}
	for _, value := range s.Enum {
		d.fact("%s = %v", name, value)
	}
	for _, field := range s.Required {
		if sent {
			d.fact("%s%s%s", name, requires, field)
		}
	}
	for field, inner := range s.Properties {
		d.recordSchema(name+"."+field, inner, sent)
	}
	d.recordSchema(name+"[]", s.Items, sent)
}

func kindsOf(s *jsonschema.Schema) (kinds []string) {
	for _, kind := range append([]string{s.Type}, s.Types...) {
		if kind != "" && kind != "null" {
			kinds = append(kinds, kind)
		}
	}
	if kinds == nil {
		return []string{"any"}
	}
	return kinds
}

// operation is the part of an OpenAPI document that describes one route.
type operation struct {
	Security    []struct{ Key []string }
	Parameters  []struct{ Name, In string }
	RequestBody body
	Responses   map[string]body
}

type body struct {
	Content map[string]struct{ Schema *jsonschema.Schema }
}

func (d *description) routes() error {
	document, err := api.OpenAPI()
	if err != nil {
		return err
	}
	var parsed struct {
		Paths      map[string]map[string]operation
		Components struct{ Responses map[string]body }
	}
	data, err := json.Marshal(document)
	if err == nil {
		err = json.Unmarshal(data, &parsed)
	}
	for path, methods := range parsed.Paths {
		for method, op := range methods {
			d.recordRoute("route "+path+" "+strings.ToUpper(method), op)
		}
	}
	d.recordSchema("route error", parsed.Components.Responses["error"].Content["application/json"].Schema, false)
	return err
}

func (d *description) recordRoute(name string, op operation) {
	for _, needed := range op.Security {
		d.fact("%s request%sa key %s", name, requires, needed.Key)
	}
	for _, p := range op.Parameters {
		if p.In != "path" {
			d.fact("%s %s %s", name, p.In, p.Name)
		}
	}
	d.fact("%s request served", name)
	d.recordSchema(name+" request", op.RequestBody.Content["application/json"].Schema, true)
	delete(op.Responses, "default")
	for status, answer := range op.Responses {
		d.fact("%s status %s", name, status)
		d.recordSchema(name+" answer", answer.Content["application/json"].Schema, false)
		if _, streams := answer.Content["text/event-stream"]; streams {
			d.fact("%s streams", name)
		}
	}
}
