package talaria

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/termtext"
	"github.com/talaria/talaria/internal/tools/shell"
)

const maxTitle = 100

// Session describes a stored session.
type Session struct {
	ID      string    `json:"id"`
	Title   string    `json:"title"`
	Source  string    `json:"source"`
	Parent  string    `json:"parent,omitempty"`
	Next    string    `json:"next,omitempty"` // the session that continues it, in a chain from Hermes
	Dir     string    `json:"dir"`
	Model   string    `json:"model"` // the one that it began with
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"` // when its last input arrived
}

func (r *Runtime) session(s store.Session) Session {
	return Session{s.ID, s.Title, s.Source, s.Parent, s.Next, s.Dir, s.Model, s.Created.In(r.settings.Zone), s.Updated.In(r.settings.Zone)}
}

// Filter narrows [Runtime.List]. Empty fields match everything.
type Filter struct {
	ID string
	// Name is an id, eight or more characters from its start, or a title in any
	// case. A title also finds its branches, "TITLE #2" and so on.
	Name   string
	Source string
	Parent string
	Before time.Time // its last input arrived before this
	Limit  int       // the default is 20, and -1 is all
	Offset int       // how many to pass over
}

// List returns sessions, the one with the newest input first. A session that has
// had no input and no title is found only by its id, and by Before.
func (r *Runtime) List(ctx context.Context, f Filter) ([]Session, error) {
	f.Limit = max(cmp.Or(f.Limit, 20), 0)
	rows, err := r.store.List(ctx, store.Filter(f))
	sessions := make([]Session, len(rows))
	for i, row := range rows {
		sessions[i] = r.session(row)
	}
	return sessions, err
}

// Rename gives a session a title of up to 100 characters, which no automatic one replaces.
func (r *Runtime) Rename(ctx context.Context, id, title string) error {
	title, err := cleanTitle(title)
	if err == nil {
		_, err = r.store.Get(ctx, id)
	}
	if err != nil {
		return err
	}
	return r.store.Rename(ctx, id, title, store.ByPerson)
}

func cleanTitle(title string) (string, error) {
	title = strings.Join(strings.Fields(termtext.Safe(title)), " ")
	if title == "" || utf8.RuneCountInString(title) > maxTitle {
		return "", fmt.Errorf("a title has 1 to %d characters", maxTitle)
	}
	return title, nil
}

// Branch copies a session to a new one, whose parent it is, and returns the new id.
// at is the Seq of the last message to take along, or 0 for all. If that is a user's
// message, resuming the branch answers it anew. An empty title numbers the parent's.
func (r *Runtime) Branch(ctx context.Context, id string, at int64, title string) (string, error) {
	parent, err := r.store.Get(ctx, id)
	if err != nil {
		return "", err
	}
	now := r.engine.Now()
	row := store.Session{ID: store.NewID(now), Named: store.ByPerson, Created: now, Updated: now}
	if row.Title, err = r.branchTitle(ctx, parent.Title, title); err != nil {
		return "", err
	}
	log, err := r.store.Entries(ctx, id, 0)
	if err == nil && at != 0 {
		log, err = session.Through(log, at)
	}
	if err != nil {
		return "", err
	}
	setup := log[0].Body.(core.Setup)
	setup.Parent = id
	log[0].Body = setup
	if err := r.store.Put(ctx, row, session.Closed(log, now)); err != nil {
		return "", err
	}
	return row.ID, shell.Inherit(r.scratch(id), r.scratch(row.ID))
}

var branchNumber = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(` #(\d{1,9})$`) })

func (r *Runtime) branchTitle(ctx context.Context, parent, chosen string) (string, error) {
	if chosen != "" {
		return cleanTitle(chosen)
	}
	stem, newest := fmt.Sprintf("%.90s", cmp.Or(branchNumber().ReplaceAllString(parent, ""), "branch")), 1
	family, err := r.store.List(ctx, store.Filter{Name: stem})
	for _, s := range family {
		if m := branchNumber().FindStringSubmatch(s.Title); m != nil {
			n, _ := strconv.Atoi(m[1])
			newest = max(newest, n)
		}
	}
	return fmt.Sprintf("%s #%d", stem, newest+1), err
}

// Delete purges sessions: their logs, their place in the search index and their saved
// outputs. What their calls cost stays on the bill. It stops at one that is being driven.
func (r *Runtime) Delete(ctx context.Context, ids ...string) error {
	for _, id := range ids {
		subagents, err := r.store.List(ctx, store.Filter{Name: subagentPrefix + id + "_"})
		if err != nil {
			return err
		}
		for _, s := range subagents {
			ids = append(slices.Clip(ids), s.ID)
		}
	}
	for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(ids))), 200) { // each holds a file open
		if err := r.delete(ctx, some); err != nil {
			return err
		}
	}
	return r.store.Index(ctx)
}

func (r *Runtime) delete(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if _, err := r.store.Get(ctx, id); err != nil {
			return err
		}
		_, unlock, err := r.store.TryLock(ctx, id)
		if unlock == nil {
			return cmp.Or(err, fmt.Errorf("session %s is at work; stop it first", id))
		}
		defer unlock()
	}
	for _, id := range ids { // first, as nothing would lead to them after a crash
		if err := os.RemoveAll(r.scratch(id)); err != nil {
			return err
		}
	}
	for _, id := range ids {
		ids = append(ids, journal.ReviewPrefix+id) // one that was cut off holds a copy
	}
	return r.store.Delete(ctx, ids)
}

func (r *Runtime) scratch(id string) string { return filepath.Join(r.engine.Scratch, id) }
