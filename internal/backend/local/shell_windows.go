package local

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/internal/backend"
)

// Python is the interpreter's usual name. Here python3 is often a link to the Store.
const Python = "python"

// Git's bash rewrites PATH, TEMP and others as it starts, so a command's changes are
// measured from there, and a changed PATH goes back in the form that Windows reads.
const (
	printStart = `talaria_path=$PATH; { export -p; printf "\0"; } >>"$talaria_state"; `
	printDir   = `pwd -W; [ "$PATH" = "$talaria_path" ] || PATH=$(/usr/bin/cygpath -wp "$PATH") || PATH=$talaria_path`
)

// Shell returns the program that runs commands. It does not look on PATH: the bash.exe in System32 is WSL's.
func Shell() (string, error) {
	var roots []string
	if git, err := exec.LookPath("git"); err == nil { // in cmd, mingw64\bin or Scoop's shims
		roots = []string{git + `\..\..`, git + `\..\..\..`, git + `\..\..\apps\git\current`}
	}
	for _, root := range append(roots, os.Getenv("ProgramFiles")+`\Git`, os.Getenv("LocalAppData")+`\Programs\Git`) {
		if bash, err := exec.LookPath(filepath.Join(root, "bin", "bash.exe")); err == nil && filepath.IsAbs(bash) {
			return bash, nil
		}
	}
	return "", errors.New("commands need the bash of Git for Windows; install it with: winget install Git.Git")
}

// overlay takes PATH and Path for one name, and has Python write UTF-8: its own choice is not the console's code page.
func overlay(env backend.Env, changes []string) backend.Env {
	env = env.With("PYTHONIOENCODING=utf-8")
	for _, change := range changes {
		changed, _, _ := strings.Cut(change, "=")
		maps.DeleteFunc(env, func(name, _ string) bool { return strings.EqualFold(name, changed) })
		env = env.With(change)
	}
	return env
}
