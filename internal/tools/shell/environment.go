package shell

import (
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/talaria/talaria/internal/textfile"
)

// A session's changes to the environment are kept in a file and not in the log,
// because a variable may hold a secret. After the version come NUL-separated
// entries: NAME=value for a variable that was set, NAME for one that was unset.
const (
	changesFile    = "environment"
	changesVersion = "1"
	// A longer variable would stop Linux from starting any program.
	maxVariableBytes = 120_000
)

// unattended keeps programs from waiting for a person, or from painting.
var unattended = []string{
	"PAGER=cat", "GIT_PAGER=cat", "GIT_EDITOR=true", "GIT_TERMINAL_PROMPT=0", "NO_COLOR=1", "PYTHONUNBUFFERED=1",
}

// ownedByShell are variables that say nothing about what the session did.
var ownedByShell = []string{"_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS", markName}

type environment map[string]string

func (s *Shell) baseEnvironment() environment {
	env := environment{}
	env.apply(slices.Concat(s.env(), unattended))
	return env
}

// sessionEnvironment returns the variables that a session's next command gets.
func (s *Shell) sessionEnvironment(scratch string) environment {
	env := s.baseEnvironment()
	data, _ := os.ReadFile(filepath.Join(scratch, changesFile)) // none until a command changes something
	if entries := strings.Split(string(data), "\x00"); entries[0] == changesVersion {
		env.apply(entries[1:])
	}
	return env
}

func (env environment) apply(entries []string) {
	for _, entry := range entries {
		if name, value, set := strings.Cut(entry, "="); set && name != "" {
			env[name] = value
		} else {
			delete(env, name)
		}
	}
}

func (env environment) list() []string {
	list := make([]string, 0, len(env))
	for name, value := range env {
		list = append(list, name+"="+value)
	}
	return list
}

// changesSince lists the entries that turn base into env.
func (env environment) changesSince(base environment) (entries []string) {
	all := maps.Clone(base)
	maps.Copy(all, env)
	for name := range all {
		old, had := base[name]
		switch value, has := env[name]; {
		case had == has && old == value, !syntax.ValidName(name), slices.Contains(ownedByShell, name), len(value) > maxVariableBytes:
		case has:
			entries = append(entries, name+"="+value)
		default:
			entries = append(entries, name)
		}
	}
	return entries
}

// carryOver reads what a shell left in its state file, keeps its variables for
// the session, and returns its directory. A shell that was killed left nothing.
func (s *Shell) carryOver(stateFile, scratch string, before environment) (dir string, err error) {
	data, _ := os.ReadFile(stateFile)
	pwd, exports, complete := bytes.Cut(data, []byte("\n\x00"))
	if !complete {
		return "", nil
	}
	if after, ok := parseExports(exports); ok && len(after.changesSince(before)) > 0 {
		entries := append([]string{changesVersion}, after.changesSince(s.baseEnvironment())...)
		err = textfile.Write(filepath.Join(scratch, changesFile), []byte(strings.Join(entries, "\x00")), 0o600)
	}
	return filepath.Clean(string(pwd)), err
}

// parseExports reads the output of "export -p", which each shell quotes its own way.
func parseExports(text []byte) (environment, bool) {
	file, err := syntax.NewParser().Parse(bytes.NewReader(text), "")
	if err != nil {
		return nil, false
	}
	env := environment{}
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

// Inherit gives a session's scratch folder the variables of another's.
func Inherit(from, to string) error {
	data, err := os.ReadFile(filepath.Join(from, changesFile))
	if err != nil {
		return nil // it changed none
	}
	return errors.Join(os.MkdirAll(to, 0o700), textfile.Write(filepath.Join(to, changesFile), data, 0o600))
}
