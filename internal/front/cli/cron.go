package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/paths"
)

func cronCommand() *cobra.Command {
	var verbs []*cobra.Command
	for _, v := range cron.Verbs() {
		var request func([]string) cron.Request
		cmd := withJobs(v.Use, v.Help, func(ctx context.Context, b cron.Book, args []string) (report, error) {
			return doJobs(ctx, b, request(args))
		})
		request, cmd.Aliases = v.Bind(cmd.Flags()), strings.Fields(v.Alias)
		verbs = append(verbs, cmd)
	}
	return group("cron", "Run things on a schedule", append(verbs,
		withJobs("status", "Say whether anything would run the jobs, and which is next", cronStatus),
		reportingInHome("tick", "Run what is due, and exit", func(ctx context.Context, home string, _ []string) (report, error) {
			return report{}, gateway.Tick(ctx, home, true)
		}))...)
}

// doJobs does here and now what a gateway would, if there is none.
func doJobs(ctx context.Context, b cron.Book, r cron.Request) (report, error) {
	if r.Workdir != nil && *r.Workdir != "" {
		*r.Workdir, _ = filepath.Abs(paths.Abs(".", *r.Workdir)) // the job's check refuses what is left
	}
	value, text, err := b.Do(ctx, r)
	if err != nil || r.Action != "run" && r.Action != "resend" || b.Store.Served(ctx) {
		return report{value, text}, err
	} else if err := gateway.Tick(ctx, b.Home, false); err != nil {
		return report{}, err
	}
	runs, err := b.Store.Runs(ctx, value.(string), 1)
	switch {
	case err != nil:
		return report{}, err
	case runs[0].Ended.IsZero():
		return report{runs[0], "It is running in another process."}, nil
	case runs[0].Text != "" || b.Delivery(ctx, runs[0]) != "":
		return report{}, errors.New(runs[0].Text + b.Delivery(ctx, runs[0]))
	case runs[0].State == "silent":
		return report{runs[0], "It ran, and had nothing to say."}, nil
	}
	return report{runs[0], b.LastOutput(runs[0].Job)}, nil
}

func cronStatus(ctx context.Context, b cron.Book, _ []string) (report, error) {
	views, err := b.Views(ctx)
	running, states := b.Store.Served(ctx), map[string]int{}
	lines := []string{cond.Pick(running, "A gateway is running the jobs.", cron.NoScheduler)}
	var next *cron.View
	for _, v := range views {
		if states[v.State]++; v.Next != nil && (next == nil || v.Next[0].Before(next.Next[0])) {
			next = &v
		}
		if v.State == "error" || v.Delivery != "" {
			lines = append(lines, v.Name+": "+v.Why+v.Delivery)
		}
	}
	lines = append(lines, fmt.Sprintf("%d scheduled, %d running, %d paused, %d completed, %d wrong.", states["scheduled"], states["running"], states["paused"], states["completed"], states["error"]))
	if next != nil {
		lines = append(lines, "Next is "+next.Name+", on "+next.Next[0].Format("Mon 2006-01-02 15:04 MST")+".")
	}
	return report{map[string]any{"running": running, "jobs": states}, strings.Join(lines, "\n")}, err
}

// withJobs makes a command that works on a home's jobs and post.
func withJobs(use, short string, run func(ctx context.Context, b cron.Book, args []string) (report, error)) *cobra.Command {
	return reportingInHome(use, short, func(ctx context.Context, home string, args []string) (r report, _ error) {
		_, err := command.WithJobs(ctx, home, func(b cron.Book) (_ string, err error) {
			r, err = run(ctx, b, args)
			return "", err
		})
		return r, err
	})
}
