// Package local runs commands on this machine, in the sandbox unless that is off.
//
// Each gets a fresh shell in a process group of its own, so that it can be stopped whole.
package local

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/textfile"
)

// Backend implements [backend.Backend].
type Backend struct {
	planner *sandbox.Planner
	confine bool
	env     func() backend.Env
	boxes   sandbox.Boxes
	warned  atomic.Bool

	mu       sync.Mutex
	closed   chan struct{}
	guard    *guard
	children map[*child]bool
	watching sync.WaitGroup
}

// New returns a backend whose commands begin with the variables that env gives.
func New(planner *sandbox.Planner, confine bool, env func() []string) *Backend {
	return &Backend{
		planner: planner, confine: confine, closed: make(chan struct{}), children: map[*child]bool{},
		env: sync.OnceValue(func() backend.Env { return backend.Env{}.With(env()...) }),
	}
}

// Confines reports whether commands run in a sandbox.
func (b *Backend) Confines() bool { return b.confine && b.boxes.Available() }

// Dir implements [backend.Backend].
func (*Backend) Dir(workspace string) string { return workspace }

// Files implements [backend.Backend]. The gate judges the paths, by the sandbox's plan.
func (*Backend) Files(context.Context, string) backend.Files { return Files{} }

// Files is this machine's.
type Files struct{ textfile.Disk }

// Tree implements [backend.Files].
func (f Files) Tree(string) (backend.Files, error) { return f, nil }

// Close implements [backend.Backend].
func (b *Backend) Close() error {
	b.mu.Lock()
	if isDone(b.closed) {
		b.mu.Unlock()
		return nil
	}
	close(b.closed)
	guard, children := b.guard, slices.Collect(maps.Keys(b.children))
	b.mu.Unlock()

	var stopping sync.WaitGroup
	for _, c := range children {
		if !isDone(c.done) {
			stopping.Go(c.Stop)
		}
	}
	if stopping.Wait(); guard != nil {
		guard.close()
	}
	b.watching.Wait()
	b.boxes.Close()
	return nil
}

func isDone(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
