// Package queue gives each piece of a gateway's work one worker: a goroutine here, or
// on a shared database a job of River's on any node.
//
// A job only names its work. What there is to do stays in the store, so a job that is
// lost is made again, and one that runs twice finds nothing left.
package queue

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/talaria/talaria/internal/keyed"
	"github.com/talaria/talaria/internal/store"
)

// Queue is safe for concurrent use, once its kinds have been added.
type Queue struct {
	// Work ends when what runs is to be left for later.
	Work  context.Context
	Store *store.Store
	Log   *slog.Logger

	kinds []*Kind
	// node is nil unless it has joined a cluster.
	node *node
}

// Kind is one sort of work.
type Kind struct {
	// Near, if set, returns the node that a key's work prefers, or "".
	Near func(ctx context.Context, key string) (node string, err error)

	queue   *Queue
	name    string
	do      func(ctx context.Context, key string) error
	local   keyed.Group
	running atomic.Int64
}

// Add makes a kind. What do commits with its ctx is fenced.
func (q *Queue) Add(name string, do func(ctx context.Context, key string) error) *Kind {
	k := &Kind{queue: q, name: name, do: do, local: keyed.Group{Log: q.Log}}
	q.kinds = append(q.kinds, k)
	return k
}

// Wake starts the work for a key. If that is running, it will run once more.
func (k *Kind) Wake(key string) {
	if n := k.queue.node; n == nil {
		k.WakeHere(key)
	} else if err := n.wake(k, key); err != nil {
		k.queue.Log.Warn("work was not queued, and will be later", "work", k.lock(key), "error", err)
	}
}

// WakeHere is Wake in this process, whatever other nodes do.
func (k *Kind) WakeHere(key string) {
	k.local.Wake(key, func() error { return k.do(k.queue.Work, key) })
}

// Ensure starts the work for each key, unless that is running.
func (k *Kind) Ensure(keys ...string) error {
	if n := k.queue.node; n != nil && len(keys) > 0 {
		return n.ensure(k, keys)
	}
	for _, key := range keys {
		k.local.Ensure(key, func() error { return k.do(k.queue.Work, key) })
	}
	return nil
}

func (k *Kind) lock(key string) string { return k.name + ":" + key }

// Len counts what runs in this process.
func (k *Kind) Len() int { return k.local.Len() + int(k.running.Load()) }

// Finish starts no more here, and waits for what runs. It is for a queue that has joined no cluster.
func (k *Kind) Finish() { k.local.Close() }

// Shared reports whether it has joined a cluster.
func (q *Queue) Shared() bool { return q.node != nil }

// Leads reports whether it is for this process to look for work that nothing has announced.
func (q *Queue) Leads() bool { return q.node == nil || q.node.leads.Load() }

// Trouble says why the shared database could not be used a moment ago.
func (q *Queue) Trouble() error {
	if q.node == nil {
		return nil
	}
	return *q.node.trouble.Load()
}

// Close waits for what runs, in the order in which the kinds were added.
func (q *Queue) Close() {
	if q.node != nil {
		q.node.leave()
	}
	for _, k := range q.kinds {
		k.Finish()
	}
}
