package engine

import (
	"context"
	"iter"
	"time"

	"github.com/talaria/talaria/core"
)

const (
	liveBuffer = 512
	// anyHead marks a delta that needs no place in the log.
	anyHead = -1
)

// live is an event from a driver, and the entry that it follows. With no event, it tells only of that entry.
type live struct {
	after int64
	event core.Event
}

// Watch yields a session's events after the given entry, until ctx ends.
func (e *Engine) Watch(ctx context.Context, id string, after int64) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		feed, unsubscribe := e.events.subscribe(id, liveBuffer)
		defer unsubscribe()
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(e.closed, func() { cancel(ErrClosed) })()
		w := watcher{Engine: e, id: id, cursor: after, idle: true, feed: feed, yield: yield}
		if w.catchUp(ctx) && w.follow(ctx, ctx.Done()) {
			yield(core.Event{}, context.Cause(ctx))
		}
	}
}

// driveAndFollow yields events while a driver works towards its goal.
func (e *Engine) driveAndFollow(ctx context.Context, id string, after int64, yield func(core.Event, error) bool, g goal) {
	feed, unsubscribe := e.events.subscribe(id, liveBuffer)
	defer unsubscribe()
	ctx, cancel := context.WithCancel(ctx)
	var err error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		err = e.drive(ctx, id, g)
	}()
	defer func() { cancel(); <-stopped }()

	w := watcher{Engine: e, id: id, cursor: after, feed: feed, yield: yield}
	if !w.follow(ctx, stopped) {
		return
	}
	if err != nil {
		yield(core.Event{}, err)
		return
	}
	w.catchUp(ctx)
}

// watcher merges the live feed with the store, which has every entry that the
// feed dropped or never saw. Its methods return false once yield wants no more.
type watcher struct {
	*Engine
	id     string
	cursor int64
	idle   bool
	feed   <-chan live
	yield  func(core.Event, error) bool
}

func (w *watcher) follow(ctx context.Context, stop <-chan struct{}) bool {
	poll := time.NewTimer(w.poll())
	defer poll.Stop()
	for more := true; more; {
		select {
		case l := <-w.feed:
			more = w.take(ctx, l)
		case <-poll.C:
			more = len(w.feed) > 0 || w.catchUp(ctx)
		case <-stop:
			for more && len(w.feed) > 0 {
				more = w.take(ctx, <-w.feed)
			}
			return more
		}
		if poll.Reset(w.poll()); w.idle {
			poll.Reset(idlePoll)
		}
	}
	return false
}

func (w *watcher) take(ctx context.Context, l live) bool {
	if l.after > w.cursor && !w.catchUp(ctx) {
		return false
	}
	if l.after != w.cursor && l.after != anyHead || l.event.Session == "" {
		return true // the store has already taken us past it
	}
	return w.deliver(l.event)
}

func (w *watcher) catchUp(ctx context.Context) bool {
	entries, err := w.Store.Entries(ctx, w.id, w.cursor)
	if err != nil {
		if w.closed.Err() != nil {
			err = ErrClosed
		}
		w.yield(core.Event{}, err)
		return false
	}
	for _, entry := range entries {
		if !w.deliver(core.Event{Session: w.id, Entry: &entry}) {
			return false
		}
	}
	return true
}

func (w *watcher) deliver(ev core.Event) bool {
	if ev.Entry != nil {
		w.cursor = ev.Entry.Seq
		switch ev.Entry.Body.(type) {
		case core.End:
			w.idle = true
		case core.Message, core.Started, core.Result, core.Answer:
			w.idle = false
		}
	}
	return w.yield(ev, nil)
}
