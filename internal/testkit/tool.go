package testkit

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"slices"
	"testing"

	"github.com/talaria/talaria/core"
)

// Bench calls tools as a session would, carrying their directory and state over.
type Bench struct {
	T     testing.TB
	Tools []core.Tool
	core.Invocation
}

// NewBench returns a bench that works in a fresh folder.
func NewBench(t testing.TB, tools ...core.Tool) *Bench {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	OK(t, err)
	return &Bench{t, tools, core.Invocation{Session: "s", Workspace: dir, Dir: dir, Scratch: t.TempDir(), Budget: 50_000, Progress: func(string) {}}}
}

// Try calls a tool with pairs of argument name and value.
func (b *Bench) Try(name string, pairs ...any) (out core.Output, err error) {
	args := map[string]any{}
	for pair := range slices.Chunk(pairs, 2) {
		args[pair[0].(string)] = pair[1]
	}
	inv := b.Invocation
	if inv.Args, err = json.Marshal(args); err != nil {
		return out, err
	}
	tool := b.Tools[slices.IndexFunc(b.Tools, func(tool core.Tool) bool { return tool.Name == name })]
	if _, err = tool.Effects(inv); err == nil {
		out, err = tool.Run(b.T.Context(), inv)
	}
	if b.Dir = cmp.Or(out.Dir, b.Dir); out.State != nil {
		b.State = out.State
	}
	return out, err
}

// Call returns the text of a call that must succeed.
func (b *Bench) Call(name string, pairs ...any) string {
	b.T.Helper()
	out, err := b.Try(name, pairs...)
	OK(b.T, err)
	return out.Text
}

// Fail returns the error of a call that must fail.
func (b *Bench) Fail(name string, pairs ...any) string {
	b.T.Helper()
	_, err := b.Try(name, pairs...)
	Fails(b.T, err)
	return err.Error()
}
