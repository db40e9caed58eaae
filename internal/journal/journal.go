// Package journal stands between the agent and what it learns. Each change is
// recorded before it is made, can wait for the owner's word, and can be undone.
package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/scan"
	"github.com/talaria/talaria/internal/store"
)

// The states of a change.
const (
	Pending  = "pending"
	Applied  = "applied"
	Rejected = "rejected"
	Undone   = "undone"
	Failed   = "failed"
)

// ReviewPrefix and a session's id make the id of the session that reviews it.
const ReviewPrefix = "review_"

// ErrChanged is wrapped by the error of an edit that no longer fits the files.
var ErrChanged = errors.New("has changed since, and is left as it is")

// Edit is what a change does to files. It is stored as JSON.
type Edit interface {
	// Apply makes the edit in a home, or takes it back. Doing so twice does no harm.
	// What has been changed by another hand since is not overwritten: that is [ErrChanged].
	Apply(ctx context.Context, home string, undo bool) error
	Diff() string
}

// Plan is a change that a tool wants to make.
type Plan struct {
	Edit    Edit // nil for none
	Summary string
	// Waits says why the owner must agree first, if they must.
	Waits string
	// Text is for the model, once the edit is made.
	Text string
}

// Journal is that of one home.
type Journal struct {
	Home  string
	Store *store.Store
	// Kinds makes an empty edit of each kind: "memory" and "skills", as the commands are named.
	Kinds map[string]func() Edit
}

// Locked runs fn while no other process changes the home's memory or skills.
func (j *Journal) Locked(ctx context.Context, fn func() error) error {
	lock := flock.New(filepath.Join(j.Home, "locks", "journal"))
	if _, err := lock.TryLockContext(ctx, 3*time.Millisecond); err != nil {
		return err
	}
	defer lock.Close()
	return j.Store.ChangeFiles(ctx, fn)
}

// Do plans a change from the files as they are now, and makes or proposes it.
func (j *Journal) Do(ctx context.Context, inv core.Invocation, kind, reason string, plan func() (Plan, error)) (out core.Output, err error) {
	err = j.Locked(ctx, func() error {
		p, err := plan()
		if out.Text = p.Text; err != nil || p.Edit == nil {
			return err
		}
		edit, err := json.Marshal(p.Edit)
		if err != nil {
			return err
		}
		c := store.Change{Time: time.Now(), Kind: kind, Summary: line(p.Summary), Reason: line(reason), State: Applied, Waits: p.Waits, Edit: string(edit)}
		var reviewing bool
		if c.Session, reviewing = strings.CutPrefix(inv.Session, ReviewPrefix); reviewing {
			c.Reason = strings.TrimSuffix("background review: "+c.Reason, ": ")
		} else if c.Reason == "" {
			c.Reason = "saved during a turn"
		}
		if inv.Tainted {
			c.Waits = "it comes from a turn that read untrusted text"
		}
		if c.Waits != "" {
			out, err = j.propose(ctx, c)
			return err
		}
		if err := j.Store.AddChange(ctx, &c); err != nil {
			return err
		}
		if err := p.Edit.Apply(context.WithoutCancel(ctx), j.Home, false); err != nil {
			return errors.Join(err, j.Store.SetChangeState(ctx, c.ID, Failed))
		}
		out.Notice = fmt.Sprintf("%s. To undo: talaria %s undo %d", strings.TrimSuffix(c.Summary, "."), kind, c.ID)
		return nil
	})
	return out, err
}

func (j *Journal) propose(ctx context.Context, c store.Change) (core.Output, error) {
	waiting, err := j.Store.Changes(ctx, store.ChangeFilter{Kind: c.Kind, State: Pending})
	if i := slices.IndexFunc(waiting, func(old store.Change) bool { return old.Edit == c.Edit }); i >= 0 {
		c = waiting[i]
	} else if c.State = Pending; err == nil {
		err = j.Store.AddChange(ctx, &c)
	}
	if err != nil {
		return core.Output{}, err
	}
	return core.Output{
		Text:   fmt.Sprintf("Not applied yet: it waits for the user's approval as proposal %d, because %s. They have been told; do not try another way.", c.ID, c.Waits),
		Notice: fmt.Sprintf("Proposed, as %s: %s. See: talaria %s diff %d", c.Waits, strings.TrimSuffix(c.Summary, "."), c.Kind, c.ID),
	}, nil
}

// EditOf decodes a change's edit.
func (j *Journal) EditOf(c store.Change) (Edit, error) {
	if j.Kinds[c.Kind] == nil {
		return nil, fmt.Errorf("change %d is of an unknown kind; update Talaria", c.ID)
	}
	edit := j.Kinds[c.Kind]()
	return edit, json.Unmarshal([]byte(c.Edit), edit)
}

// Move approves, rejects or undoes a change, by giving it that state.
func (j *Journal) Move(ctx context.Context, id int64, to string) error {
	return j.Locked(ctx, func() error {
		found, err := j.Store.Changes(ctx, store.ChangeFilter{ID: max(id, 0)})
		if err != nil || len(found) == 0 || id < 1 {
			return cmp.Or(err, fmt.Errorf("there is no change %d", id))
		}
		c, from := found[0], map[string][]string{Applied: {Pending, Undone, Rejected}, Rejected: {Pending}, Undone: {Applied}}
		if !slices.Contains(from[to], c.State) {
			return fmt.Errorf("change %d is %s, so it cannot be %s", id, c.State, to)
		}
		edit, err := j.EditOf(c)
		if err == nil && to != Rejected {
			err = edit.Apply(context.WithoutCancel(ctx), j.Home, to == Undone)
		}
		switch stale := errors.Is(err, ErrChanged); {
		case stale && c.State == Pending:
			return fmt.Errorf("change %d: %w; ask the agent for it anew, and drop this one with: talaria %s reject %[1]d", id, err, c.Kind)
		case stale:
			return fmt.Errorf("change %d: %w; edit it by hand, or first undo a later change to it if \"talaria %s log\" shows one", id, err, c.Kind)
		case err != nil:
			return fmt.Errorf("change %d: %w", id, err)
		}
		return j.Store.SetChangeState(ctx, id, to)
	})
}

func line(text string) string {
	runes := []rune(strings.Join(strings.Fields(scan.Reveal(text)), " "))
	if len(runes) > 160 {
		runes = append(runes[:159], '…')
	}
	return string(runes)
}
