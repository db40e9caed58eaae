// Package shell is the terminal toolset: terminal and process. The directory and the
// exported variables carry over from one command to the next.
package shell

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/secrets"
)

// Config is what a [Shell] works with. Every field is required.
type Config struct {
	backend.Options
	Place backend.Backend
	// Confined reports whether commands run in a sandbox.
	Confined func() bool
	// Grants returns a session's standing ones.
	Grants func(ctx context.Context, session string) ([]string, error)
	Getenv func(string) string
	Masker *secrets.Masker
	// Notify tells a session about a background process.
	Notify func(session, text string)
}

// Shell runs commands for any number of sessions. No command outlives it.
type Shell struct {
	Config
	closed atomic.Bool

	mu         sync.Mutex
	background []*process
}

// Tools returns the toolset.
func (s *Shell) Tools() []core.Tool { return []core.Tool{s.terminalTool(), s.processTool()} }

// Close ends every process that a command started.
func (s *Shell) Close() error {
	s.closed.Store(true)
	return s.Place.Close()
}

func isDone(p backend.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}

func finishes(ctx context.Context, p backend.Process, timeout time.Duration) bool {
	select {
	case <-p.Done():
	case <-ctx.Done():
	case <-time.After(timeout):
	}
	return isDone(p)
}
