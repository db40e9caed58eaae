package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/termtext"
)

func insightsCommand() *cobra.Command {
	var q talaria.UsageQuery
	var days int
	var asJSON bool
	groupings := []string{"model", "task", "source", "job", "day"}
	cmd := leaf("insights", "Show tokens, cache hits and cost", func(cmd *cobra.Command, _ []string) error {
		return withRuntime(cmd.Context(), talaria.Options{}, func(rt *talaria.Runtime) (err error) {
			if q.Since, err = command.DaysBack(rt, days); err != nil {
				return usagef("--days must be from 1 to 36500")
			}
			if !asJSON {
				report, err := command.UsageReport(cmd.Context(), rt, q, groupings...)
				fmt.Printf("Since %s\n%s\n", q.Since.Format(time.DateOnly), termtext.Safe(report))
				return err
			}
			totals, err := rt.Usage(cmd.Context(), q)
			all := map[string]any{"since": q.Since, "total": append(totals, talaria.UsageTotal{})[0]}
			for i := 0; i < len(groupings) && err == nil; i++ {
				q.By = groupings[i]
				all["by_"+q.By], err = rt.Usage(cmd.Context(), q)
			}
			if err != nil {
				return err
			}
			return json.NewEncoder(os.Stdout).Encode(all)
		})
	})
	cmd.Flags().IntVar(&days, "days", 30, "how many days, today included")
	cmd.Flags().StringVar(&q.Source, "source", "", "only sessions from this source")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func promptSizeCommand() *cobra.Command {
	var opts talaria.SessionOptions
	cmd := reporting("prompt-size", "Show where the fixed tokens of a new session go", func(ctx context.Context, rt *talaria.Runtime, _ []string) (report, error) {
		parts, err := rt.PromptSize(ctx, opts)
		total := talaria.PromptPart{Name: "total"}
		lines := []string{fmt.Sprintf("%-28s %7s %7s", "", "bytes", "tokens")}
		row := func(p talaria.PromptPart) {
			lines = append(lines, fmt.Sprintf("%-28s %7d %7d", cond.If(p.Tool, "tool ")+p.Name, p.Bytes, p.Tokens))
		}
		for _, p := range parts {
			total.Bytes, total.Tokens = total.Bytes+p.Bytes, total.Tokens+p.Tokens
			row(p)
		}
		row(total)
		return report{map[string]any{"parts": parts, "bytes": total.Bytes, "tokens": total.Tokens}, strings.Join(lines, "\n") + "\nTokens are estimated, on the high side."}, err
	})
	cmd.Flags().StringVar(&opts.Source, "platform", "cli", "the front end")
	cmd.Flags().StringSliceVarP(&opts.Toolsets, "toolsets", "t", nil, "the toolsets, separated by commas")
	return cmd
}
