package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/queue"
	"github.com/talaria/talaria/internal/settings"
)

func gatewayStatusCommand() *cobra.Command {
	var metrics bool
	cmd := reportingInHome("status", "Say whether it is making progress; exits with 1 if not", func(ctx context.Context, home string, _ []string) (report, error) {
		var h gateway.Health
		running := served(home)
		if running {
			h = gateway.ReadHealth(home)
		}
		var b strings.Builder
		if metrics {
			h.WriteMetrics(&b)
			return report{h, strings.TrimSpace(b.String())}, nil
		}
		var troubles []string
		cluster, err := inspectCluster(ctx, home)
		switch h.Cluster = cluster; {
		case running:
			describeGateway(&b, h)
			troubles = h.Troubles()
		case cluster == nil || cluster.Nodes == nil:
			return report{}, cmp.Or(err, errors.New(`no gateway is running; start one with "talaria gateway install" or "talaria gateway run"`))
		default:
			b.WriteString("No gateway is running on this machine.")
		}
		if cluster != nil {
			describeCluster(&b, *cluster)
		} else if err != nil && troubles == nil {
			troubles = []string{err.Error()}
		}
		if troubles != nil {
			return report{h, b.String()}, partialError{errors.New(strings.Join(troubles, "\n"))}
		}
		return report{h, b.String()}, nil
	})
	cmd.Flags().BoolVar(&metrics, "metrics", false, "print its figures in Prometheus's format")
	return cmd
}

func describeGateway(b *strings.Builder, h gateway.Health) {
	fmt.Fprintf(b, "Running as process %d, since %s.", h.PID, h.Started.Format(time.DateTime))
	for _, p := range h.Profiles {
		fmt.Fprintf(b, "\n%s: %d received, %d working, %d in the outbox, %s", p.Name, p.Received, p.Working, p.Outbox, count(p.Jobs, "job"))
		for _, c := range p.Channels {
			state := "failing"
			if c.Trouble() == "" {
				state = "connected"
			}
			if c.Standby {
				state = "on another node"
			}
			fmt.Fprintf(b, "\n  %s: %s; %d sent, %d undeliverable", c.Name, state, c.Sent, c.Failed)
			if c.Caveat != "" {
				b.WriteString("; " + c.Caveat)
			}
		}
	}
}

// inspectCluster returns nil for a home on SQLite, and for one whose settings its gateway has refused.
func inspectCluster(ctx context.Context, home string) (*queue.Status, error) {
	cfg, _ := settings.Load(home)
	if cfg == nil || cfg.Database.URL == "" {
		return nil, nil
	}
	db, err := cfg.Store(ctx)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	status, err := queue.Inspect(ctx, db.Cluster)
	if err != nil {
		return nil, err
	}
	return &status, nil
}

func describeCluster(b *strings.Builder, s queue.Status) {
	fmt.Fprintf(b, "\n\n%s on %s:", count(len(s.Nodes), "node"), s.Database)
	for _, n := range s.Nodes {
		fmt.Fprintf(b, "\n  %s: %s since %s, %d running", n.Name, n.State, n.Since.Local().Format(time.DateTime), n.Running)
		if n.Leader {
			b.WriteString("; leads")
		}
		if n.Bots != "" {
			b.WriteString("; has " + n.Bots)
		}
		if n.Silent > 3 {
			fmt.Fprintf(b, "; silent for %.0f s", n.Silent)
		}
	}
	b.WriteString(cond.Pick(s.Queue == nil, "\nThe queue is empty.", "\nThe queue:"))
	for _, w := range s.Queue {
		fmt.Fprintf(b, "\n  %s: %d running, %d waiting", w.Kind, w.Running, w.Waiting)
		if w.Waiting > 0 {
			fmt.Fprintf(b, " for up to %.0f s, %d of them after a failure", w.Waited, w.Failing)
		}
	}
}
