package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/paths"
)

const (
	promptKey = "prompt"
	// source keeps the sessions out of the user's lists.
	source = "tool"
)

// job files the run's calls together, and makes its sessions teach nothing.
func (r *run) job() string { return "batch_" + r.out.id }

// session is derived, so that a later process finds the log of a sample that was under way.
func (r *run) session(s sample) string {
	return fmt.Sprintf("%s_%d_%08x", r.job(), s.index, s.digest())
}

// isFinal is false for an end that is no fault of the sample's, so that --resume goes on from it.
func isFinal(end core.End) bool {
	return end.Reason != core.EndFailed && end.Reason != core.EndSpendingCap
}

// order is all that it takes to play a sample, here or on a node.
type order struct {
	Version                                 int
	Session, Job, Prompt, Image, Cwd, Brief string
	Toolsets                                []string
	// These shape a node's runtime.
	Model, Provider string
	MaxTurns        int
	Yolo            bool
}

// obtain has a sample played, counts its cost and returns its log. fresh says that it had none before.
func (r *run) obtain(ctx context.Context, s sample) (log []core.Entry, fresh bool, err error) {
	o := order{
		Version: orderVersion, Session: r.session(s), Job: r.job(), Prompt: s.prompt, Image: s.image, Cwd: s.cwd, Brief: r.Brief, Toolsets: r.chances.draw(),
		Model: r.Runtime.ModelName, Provider: r.Runtime.Provider, MaxTurns: r.Runtime.MaxTurns, Yolo: r.Runtime.Yolo,
	}
	warn := func(text string) { r.warn(fmt.Sprintf("line %d: %s", s.line, text)) }
	before, err := r.usage(ctx, talaria.UsageQuery{Session: o.Session})
	if err != nil {
		return nil, false, err
	}
	if r.cluster != nil && r.cluster.plays {
		fresh, err = r.cluster.commission(ctx, o, warn)
	} else if err = r.cluster.recall(ctx, o.Session); err == nil {
		fresh, err = o.play(ctx, r.rt, filepath.Join(r.out.dir, "workspaces", strconv.Itoa(s.index)), warn)
	}
	after, failure := r.usage(ctx, talaria.UsageQuery{Session: o.Session})
	if failure == nil {
		r.charge(after.Cost-before.Cost, after.Unpriced > 0)
	}
	if err = cmp.Or(err, failure); err == nil {
		log, err = r.rt.History(ctx, o.Session, 0)
	}
	return log, fresh, err
}

// play takes a sample's session to its final end. One that is fresh gets the folder own.
func (o order) play(ctx context.Context, rt *talaria.Runtime, own string, warn func(string)) (fresh bool, err error) {
	log, err := rt.History(ctx, o.Session, 0)
	in, finished := next(o.Prompt, log)
	if fresh = errors.Is(err, talaria.ErrNoSession); finished || err != nil && !fresh {
		return false, err
	} else if !fresh {
		if dir := log[0].Body.(core.Setup).Dir; dir != absolute(o.Cwd) {
			own = dir // another machine may have chosen it, and its container is found by it
		}
	}
	if err := os.MkdirAll(own, 0o777); err != nil {
		return fresh, err
	}
	defer os.Remove(own) // if it is empty
	workspace, leave, err := rt.Enclose(ctx, own, o.Image, o.Cwd)
	if err != nil {
		return false, err
	}
	defer func() {
		rt.Release(o.Session)
		if err := leave(); err != nil {
			warn(err.Error())
		}
	}()
	if fresh {
		usable := slices.DeleteFunc(append([]string{}, o.Toolsets...), func(name string) bool { return len(rt.Tools(name)) == 0 })
		if _, err := rt.Create(ctx, talaria.SessionOptions{
			ID: o.Session, Source: source, Job: o.Job, Dir: workspace, Toolsets: usable, Without: personal, Bare: true, Brief: o.Brief,
		}); err != nil {
			return true, err
		}
	}
	var outcome core.Outcome
	for ev, failure := range rt.Run(ctx, o.Session, in) {
		outcome.Observe(ev)
		err = failure
	}
	if err == nil && !isFinal(outcome.End) {
		err = outcome.Err()
	}
	return fresh, err
}

func absolute(cwd string) string {
	here, _ := os.Getwd() // or else it stays relative
	return paths.Abs(here, cwd)
}

// next returns the input that a log calls for. Its key is the same after a kill, so it is
// taken once. A turn that failed is continued, as starting over would repeat what it did.
func next(prompt string, log []core.Entry) (in core.Input, finished bool) {
	in = core.Input{Key: promptKey, Op: core.Say{Text: prompt, Mode: core.Queue}}
	for _, entry := range log {
		if end, ok := entry.Body.(core.End); ok && isFinal(end) {
			return in, true
		} else if ok {
			in = core.Input{Key: fmt.Sprint("after ", entry.Seq), Op: core.Say{Text: "Go on.", Mode: core.Queue}}
		}
	}
	return in, false
}

func (r *run) usage(ctx context.Context, q talaria.UsageQuery) (talaria.UsageTotal, error) {
	totals, err := r.rt.Usage(ctx, q)
	return append(totals, talaria.UsageTotal{})[0], err
}

// purge deletes the sessions whose trajectories are on disk, those that a kill left too.
func (r *run) purge(ctx context.Context) error {
	sessions, err := r.rt.List(ctx, talaria.Filter{Name: r.job() + "_", Limit: -1})
	var ids []string
	for _, s := range sessions {
		number, _, _ := strings.Cut(strings.TrimPrefix(s.ID, r.job()+"_"), "_")
		if index, err := strconv.Atoi(number); err == nil && index >= 0 && r.out.done(index) != 0 {
			ids = append(ids, s.ID)
		}
	}
	if ids == nil {
		return err
	}
	return r.rt.Delete(ctx, ids...)
}
