package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/spend"
)

func statusCommand() *cobra.Command {
	cmd := reporting("status", "Show the model, the sandbox, the tools and today's cost", func(ctx context.Context, rt *talaria.Runtime, _ []string) (report, error) {
		facts, lines := map[string]string{}, []string{}
		row := func(name, text string) {
			facts[strings.ToLower(name)], lines = text, append(lines, fmt.Sprintf("%-10s%s", name, text))
		}
		_, profile := config.Locate(rt.Home())
		row("Version", command.Version())
		row("Profile", profile+", in "+rt.Home())
		if settings.SharesDatabase(rt.Home()) {
			where, _ := reachDatabase(ctx, rt.Home()) // the runtime has it open
			row("Database", where)
		}
		if model, err := rt.Model(ctx, ""); err == nil {
			row("Model", fmt.Sprintf("%s, with a window of %d tokens", model.Name, model.Window))
		} else {
			row("Model", `none works; see "talaria doctor"`)
		}
		row("Sandbox", rt.Confinement())
		var on []string
		for _, set := range rt.Toolsets("cli") {
			if set.On && set.Tools != nil {
				on = append(on, set.Name)
			}
		}
		row("Toolsets", strings.Join(on, ", "))
		row("Skills", fmt.Sprint(len(rt.Skills())))
		row("Gateway", cond.Pick(served(rt.Home()), "running", "not running"))
		today, _ := command.DaysBack(rt, 1)
		totals, err := rt.Usage(ctx, talaria.UsageQuery{Since: today})
		if total := append(totals, talaria.UsageTotal{})[0]; err == nil {
			row("Today", count(total.Calls, "model call")+", "+spend.Dollars(total.Cost))
		}
		if newest, _ := rt.List(ctx, talaria.Filter{Limit: 1}); len(newest) > 0 {
			row("Latest", newest[0].ID+"  "+newest[0].Title)
		}
		return report{facts, strings.Join(lines, "\n")}, err
	})
	cmd.Flags().Bool("all", false, "it always shows all")
	cmd.Flags().Lookup("all").Hidden = true
	return cmd
}
