package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/front/batch"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/termtext"
)

const maxBatchWorkers, maxBatchSize, maxRunName = 256, 100_000, 100

type batchFlags struct {
	batch.Options
	name string
	list bool
}

func batchCommand() *cobra.Command {
	var f batchFlags
	cmd := reportingInHome("batch", "Run a file of prompts, and save their trajectories", f.run)
	flags := cmd.Flags()
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		return pflag.NormalizedName(strings.ReplaceAll(name, "-", "_"))
	})
	flags.StringVar(&f.Dataset, "dataset_file", "", "the JSON Lines `FILE` of prompts")
	flags.StringVar(&f.name, "run_name", "", "the run's `NAME`; its files go to data/NAME")
	flags.IntVar(&f.BatchSize, "batch_size", 100, "how many trajectories go in one batch file")
	flags.IntVar(&f.Workers, "num_workers", 4, "how many prompts run at once")
	flags.IntVar(&f.MaxSamples, "max_samples", 0, "take only the first `N` samples")
	flags.Float64Var(&f.MaxCost, "max_cost", 0, "begin no more prompts once the run has cost this many US `DOLLARS`")
	flags.BoolVar(&f.Resume, "resume", false, "go on with the run of that name")
	flags.BoolVar(&f.KeepAll, "keep_all", false, "keep trajectories that have no reasoning or call an unknown tool")
	flags.StringVar(&f.Distribution, "distribution", "default", "the toolsets: a distribution's name, or a list such as terminal,web=30")
	flags.BoolVar(&f.list, "list_distributions", false, "list the distributions")
	flags.StringVar(&f.Brief, "ephemeral_system_prompt", "", "`TEXT` for the system prompt that the trajectories leave out")
	flags.StringVarP(&f.Runtime.ModelName, "model", "m", "", "the model for this run")
	flags.StringVar(&f.Runtime.Provider, "provider", "", "the provider for this run")
	flags.IntVar(&f.Runtime.MaxTurns, "max_turns", 10, "the most model calls for one prompt")
	flags.BoolVar(&f.Runtime.Yolo, "yolo", false, "approve everything that would be asked about")
	return cmd
}

func (f *batchFlags) check() error {
	switch {
	case f.Dataset == "" || f.name == "":
		return usagef("give --dataset_file and --run_name")
	case !filepath.IsLocal(f.name) || strings.ContainsAny(f.name, `/\`) || f.name[0] == '.' || len(f.name) > maxRunName:
		return usagef("--run_name names a folder: up to %d bytes, with no slash and no leading dot", maxRunName)
	case f.BatchSize < 1 || f.BatchSize > maxBatchSize:
		return usagef("--batch_size must be from 1 to %d", maxBatchSize)
	case f.Workers < 1 || f.Workers > maxBatchWorkers:
		return usagef("--num_workers must be from 1 to %d", maxBatchWorkers)
	case f.Runtime.MaxTurns < 1:
		return usagef("--max_turns must be at least 1")
	case f.MaxSamples < 0 || !(f.MaxCost >= 0):
		return usagef("--max_samples and --max_cost must be above 0, or 0 for no limit")
	}
	return nil
}

func (f *batchFlags) run(ctx context.Context, home string, _ []string) (r report, _ error) {
	if all := batch.Distributions(); f.list {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			r.text += fmt.Sprintf("%-15s %s\n", name, all[name])
		}
		return report{all, strings.TrimSpace(r.text)}, nil
	} else if err := f.check(); err != nil {
		return r, err
	}
	bar := progressBar{live: isTerminal(os.Stderr), tenths: -1}
	defer bar.clear()
	f.Runtime.Home, f.Dir, f.Progress, f.Warn = home, filepath.Join("data", f.name), bar.show, bar.warn
	f.Say = bar.say
	var stats *batch.Statistics
	err := withRuntime(ctx, f.Runtime, func(rt *talaria.Runtime) (err error) {
		warn(rt)
		stats, err = batch.Run(ctx, rt, f.Options)
		return err
	})
	if stats == nil {
		return r, err
	} else if err == nil && stats.BadLines+stats.Failed > 0 {
		err = errors.New(count(stats.BadLines+stats.Failed, "line") + " gave no trajectory; mend what the warnings name, and add --resume")
	}
	if err != nil {
		err = partialError{err}
	}
	return report{stats, batchSummary(stats, f.Dir)}, err
}

// Unwrap lets the cause choose the exit code.
func (e partialError) Unwrap() error { return e.error }

func batchSummary(s *batch.Statistics, dir string) string {
	lines := []string{fmt.Sprintf("%s has %d of %s. The run has cost %s.", filepath.Join(dir, "trajectories.jsonl"), s.Trajectories, count(s.Prompts, "prompt"), spend.Dollars(s.Cost))}
	if s.NoReasoning+s.UnknownTools > 0 {
		lines = append(lines, fmt.Sprintf("Left out: %d with no reasoning, %d with an unknown tool. To have them, add --resume --keep_all.", s.NoReasoning, s.UnknownTools))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		lines = append(lines, fmt.Sprintf("  %-20s %s, %d failed", name, count(s.Tools[name].Count, "call"), s.Tools[name].Failure))
	}
	return strings.Join(lines, "\n")
}

// progressBar redraws one line on a terminal, and elsewhere writes a line for each tenth.
type progressBar struct {
	live   bool
	tenths int
}

func (b *progressBar) show(done, total int, cost float64) {
	const width = 30
	line := fmt.Sprintf("[%-*s] %d/%d  %s", width, strings.Repeat("#", min(width*done/total, width)), done, total, spend.Dollars(cost))
	if b.live {
		fmt.Fprint(os.Stderr, "\r\x1b[K", line)
	} else if tenths := 10 * done / total; tenths > b.tenths {
		b.tenths = tenths
		fmt.Fprintln(os.Stderr, line)
	}
}

func (b *progressBar) clear() {
	if b.live {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func (b *progressBar) say(text string) {
	b.clear()
	fmt.Fprintln(os.Stderr, termtext.Safe(text))
}

func (b *progressBar) warn(text string) { b.say("Warning: " + text) }
