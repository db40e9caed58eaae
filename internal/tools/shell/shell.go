// Package shell is the terminal toolset: terminal and process.
//
// Each command gets a fresh shell in a process group of its own, so it can be
// stopped whole. The directory and the exported variables carry over.
package shell

import (
	"errors"
	"sync"
	"time"

	"github.com/talaria/talaria/core"
)

// Options is the terminal section of the settings.
type Options struct {
	Backend string        `yaml:"backend"`
	Timeout time.Duration `yaml:"timeout" min:"1"`
}

// Defaults returns the options that apply with no settings.
func Defaults() Options { return Options{Backend: "local", Timeout: 180 * time.Second} }

// Shell runs commands for any number of sessions. No command outlives it.
type Shell struct {
	opts   Options
	env    func() []string
	notify func(session, text string)

	mu         sync.Mutex
	closed     chan struct{}
	guard      *guard
	background []*process
	watching   sync.WaitGroup
}

// New returns a Shell and starts nothing. env gives the environment that commands
// begin with, and notify tells a session about a background process.
func New(opts Options, env func() []string, notify func(session, text string)) *Shell {
	return &Shell{opts: opts, env: sync.OnceValue(env), notify: notify, closed: make(chan struct{})}
}

// Tools returns the toolset.
func (s *Shell) Tools() []core.Tool { return []core.Tool{s.terminalTool(), s.processTool()} }

// Close ends every process that a command started.
func (s *Shell) Close() {
	s.mu.Lock()
	close(s.closed)
	guard, background := s.guard, s.background
	s.mu.Unlock()

	var stopping sync.WaitGroup
	for _, p := range background {
		stopping.Go(p.stop)
	}
	stopping.Wait()
	if guard != nil {
		guard.close()
	}
	s.watching.Wait()
}

func (s *Shell) isClosed() bool { return isDone(s.closed) }

var errClosed = errors.New("the agent is shutting down")

func isDone(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
