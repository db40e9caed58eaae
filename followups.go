package talaria

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/store"
)

// The tasks that follow a session's log. What each is owed is stored, so any
// process can do it, after a crash too.
const (
	reviewTask = "background_review"
	syncTask   = "memory_sync"
)

const (
	// A chat that has been idle this long counts as ended.
	idleChat = 30 * time.Minute
	// staleAfter is when a task that nobody has done is let go.
	staleAfter = 14 * 24 * time.Hour
)

// followed is the store as the engine sees it: the commit that ends a turn also
// records what that turn is owed, and in a cluster a session's files follow its log.
type followed struct {
	*store.Store
	r *Runtime
}

func (f followed) Append(ctx context.Context, id string, entries []core.Entry, takes string) (err error) {
	r, now := f.r, time.Now()
	if len(entries) == 0 {
		return f.Store.Append(ctx, id, entries, takes)
	} else if f.Cluster != nil {
		if err := r.exchange(ctx, id, entries); err != nil {
			return err
		}
	}
	defer func() {
		if err == nil {
			r.committed(id, entries)
		}
		if nudge, ok := entries[0].Body.(core.Nudge); ok && err == nil && nudge.Text == r.moved(id) {
			err = r.settle(ctx, id)
		}
	}()
	i := slices.IndexFunc(entries, func(e core.Entry) bool { return e.Body.Kind() == "end" })
	if i < 0 || isReview(id) || rootOf(id) != id {
		return f.Store.Append(ctx, id, entries, takes)
	}
	due := now
	if slices.Contains(r.chores.sessions(), id) {
		due = now.Add(idleChat)
	}
	if r.reviews() {
		f.Owe(id, reviewTask, now, due)
	}
	if r.remote.Provider != nil {
		f.Owe(id, syncTask, now, now)
	}
	if err := f.Store.Append(ctx, id, entries, takes); err != nil {
		return err
	}
	if entries[i].Body.(core.End).Reason == core.EndDone {
		r.chores.later("title of "+id, func(ctx context.Context) error { return r.entitle(ctx, id) })
	}
	r.catchUp()
	return nil
}

// catchUp starts whatever background work may be due.
func (r *Runtime) catchUp() {
	r.chores.later("review", r.reviewDue)
	if r.remote.Provider != nil && r.remote.isSlow() {
		r.chores.aside("sync", r.syncDue)
	} else if r.remote.Provider != nil {
		r.chores.soon("sync", r.syncDue)
	}
	if _, done := r.curated.Load(time.Now().YearDay()); r.settings.Curator.Enabled && !done {
		r.chores.later("curator", func(ctx context.Context) error {
			r.curated.Store(time.Now().YearDay(), true)
			notices, err := r.skills.Curate(ctx, time.Duration(r.settings.Curator.ArchiveAfter)*24*time.Hour)
			r.announce(notices)
			return err
		})
	}
}

func (r *Runtime) announce(lines []string) {
	for _, id := range r.chores.sessions() {
		for _, line := range lines {
			r.engine.Aside(id, line)
		}
	}
}

// learns reports whether a session may teach through a tool. Jobs and reviews teach nothing.
func learns(setup core.Setup, tool string) bool {
	return setup.Job == "" && setup.Source != store.ReviewSource && lists(setup, tool)
}

var (
	errFollowed = errors.New("that is being done already")
	// errTooLittle is how a task leaves entries until there are more.
	errTooLittle = errors.New("too little is new")
)

// follow hands a task the entries that it has not seen, and stores how far it got.
func (r *Runtime) follow(ctx context.Context, id, task string, do func(core.Setup, []core.Entry) (done int64, err error)) error {
	ctx, unlock, err := r.store.TryLock(ctx, task+"_"+id)
	if unlock == nil {
		return cmp.Or(err, errFollowed)
	}
	defer unlock()
	place, err := r.store.Followup(ctx, id, task)
	if err != nil {
		return err
	}
	choices, err := r.store.Choices(ctx, id)
	if err != nil {
		return err
	}
	entries, err := r.store.Entries(ctx, id, place.Done)
	done, again := place.Done, time.Now()
	if len(entries) > 0 {
		done, err = do(choices[0].Body.(core.Setup), entries)
	}
	switch {
	case ctx.Err() != nil && done <= place.Done:
		return err
	case errors.Is(err, errTooLittle):
		again, err = again.AddDate(100, 0, 0), nil // the next turn makes it due
	case task == reviewTask:
		again = again.Add(idleChat)
	}
	return errors.Join(err, r.store.Settle(ctx, id, task, max(done, place.Done), again))
}
