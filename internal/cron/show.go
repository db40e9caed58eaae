package cron

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/store"
)

// View is a job as it is shown.
type View struct {
	ID       string `json:"id"`
	Name     string `json:"name"`
	Schedule string `json:"schedule"`
	Prompt   string `json:"prompt"`
	Deliver  string `json:"deliver"`
	// State is "scheduled", "running", "paused", "completed" or "error", and Why says more.
	State    string      `json:"state"`
	Why      string      `json:"reason,omitempty"`
	Next     []time.Time `json:"next_runs"`
	Last     *store.Run  `json:"last_run,omitempty"`
	Delivery string      `json:"last_delivery_error,omitempty"`
}

const moment = "Mon 2006-01-02 15:04 MST"

func (b Book) view(ctx context.Context, e Entry) View {
	v := View{ID: e.ID, Name: e.Name, Schedule: e.When(), Prompt: e.Prompt, Deliver: e.Targets(), State: "scheduled", Next: e.Upcoming(3)}
	if runs, _ := b.Store.Runs(ctx, e.ID, 1); runs != nil { // the caller has just read the store
		v.Last, v.Delivery = &runs[0], b.Delivery(ctx, runs[0])
		v.Last.Due = v.Last.Due.In(location(e.Standing.Zone))
	}
	switch {
	case e.Problem != "":
		v.State, v.Why = "error", e.Problem
	case v.Last != nil && v.Last.Ended.IsZero():
		v.State, v.Last.Text = "running", ""
	case e.Paused() && e.State != "completed":
		v.State, v.Why = "paused", e.Why
	case v.Next == nil:
		v.State = "completed"
	}
	return v
}

func (v View) describe(upcoming int) string {
	lines := []string{fmt.Sprintf("%s  %s: %s", v.ID, v.Name, strings.TrimSuffix(v.State+", as "+v.Why, ", as "))}
	lines = append(lines, "  "+v.Schedule+", "+cond.Pick(v.Deliver == "local", "kept in cron/output and not sent", "to "+cond.Pick(v.Deliver == "origin", "the chat that asked", v.Deliver)))
	for i, t := range v.Next[:min(len(v.Next), upcoming)] {
		lines = append(lines, fmt.Sprintf("  %s %s", []string{cond.Pick(time.Since(t) > time.Minute, "overdue since", "next"), "then"}[min(i, 1)], t.Format(moment)))
	}
	if v.Last != nil {
		lines = append(lines, "  last "+describeRun(*v.Last, v.Delivery))
	}
	return strings.Join(lines, "\n")
}

func describeRun(r store.Run, delivery string) string {
	if r.Ended.IsZero() {
		return r.Due.Format(moment) + ": running"
	}
	parts := []string{r.Due.Format(moment) + ": " + r.State, fmt.Sprintf("%.300s", strings.Join(strings.Fields(r.Text), " ")), delivery}
	text := strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
	return text
}

// Views returns every job.
func (b Book) Views(ctx context.Context) ([]View, error) {
	entries, err := b.Entries(ctx, func() ([]Job, error) { return Load(b.Home) })
	views := make([]View, len(entries))
	for i, e := range entries {
		views[i] = b.view(ctx, e)
	}
	return views, err
}

func (b Book) list(ctx context.Context) (any, string, error) {
	views, err := b.Views(ctx)
	var blocks []string
	for _, v := range views {
		blocks = append(blocks, v.describe(1))
	}
	return views, cmp.Or(strings.Join(blocks, "\n"), "There are no jobs."), err
}

func (b Book) history(ctx context.Context, name string) (any, string, error) {
	var j Job
	var err error
	if name != "" {
		if j, err = b.find(name); err != nil {
			return nil, "", err
		}
	}
	runs, err := b.Store.Runs(ctx, j.ID, 50)
	var lines []string
	for _, r := range runs {
		r.Due = r.Due.In(location(cmp.Or(j.Zone, b.Zone)))
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s  %s  %s", r.Job, describeRun(r, b.Delivery(ctx, r)), r.Session)))
	}
	return append([]store.Run{}, runs...), cmp.Or(strings.Join(lines, "\n"), "Nothing has run yet."), err
}
