package talaria

import (
	"context"
	"iter"
	"log/slog"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/keyed"
)

// Work drives a session until it has no turn and nothing due, and yields its events from
// after the given entry. It is how a server attends to many sessions, each only while it is busy.
func (r *Runtime) Work(ctx context.Context, session string, after int64) iter.Seq2[core.Event, error] {
	return r.adopted(ctx, session, func(yield func(core.Event, error) bool) {
		defer r.chores.attend(session)()
		defer r.policy.Planner.Forget(session)
		r.engine.Work(ctx, session, after)(yield)
	})
}

// Follow is [Runtime.Work] for a session that some other process is to drive. It drives nothing.
func (r *Runtime) Follow(ctx context.Context, session string, after int64) iter.Seq2[core.Event, error] {
	return r.engine.Follow(ctx, session, after)
}

// Release frees what the runtime holds for a session that is done with, its background processes too.
func (r *Runtime) Release(session string) {
	r.StopProcesses(session)
	r.browser.Release(session)
	r.policy.Planner.Forget(session)
	r.switched.Delete(session)
	r.failedSummaries.Delete(session)
}

// Tend does what can wait, such as reviews that have fallen due, until ctx ends or the runtime closes.
func (r *Runtime) Tend(ctx context.Context) {
	defer r.chores.attend("")()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.chores.life, cancel)()
	for keyed.Sleep(ctx, time.Minute) {
		r.catchUp()
	}
}

// Log writes to the home's logs, with secrets masked.
func (r *Runtime) Log() *slog.Logger { return r.engine.Log }
