// Package backend is where commands run and files live: this machine, a container or
// another host. The terminal, the process tool and the file tools all go through it.
package backend

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"
)

// ErrClosed is returned for work that is begun on a closed backend.
var ErrClosed = errors.New("the agent is shutting down")

// Backend is safe for concurrent use. It does nothing until it is first used.
type Backend interface {
	// Start runs a command in a fresh shell. ctx bounds only the start. If Dir is not a
	// folder, nothing runs and the error wraps [fs.ErrNotExist].
	Start(ctx context.Context, c Command) (Process, error)
	// Files returns the files that the commands of a workspace see.
	Files(ctx context.Context, workspace string) Files
	// Dir is where the commands of a workspace on this machine begin. It starts nothing.
	Dir(workspace string) string
	// Close ends every process that was started, and frees what was created for them.
	Close() error
}

// Command is one to start.
type Command struct {
	Script string
	// Session and Workspace are those of the call. The workspace is on this machine.
	Session, Workspace string
	Dir                string
	// Env is laid over the backend's own variables: NAME=value sets one, and NAME unsets it.
	Env []string
	// Grants widen the local sandbox. Other backends ignore them.
	Grants []string
	PTY    bool
	// Input keeps standard input open for [Process.Write]. Otherwise it is empty.
	Input bool
	// Output takes standard output and standard error as they come, byte for byte, until Done.
	Output io.Writer
	// Text says that the output is for reading, so that on Windows it is decoded to UTF-8.
	Text bool
}

// Process is a running shell and everything that it starts. None outlives Talaria, however that ends.
type Process interface {
	io.Writer
	// CloseInput ends its standard input.
	CloseInput() error
	// PID is the shell's, where it runs.
	PID() int
	// Done is closed once the shell has exited and its output has been written, even if
	// something that it started still holds the output open.
	Done() <-chan struct{}
	// Exit is valid after Done.
	Exit() Exit
	// Stop ends all of it, politely first, and returns after Done.
	Stop()
}

// Exit is how a shell ended.
type Exit struct {
	// Code is 128 and the signal's number after a death by signal.
	Code int
	// Dir is where it ended, and Env how it changed the variables that it began with, in
	// the form of [Command.Env]. A shell that was killed leaves neither.
	Dir string
	Env []string
	// Lingers says that it left processes behind.
	Lingers bool
	// Note tells the model what the backend knows about a failure, such as a lost connection.
	Note string
	// Notice is for the user.
	Notice string
}

// Files is a file system. Paths are absolute, and a missing one gives an error that wraps [fs.ErrNotExist].
type Files interface {
	// Stat follows links.
	Stat(path string) (fs.FileInfo, error)
	// ReadDir is sorted by name, and does not follow links.
	ReadDir(path string) ([]fs.DirEntry, error)
	// Open reads a regular file, and refuses anything else.
	Open(path string) (io.ReadCloser, error)
	// Write replaces a file's content in one step. One that exists keeps its mode and the
	// links to it; a new one gets perm, and its folders are made.
	Write(path string, data []byte, perm fs.FileMode) error
	Remove(path string) error
	// Tree returns files that are quick to walk and read below a folder, for one search.
	Tree(dir string) (Files, error)
}

// Options is the terminal section of the settings.
type Options struct {
	Backend string        `yaml:"backend"`
	Timeout time.Duration `yaml:"timeout" min:"1"`
	// Dir is the workspace of sessions that have no launch directory, and on a remote backend where commands begin.
	Dir         string   `yaml:"cwd"`
	Passthrough []string `yaml:"env_passthrough"`
	Sandbox     bool     `yaml:"sandbox"`
	Network     bool     `yaml:"network"`
}
