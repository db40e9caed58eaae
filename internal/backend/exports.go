package backend

import (
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/shallow"
)

// A longer variable would stop Linux from starting any program.
const maxVariableBytes = 120_000

// Env is a shell's exported variables.
type Env map[string]string

// With returns the variables after some changes, in the form of [Command.Env].
func (env Env) With(changes ...string) Env {
	after := Env{}
	maps.Copy(after, env)
	for _, change := range changes {
		if name, value, set := strings.Cut(change, "="); set && name != "" {
			after[name] = value
		} else {
			delete(after, name)
		}
	}
	return after
}

// List returns the variables as NAME=value.
func (env Env) List() []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// ChangesSince lists what turns base into env, without the variables that the shell or we keep.
func (env Env) ChangesSince(base Env) (changes []string) {
	for name := range base.With(env.List()...) {
		old, had := base[name]
		switch value, has := env[name]; {
		case had == has && old == value, !syntax.ValidName(name), len(value) > maxVariableBytes:
		case slices.Contains([]string{"_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "TALARIA_OWNER"}, name):
		case has:
			changes = append(changes, name+"="+value)
		default:
			changes = append(changes, name)
		}
	}
	return changes
}

// ParseExports reads the output of "export -p", which each shell quotes its own way.
func ParseExports(text []byte) (Env, bool) {
	file, err := syntax.NewParser().Parse(shallow.Reader(string(text)), "")
	if err != nil {
		return nil, false
	}
	env := Env{}
	for _, stmt := range file.Stmts {
		decl, ok := stmt.Cmd.(*syntax.DeclClause)
		if !ok {
			return nil, false
		}
		for _, arg := range decl.Args {
			if arg.Name == nil || arg.Naked || arg.Array != nil {
				continue
			}
			if env[arg.Name.Value], err = expand.Literal(&expand.Config{}, arg.Value); err != nil {
				return nil, false
			}
		}
	}
	return env, len(env) > 0
}
