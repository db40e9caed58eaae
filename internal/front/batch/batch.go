// Package batch runs a file of prompts, many at once, and writes their trajectories.
//
// A sample is a session until its trajectory is on disk, and is then deleted. So after a
// kill each sample is in one of three states: in a batch file, in a session's log, or not begun.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/textfile"
)

const (
	// purgeEvery spreads the fixed cost of deleting over many sessions.
	purgeEvery = 100
	// This many new samples failing in a row point to the provider, and not to the samples.
	maxFailuresInARow = 10
)

// Options describes a run. Those that say what 0 means, Brief and the booleans are optional.
type Options struct {
	// Dataset is the file of prompts, and Dir the run's own folder.
	Dataset, Dir string
	// Distribution is a name from [Distributions], or a list such as "terminal,web=30".
	Distribution string
	// Brief ends each system prompt, and is not saved.
	Brief              string
	BatchSize, Workers int
	// MaxSamples takes only the first samples, and MaxCost caps the whole run in US dollars. 0 is no limit.
	MaxSamples int
	MaxCost    float64
	// Resume allows a Dir that holds a run. KeepAll drops no trajectory.
	Resume, KeepAll bool
	// Runtime is how the runtime was opened, for a cluster's nodes to do likewise.
	Runtime talaria.Options
	// Progress, Say and Warn are called one at a time.
	Progress  func(done, total int, cost float64)
	Say, Warn func(text string)
}

type run struct {
	Options
	rt      *talaria.Runtime
	cluster *cluster // nil without a shared database
	dataset *os.File
	limit   int // of samples
	out     *folder
	chances distribution
	tools   []string

	mu             sync.Mutex
	stats          Statistics
	done, failures int
	unpriced       bool
	stop           error // why no more samples begin
}

// Run works through a dataset. Bad lines and samples that fail are reported to Warn and
// counted. If the statistics are not nil the run's files are up to date, whatever the
// error. At a spending cap that is a [*core.TurnError].
func Run(ctx context.Context, rt *talaria.Runtime, opts Options) (*Statistics, error) {
	r, began := &run{Options: opts, rt: rt, limit: maxSamples}, time.Now()
	var toolsets []string
	for _, set := range rt.Toolsets(source) {
		if !slices.Contains(personal, set.Name) {
			toolsets, r.tools = append(toolsets, set.Name), append(r.tools, set.Tools...)
		}
	}
	var err error
	if r.chances, err = parseDistribution(opts.Distribution, toolsets); err != nil {
		return nil, err
	}
	if r.dataset, _, err = textfile.Open(opts.Dataset); err != nil {
		return nil, fmt.Errorf("cannot read the dataset: %w", err)
	}
	defer r.dataset.Close()
	model, err := rt.Model(ctx, "")
	if err != nil {
		return nil, err
	}
	r.stats = Statistics{Name: filepath.Base(opts.Dir), Distribution: opts.Distribution, BatchSize: opts.BatchSize, Model: model.Name}
	if err := r.survey(); err != nil {
		return nil, err
	}
	if r.out, err = openFolder(opts.Dir, opts.Resume); err != nil {
		return nil, err
	}
	defer r.out.lock.Close()
	if rt.Node() != "" {
		if r.cluster, err = r.join(ctx); err != nil {
			return nil, err
		}
		defer r.cluster.close()
	}
	if err := r.pickUp(ctx); err != nil {
		return nil, err
	}
	r.work(ctx)
	r.tidy(context.WithoutCancel(ctx))
	if r.cluster != nil { // nodes also spend while nobody waits for them
		spent, _ := r.usage(context.WithoutCancel(ctx), talaria.UsageQuery{Job: r.job()}) // or else the count so far stands
		r.stats.Cost = max(r.stats.Cost, spent.Cost)
	}
	r.stats.Ended, r.stats.Seconds = rt.Now(), math.Round(time.Since(began).Seconds()*100)/100
	if err := r.out.merge(&r.stats, opts.KeepAll); err != nil {
		return nil, errors.Join(r.stop, err)
	}
	return &r.stats, cmp.Or(ctx.Err(), r.stop)
}

// samples reads the dataset from its start.
func (r *run) samples() iter.Seq2[sample, error] {
	return func(yield func(sample, error) bool) {
		for s, err := range samples(io.NewSectionReader(r.dataset, 0, math.MaxInt64)) {
			if r.MaxSamples > 0 && s.index >= r.MaxSamples {
				return
			} else if s.index >= r.limit {
				err = fmt.Errorf("%s is over the limit of %d samples; split it, or give --max_samples", r.Dataset, r.limit)
			}
			if !yield(s, err) {
				return
			}
		}
	}
}

// survey counts the samples and reports the bad lines, before anything is paid for.
func (r *run) survey() error {
	for s, err := range r.samples() {
		switch {
		case err != nil:
			return err
		case s.problem != nil:
			r.stats.BadLines++
			r.warn(fmt.Sprintf("line %d: %v", s.line, s.problem))
		default:
			r.stats.Prompts++
		}
	}
	if r.stats.Prompts == 0 {
		return fmt.Errorf(`%s has no prompt to run; write one on each line, as {"prompt": "..."}`, r.Dataset)
	}
	return nil
}

// pickUp finds what earlier starts have finished and spent.
func (r *run) pickUp(ctx context.Context) error {
	for s, err := range r.samples() {
		if err != nil {
			return err
		} else if digest := r.out.done(s.index); digest != 0 && s.problem == nil {
			if r.done++; digest != s.digest() {
				return fmt.Errorf("line %d of %s is not the prompt that this run finished in that place; restore the file and add new lines at its end, or choose another --run_name", s.line, r.Dataset)
			}
		}
	}
	spent, err := r.usage(ctx, talaria.UsageQuery{Job: r.job()})
	r.stats.Cost = spent.Cost
	r.Progress(r.done, r.stats.Prompts, spent.Cost)
	return err
}

func (r *run) work(ctx context.Context) {
	var working sync.WaitGroup
	defer working.Wait()
	seats, begun := make(chan struct{}, r.Workers), 0
	for s, err := range r.samples() {
		if err == nil && (s.problem != nil || r.out.done(s.index) != 0) {
			continue
		}
		seats <- struct{}{} // first, as the sample that frees one may be a reason to stop
		if !r.mayBegin(cmp.Or(err, ctx.Err())) {
			return
		}
		working.Go(func() {
			r.take(ctx, s)
			<-seats
		})
		if begun++; begun%purgeEvery == 0 {
			r.tidy(ctx)
		}
	}
}

func (r *run) mayBegin(obstacle error) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop = cmp.Or(r.stop, obstacle); r.stop == nil && r.MaxCost > 0 && r.stats.Cost >= r.MaxCost {
		r.stop = &core.TurnError{End: core.End{Reason: core.EndSpendingCap, Detail: fmt.Sprintf(
			"stopped at the spending cap: the run has cost %s, and --max_cost is %s; to go on, raise it and add --resume", spend.Dollars(r.stats.Cost), spend.Dollars(r.MaxCost))}}
	}
	return r.stop == nil
}

// take runs one sample and records what came of it.
func (r *run) take(ctx context.Context, s sample) {
	log, fresh, err := r.obtain(ctx, s)
	var unwritten error
	if err == nil {
		t := convert(log, r.tools)
		t.Index, t.Metadata.Batch, t.Metadata.Digest = s.index, s.index/r.BatchSize, s.digest()
		unwritten = r.out.add(t)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch turn, _ := errors.AsType[*core.TurnError](err); {
	case unwritten != nil:
		r.stop = fmt.Errorf("%w; mend that and add --resume", unwritten)
	case err == nil:
		r.done, r.failures = r.done+1, 0
	case ctx.Err() != nil:
	case turn != nil && turn.Reason == core.EndSpendingCap:
		turn.Detail = strings.Replace(turn.Detail, "send a message", "add --resume", 1)
		r.stop = cmp.Or(r.stop, err)
	default:
		r.stats.Failed++
		r.Warn(fmt.Sprintf("line %d: %v", s.line, err))
		if fresh { // or samples that always fail would block every resume
			r.failures++
		}
		if r.failures >= maxFailuresInARow {
			r.stop = cmp.Or(r.stop, fmt.Errorf("stopped after %d prompts in a row failed; mend the cause and add --resume", maxFailuresInARow))
		}
	}
	r.Progress(r.done, r.stats.Prompts, r.stats.Cost)
}

func (r *run) charge(cost float64, unpriced bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stats.Cost += cost; unpriced && r.MaxCost > 0 && !r.unpriced {
		r.unpriced = true
		r.Warn("the model's price is unknown, so --max_cost cannot count it; set model.price")
	}
}

// tidy is no reason to stop if it fails: the next one finds the same sessions.
func (r *run) tidy(ctx context.Context) {
	if err := r.purge(ctx); err != nil && ctx.Err() == nil {
		r.warn("deleting the finished sessions: " + err.Error())
	}
}

func (r *run) warn(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Warn(text)
}
