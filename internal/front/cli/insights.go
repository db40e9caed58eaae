package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/termtext"
)

func insightsCommand() *cobra.Command {
	var q talaria.UsageQuery
	var days int
	var asJSON bool
	groupings := []string{"model", "task", "source", "job", "day"}
	cmd := leaf("insights", "Show tokens, cache hits and cost", func(cmd *cobra.Command, _ []string) error {
		if days < 1 || days > 36500 {
			return usagef("--days must be from 1 to 36500")
		}
		cfg, err := settings.Load("")
		if err != nil {
			return err
		}
		now := cfg.Now()
		q.Since = time.Date(now.Year(), now.Month(), now.Day()-days+1, 0, 0, 0, 0, cfg.Zone)
		return withRuntime(cmd.Context(), talaria.Options{}, func(rt *talaria.Runtime) error {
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
