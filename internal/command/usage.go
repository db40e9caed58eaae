package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/spend"
)

func usage(ctx context.Context, c Conversation, _ string) (string, error) {
	if c.Session() == "" {
		return noCalls, nil
	}
	return UsageReport(ctx, c.Runtime(), talaria.UsageQuery{Session: c.Session()}, "model", "task")
}

func insights(ctx context.Context, c Conversation, args string) (string, error) {
	days, _ := strconv.Atoi(cmp.Or(args, "30"))
	since, err := DaysBack(c.Runtime(), days)
	if err != nil {
		return "", err
	}
	report, err := UsageReport(ctx, c.Runtime(), talaria.UsageQuery{Since: since}, "model", "task", "source")
	return "Since " + since.Format(time.DateOnly) + "\n" + report, err
}

// DaysBack returns the start of a period of some days that ends today.
func DaysBack(rt *talaria.Runtime, days int) (time.Time, error) {
	if days < 1 || days > 36500 {
		return time.Time{}, errors.New("the days must be from 1 to 36500")
	}
	now := rt.Now()
	return time.Date(now.Year(), now.Month(), now.Day()-days+1, 0, 0, 0, 0, now.Location()), nil
}

const noCalls = "No model calls yet."

// UsageReport is a table of the selected calls: their total, and then each of the
// given groupings.
func UsageReport(ctx context.Context, rt *talaria.Runtime, q talaria.UsageQuery, groupings ...string) (string, error) {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "usage\tcalls\tinput\tcached\toutput\tcost")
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
			name := cmp.Or(t.Group, map[string]string{"task": "turns", "job": "no job", "source": "no session"}[q.By])
			fmt.Fprintf(w, "%s%s\t%d\t%d\t%d%%\t%d\t%s\n", strings.Repeat("  ", min(len(q.By), 1)), name, t.Calls, t.Input, 100*t.CacheRead/max(t.Input, 1), t.Output, cost)
		}
	}
	if unpriced > 0 {
		fmt.Fprintf(w, "The cost leaves out %d calls whose price is unknown; set model.price.\n", unpriced)
	}
	err := w.Flush()
	return strings.TrimRight(b.String(), "\n"), err
}
