package store

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/internal/keyed"
)

const lockDir = "locks"

// TryLock makes the caller the only one to have a name, such as a session's, or returns a nil
// unlock if another has it. The lock is freed when its holder dies. In a shared database it
// can also be lost: then held ends, and nothing can be committed with it.
func (s *Store) TryLock(ctx context.Context, name string) (held context.Context, unlock func(), err error) {
	if s.Cluster != nil {
		held, release, err := s.Cluster.TryLock(ctx, name)
		if release == nil {
			return nil, nil, err
		}
		return held, func() { release() }, nil
	}
	unlock, err = TryHomeLock(s.home, name)
	return ctx, unlock, err
}

// Lock is TryLock that waits.
func (s *Store) Lock(ctx context.Context, name string) (held context.Context, unlock func(), err error) {
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		if held, unlock, err = s.TryLock(ctx, name); unlock != nil || err != nil {
			return held, unlock, err
		} else if !keyed.Sleep(ctx, pause) {
			return nil, nil, context.Cause(ctx)
		}
	}
}

// Held reports whether any process has a lock.
func (s *Store) Held(ctx context.Context, name string) bool {
	if s.Cluster == nil {
		return HeldInHome(s.home, name)
	}
	node, _ := s.Cluster.Holder(ctx, name) // nobody holds anything in a database that is away
	return node != ""
}

// TryHomeLock takes a lock of the kernel's, which only this machine sees.
func TryHomeLock(home, name string) (unlock func(), err error) {
	path := filepath.Join(home, lockDir, name+".lock")
	lock := flock.New(path)
	if ok, err := lock.TryLock(); !ok {
		return nil, err
	}
	// A holder removes its file as it leaves, so ours may no longer be the one at path.
	held, heldErr := lock.Stat()
	current, currentErr := os.Stat(path)
	if heldErr != nil || currentErr != nil || !os.SameFile(held, current) {
		return nil, lock.Close()
	}
	return func() {
		_ = os.Remove(path) // an empty file left behind does no harm
		_ = lock.Close()
	}, nil
}

// HeldInHome reports whether any process has such a lock.
func HeldInHome(home, name string) bool {
	unlock, err := TryHomeLock(home, name)
	if unlock != nil {
		unlock()
	}
	return unlock == nil && err == nil
}

// GatewayLock is held in a home by the gateway that serves it.
const GatewayLock = "gateway"

// Served reports whether a gateway is running, for the home or on any node.
func (s *Store) Served(ctx context.Context) bool {
	return HeldInHome(s.home, GatewayLock) || s.Cluster != nil && s.Cluster.Served(ctx)
}
