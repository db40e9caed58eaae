package tools

import (
	"context"
	"fmt"
	"testing"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/testkit"
)

type sample struct {
	Name  string   `json:"name" jsonschema:"Who"`
	Count int      `json:"count,omitempty"`
	Loud  *bool    `json:"loud,omitempty"`
	Mode  string   `json:"mode,omitempty" enum:"a,b"`
	Tags  []string `json:"tags,omitempty"`
}

var echo = New("echo", "", nil, func(_ context.Context, _ core.Invocation, s sample) (core.Output, error) {
	return core.Output{Text: fmt.Sprintln(s.Name, s.Count, s.Loud != nil && *s.Loud, s.Mode, s.Tags)}, nil
})

func TestSchemaComesFromTheStruct(t *testing.T) {
	testkit.Equal(t, string(echo.Schema), `{"type":"object","properties":{"name":{"type":"string","description":"Who"},"count":{"type":"integer"},`+
		`"loud":{"type":"boolean"},"mode":{"type":"string","enum":["a","b"]},"tags":{"type":"array","items":{"type":"string"}}},"required":["name"]}`)
}

func TestSlipsAreForgivenAndMistakesExplained(t *testing.T) {
	b := testkit.NewBench(t, echo)
	testkit.Equal(t, b.Call("echo", "name", 7, "count", "5.0", "loud", "True", "mode", "", "tags", `["x"]`), "7 5 true  [x]\n")
	testkit.Equal(t, b.Call("echo", "name", "", "count", nil), " 0 false  []\n")
	testkit.Contains(t, b.Fail("echo"), `required argument "name"`)
	testkit.Contains(t, b.Fail("echo", "name", "x", "cwd", "y"), `no argument "cwd"`, "name, count, loud")
	testkit.Contains(t, b.Fail("echo", "name", "x", "count", 1.5), "count must be of type integer")
	testkit.Contains(t, b.Fail("echo", "name", "x", "mode", "c"), "one of [a b]")
}

func FuzzArguments(f *testing.F) {
	f.Add(`{"name":1,"count":"1e2","tags":"[1,null]","loud":"\"x\""}`)
	f.Fuzz(func(t *testing.T, args string) {
		inv := core.Invocation{Args: []byte(args)}
		_, refused := echo.Effects(inv)
		_, failed := echo.Run(t.Context(), inv)
		testkit.Equal(t, failed == nil, refused == nil)
	})
}
