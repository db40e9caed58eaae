// Package recall has the tools with which the agent reads what it no longer sees:
// other sessions, and what compaction took out of this one.
package recall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/summary"
	"github.com/talaria/talaria/internal/tools"
)

const maxHits, maxWindow = 20, 20

// Archive is where the tools look.
type Archive struct {
	Store *store.Store
	// Recap summarises a session, on behalf of the one that asks.
	Recap func(ctx context.Context, inv core.Invocation, session, focus string) (string, error)
}

type ownArgs struct {
	Query   string `json:"query,omitempty" jsonschema:"Words, \"a phrase\", prefix*, OR, NOT"`
	Message int64  `json:"around_message_id,omitempty" jsonschema:"Show this message whole"`
	Window  int    `json:"window,omitempty" jsonschema:"and this many on each side"`
	Offset  int    `json:"offset,omitempty"`
}

type searchArgs struct {
	ownArgs
	Session   string `json:"session_id,omitempty"`
	Summarize bool   `json:"summarize,omitempty"`
	Roles     string `json:"role_filter,omitempty" jsonschema:"user,assistant,tool"`
	Sort      string `json:"sort,omitempty" enum:"newest,oldest"`
	Limit     int    `json:"limit,omitempty"`
}

// Search returns the session_search tool.
func (a Archive) Search() core.Tool {
	return tools.New("session_search", "Search past sessions and this one, compacted messages too. Use it when the user refers to something "+
		"that you cannot see. No arguments lists recent sessions; session_id alone shows one, or with summarize sums it up.", tools.Looks[searchArgs], a.run)
}

// Recall returns the tool for a session that may read only itself.
func (a Archive) Recall() core.Tool {
	return tools.New("recall", "Find or show a message of this session that was compacted or cleared.", tools.Looks[ownArgs],
		func(ctx context.Context, inv core.Invocation, args ownArgs) (core.Output, error) {
			return a.run(ctx, inv, searchArgs{ownArgs: args, Session: inv.Session})
		})
}

func (a Archive) run(ctx context.Context, inv core.Invocation, args searchArgs) (out core.Output, err error) {
	args.Limit, out.Echo = min(cmp.Or(max(args.Limit, 0), 5), maxHits), true
	if args.Session != "" {
		if _, err := a.Store.Get(ctx, args.Session); err != nil {
			return out, fmt.Errorf("%w; leave out session_id to search them all", err)
		}
	}
	switch session := cmp.Or(args.Session, inv.Session); {
	case args.Message > 0:
		return a.show(ctx, session, args.ownArgs, inv.Budget)
	case args.Summarize && args.Session == "":
		err = errors.New("give the session_id of the session to summarize; a query finds it")
	case args.Summarize:
		out.Text, err = a.Recap(ctx, inv, session, args.Query)
	case strings.TrimSpace(args.Query) != "":
		return a.search(ctx, inv.Session, args)
	case args.Session != "":
		out.Text, err = a.outline(ctx, session)
	default:
		out.Text, err = a.recent(ctx, inv.Session, args.Limit)
	}
	return out, err
}

func (a Archive) search(ctx context.Context, own string, args searchArgs) (out core.Output, _ error) {
	roles, err := store.ParseRoles(args.Roles)
	if err != nil {
		return out, err
	}
	hits, err := a.Store.Search(ctx, store.Query{Text: args.Query, Session: args.Session, Roles: roles, Sort: args.Sort, Limit: args.Limit, Context: min(max(args.Window, 1), 5)})
	if len(hits) == 0 {
		return core.Output{Text: "No matches. Every word must be in one message; try fewer, or join them with OR.", Echo: true}, err
	}
	var lines []string
	for _, hit := range hits {
		lines = append(lines, "", heading(hit.Session, own))
		lines = append(lines, summary.Excerpt(hit.Around, hit.Seq, hit.Snippet)...)
		out.Untrusted = out.Untrusted || session.Tainted(hit.Around)
	}
	out.Text, out.Echo = strings.Join(lines[1:], "\n"), true
	return out, err
}

func heading(s store.Session, own string) string {
	if s.ID == own {
		return "session_id " + s.ID + " (this one)"
	}
	return fmt.Sprintf("session_id %s, %s, %s: %s", s.ID, s.Source, s.Updated.Format("2006-01-02"), s.Title)
}

// show gives one message whole, a page at a time, between its neighbours in short.
func (a Archive) show(ctx context.Context, id string, args ownArgs, budget int) (core.Output, error) {
	var images []core.Image
	entries, err := a.Store.Around(ctx, id, args.Message, min(max(args.Window, 0), maxWindow))
	at := slices.IndexFunc(entries, func(e core.Entry) bool { return e.Seq == args.Message })
	if at < 0 {
		return core.Output{}, cmp.Or(err, fmt.Errorf("session %s has no message %d; a query finds the number", id, args.Message))
	}
	m := summary.Messages(entries[at : at+1])
	for _, p := range m[0].Parts {
		if p.Image != nil {
			images = append(images, *p.Image)
		}
	}
	for _, r := range m[0].Results {
		images = append(images, r.Images...)
	}
	width := max(budget/(4*len(entries)), 40)
	before, after := summary.Brief(entries[:at], width), summary.Brief(entries[at+1:], width)
	whole := summary.Transcript(m, math.MaxInt32)
	start := min(max(args.Offset, 0), len(whole))
	page := summary.FirstPart(whole[start:], max(budget-200-len(strings.Join(slices.Concat(before, after), "\n")), 300))
	if end := start + len(page); end < len(whole) {
		page += fmt.Sprintf("\n[%d bytes more. Go on with offset=%d.]", len(whole)-end, end)
	}
	text := strings.Join(slices.Concat(before, []string{page}, after), "\n")
	return core.Output{Text: text, Images: images, Echo: true, Untrusted: session.Tainted(entries)}, nil
}

// outline is how a session began and how it ended.
func (a Archive) outline(ctx context.Context, session string) (string, error) {
	first, err := a.Store.Around(ctx, session, 1, 3)
	if err != nil || first == nil {
		return "It has no messages.", err
	}
	last, err := a.Store.Around(ctx, session, math.MaxInt64, 4)
	last = slices.DeleteFunc(last, func(e core.Entry) bool { return e.Seq <= first[len(first)-1].Seq })
	return strings.Join(summary.Brief(append(first, last...), 400), "\n"), err
}

func (a Archive) recent(ctx context.Context, own string, limit int) (string, error) {
	sessions, err := a.Store.List(ctx, store.Filter{Limit: limit + 1})
	var lines []string
	for _, s := range sessions {
		if s.ID != own && len(lines) < limit {
			lines = append(lines, heading(s, own))
		}
	}
	return cmp.Or(strings.Join(lines, "\n"), "There are no other sessions."), err
}
