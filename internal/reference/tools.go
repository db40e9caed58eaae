package reference

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/tools/recall"
)

// equipped are settings with which every tool is offered. Nothing that they name is used.
const equipped = `
agents: {claude: {command: claude}, codex: {command: codex}, pi: {command: pi}}
browser: {cdp_url: "ws://browser.invalid"}
tts: {provider: openai, api_key: unused}
image_gen: {provider: fal, api_key: unused}
video_gen: {provider: fal, api_key: unused}
`

// toolsets asks a runtime, whose home is also the PATH.
func (d *description) toolsets(ctx context.Context, home string) (err error) {
	for name, text := range map[string]string{"config.yaml": equipped, "python3": "", "python3.exe": ""} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(text), 0o700); err != nil {
			return err
		}
	}
	rt, err := talaria.Open(ctx, talaria.Options{Home: home, Chats: true, Model: core.ModelFunc(nil)})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, rt.Close()) }()
	d.tools.begin("Tools", "Each toolset's tools, as the model is told of them. An argument is text unless it says otherwise, and is required if it is in bold. [Tools](../tools.md) has their limits.")
	for _, set := range rt.Toolsets("cli") {
		if set.Needs != "" {
			return fmt.Errorf("the toolset %s needs %s; add that to equipped in internal/reference", set.Name, set.Needs)
		}
		for _, tool := range set.Tools {
			d.fact("toolset %s has %s", set.Name, tool)
		}
		err = cmp.Or(err, d.toolTable(set.Name, rt.Tools(set.Name)))
	}
	loose, failed := inNoToolset(ctx, rt)
	return cmp.Or(err, failed, d.toolTable("In no toolset", loose))
}

func inNoToolset(ctx context.Context, rt *talaria.Runtime) ([]core.ToolSpec, error) {
	id, err := rt.Create(ctx, talaria.SessionOptions{Dir: rt.Home(), Bare: true})
	if err != nil {
		return nil, err
	}
	log, err := rt.History(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	listed := slices.DeleteFunc(log[0].Body.(core.Setup).Tools, func(tool core.ToolSpec) bool {
		return slices.ContainsFunc(rt.Tools("all"), func(other core.ToolSpec) bool { return other.Name == tool.Name })
	})
	return append(listed, recall.Archive{}.Recall().ToolSpec), nil
}

func (d *description) toolTable(heading string, tools []core.ToolSpec) error {
	d.tools.table(heading, "Tool", "Description", "Arguments")
	for _, tool := range tools {
		var schema jsonschema.Schema
		if err := json.Unmarshal(tool.Schema, &schema); err != nil {
			return fmt.Errorf("%s: %w", tool.Name, err)
		}
		d.recordSchema("tool "+tool.Name, &schema, true)
		d.tools.row(code(tool.Name), tool.Description, strings.Join(arguments("", &schema), "<br>"))
	}
	return nil
}

// arguments has a line for each, and for each field of a list's items.
func arguments(prefix string, s *jsonschema.Schema) (lines []string) {
	optional := slices.DeleteFunc(slices.Sorted(maps.Keys(s.Properties)), func(name string) bool { return slices.Contains(s.Required, name) })
	for _, name := range slices.Concat(s.Required, optional) {
		arg, line := s.Properties[name], code(prefix+name)
		if slices.Contains(s.Required, name) {
			line = "__" + line + "__"
		}
		if kind := strings.Join(kindsOf(arg), " or "); kind != "string" {
			line += " " + kind
		}
		var values []string
		for _, value := range arg.Enum {
			values = append(values, fmt.Sprint(value))
		}
		if line += also(values); arg.Description != "" {
			line += ": " + arg.Description
		}
		if lines = append(lines, line); arg.Items != nil {
			lines = append(lines, arguments(prefix+name+"[].", arg.Items)...)
		}
	}
	return lines
}
