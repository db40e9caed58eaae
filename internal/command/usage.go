package command

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/spend"
)

func usage(ctx context.Context, c Conversation, _ string) (string, error) {
	if c.Session() == "" {
		return noCalls, nil
	}
	return UsageReport(ctx, c.Runtime(), talaria.UsageQuery{Session: c.Session()}, "model", "task")
}

const noCalls = "No model calls yet."

// UsageReport is a table of the selected calls: their total, and then each of the
// given groupings.
func UsageReport(ctx context.Context, rt *talaria.Runtime, q talaria.UsageQuery, groupings ...string) (string, error) {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\tcalls\tinput\tcached\toutput\tcost")
	unpriced := 0
	for _, q.By = range append([]string{""}, groupings...) {
		totals, err := rt.Usage(ctx, q)
		switch {
		case err != nil:
			return "", err
		case len(totals) == 0:
			return noCalls, nil
		case q.By == "":
			totals[0].Group, unpriced = "total", totals[0].Unpriced
		case len(totals) == 1 && totals[0].Group == "":
			continue
		default:
			fmt.Fprintf(w, "by %s\t\t\t\t\t\n", q.By)
		}
		for _, t := range totals {
			cost := spend.Dollars(t.Cost)
			if t.Unpriced == t.Calls {
				cost = "unknown"
			}
			name := cmp.Or(t.Group, map[string]string{"task": "turns", "job": "no job"}[q.By])
			fmt.Fprintf(w, "%s%s\t%d\t%d\t%d%%\t%d\t%s\n", strings.Repeat("  ", min(len(q.By), 1)), name, t.Calls, t.Input, 100*t.CacheRead/max(t.Input, 1), t.Output, cost)
		}
	}
	if unpriced > 0 {
		fmt.Fprintf(w, "The cost leaves out %d calls whose price is unknown; set model.price.\n", unpriced)
	}
	err := w.Flush()
	return strings.TrimRight(b.String(), "\n"), err
}
