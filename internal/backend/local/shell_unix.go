//go:build unix

package local

import (
	"os/exec"
	"sync"

	"github.com/talaria/talaria/internal/backend"
)

// Python is the interpreter's usual name.
const Python = "python3"

const (
	// printStart is empty: the shell begins with just the variables that it was given.
	printStart = ``
	printDir   = `pwd`
)

// Shell returns the program that runs commands.
var Shell = sync.OnceValues(func() (string, error) {
	if bash, err := exec.LookPath("bash"); err == nil {
		return bash, nil
	}
	return exec.LookPath("/bin/sh")
})

func overlay(env backend.Env, changes []string) backend.Env { return env.With(changes...) }
