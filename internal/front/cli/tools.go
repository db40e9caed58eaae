package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/front/tui"
)

func toolsCommand() *cobra.Command {
	var platform string
	var summary bool
	show := func(rt *talaria.Runtime) report {
		sets := rt.Toolsets(platform)
		return report{sets, command.ToolTable(sets)}
	}
	switching := func(verb string, on bool) *cobra.Command {
		return reporting(verb+" NAME...", "Switch toolsets "+cond.Pick(on, "on", "off")+" for new sessions", func(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
			if err := rt.SwitchToolsets(ctx, platform, on, strings.Split(strings.Join(args, ","), ",")...); err != nil {
				return report{}, err
			}
			return show(rt), nil
		})
	}
	cmd := group("tools", "See and choose the toolsets", reporting("list", "List the toolsets, and what each needs", func(_ context.Context, rt *talaria.Runtime, _ []string) (report, error) {
		return show(rt), nil
	}), switching("enable", true), switching("disable", false))
	list := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 && !summary && !cmd.Flags().Changed("json") && isTerminal(os.Stdin) && isTerminal(os.Stdout) {
			if err := withRuntime(cmd.Context(), talaria.Options{}, func(rt *talaria.Runtime) error { return pickTools(cmd.Context(), rt, platform) }); err != nil {
				return err
			}
		}
		return list(cmd, args)
	}
	cmd.PersistentFlags().StringVar(&platform, "platform", "cli", "the front end, such as telegram or cron")
	cmd.Flags().BoolVar(&summary, "summary", false, "only list them")
	return cmd
}

func pickTools(ctx context.Context, rt *talaria.Runtime, platform string) error {
	for {
		sets, choices := rt.Toolsets(platform), []command.Choice{{Label: "Done"}}
		for _, set := range sets {
			about := strings.Join(set.Tools, ", ")
			if set.Needs != "" {
				about = "needs " + set.Needs
			}
			choices = append(choices, command.Choice{Label: cond.Pick(set.On, "[x] ", "[ ] ") + set.Name, Detail: about, Value: set.Name})
		}
		name, err := choose(ctx, "Switch a toolset on or off, for "+platform, choices)
		if errors.Is(err, tui.ErrLeft) || err == nil && name == "" {
			return nil
		} else if err != nil {
			return err
		}
		was := slices.ContainsFunc(sets, func(set talaria.Toolset) bool { return set.Name == name && set.On })
		if err := rt.SwitchToolsets(ctx, platform, !was, name); err != nil {
			return err
		}
	}
}
