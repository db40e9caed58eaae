package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/hooks"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/textfile"
)

func hooksCommand() *cobra.Command {
	var yes bool
	allow := withSettings("allow", "Agree to run those that are new", func(ctx context.Context, cfg *settings.Settings, _ []string) (report, error) {
		return report{true, "Every hook of the settings may run."}, offerHooks(ctx, cfg, yes)
	})
	allow.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	list := withSettings("list", "List the hooks, and whether each may run", listHooks)
	list.Aliases = []string{"doctor"}
	return group("hooks", "Run your own programs around what the agent does", list, allow, hooksTestCommand(),
		withSettings("revoke COMMAND", "Take back your agreement to one", func(ctx context.Context, cfg *settings.Settings, args []string) (report, error) {
			all, _ := cfg.Hooks.All()
			if all = slices.DeleteFunc(all, func(h hooks.Hook) bool { return h.Command != args[0] }); len(all) == 0 {
				return report{}, fmt.Errorf("no hook has the command %q; see: talaria hooks list", args[0])
			}
			return report{true, "It no longer runs."}, hooks.Consent(ctx, cfg.Home, false, all)
		}))
}

// offerHooks asks about those that the user has not seen.
func offerHooks(ctx context.Context, cfg *settings.Settings, yes bool) error {
	all, _ := cfg.Hooks.All()
	_, unseen := hooks.Sort(cfg.Home, all)
	if unseen == nil {
		return nil
	} else if !yes {
		lines := each(unseen, func(h hooks.Hook) string { return "  " + h.Event + ": " + h.Command })
		if err := confirm("These hooks would run outside the sandbox, with your rights:\n" + strings.Join(lines, "\n") + "\nLet them?"); err != nil {
			return err
		}
	}
	return hooks.Consent(ctx, cfg.Home, true, unseen)
}

func listHooks(_ context.Context, cfg *settings.Settings, _ []string) (report, error) {
	all, lines := cfg.Hooks.All()
	agreed, unseen := hooks.Sort(cfg.Home, all)
	for i, h := range slices.Concat(agreed, unseen) {
		state := `waits for "talaria hooks allow"`
		if i < len(agreed) || cfg.Hooks.AutoAccept {
			state = "runs"
		}
		lines = append(lines, fmt.Sprintf("%s  %s  %s: %s", h.Event, cmp.Or(h.Matcher, "*"), h.Command, state))
	}
	return report{map[string]any{"agreed": agreed, "unseen": unseen}, cmp.Or(strings.Join(lines, "\n"), "There are no hooks.") + "\nThe events are: " + strings.Join(hooks.Events(), ", ")}, nil
}

func hooksTestCommand() *cobra.Command {
	var tool, file string
	cmd := withSettings("test EVENT", "Run an event's hooks on a made-up payload", func(ctx context.Context, cfg *settings.Settings, args []string) (report, error) {
		p := hooks.Payload{Session: "test", Dir: cfg.Home}
		if strings.Contains(args[0], "tool") {
			p.Tool, p.Input = &tool, json.RawMessage(`{"command": "echo hello"}`)
		}
		if file != "" {
			data, err := textfile.Read(file, 1<<20)
			if err = cmp.Or(err, json.Unmarshal([]byte(textfile.Clean(data)), &p)); err != nil {
				return report{}, fmt.Errorf("--payload-file must be a JSON object: %w", err)
			}
		}
		all, _ := cfg.Hooks.All()
		runner, lines := hooks.Runner{Dir: cfg.Home, Env: func() []string { return secrets.Clean(os.Environ()) }}, []string{}
		for _, h := range all {
			if p.Event = args[0]; h.Event != p.Event || p.Tool != nil && !h.Matches(*p.Tool) {
				continue
			}
			reply, err := runner.Run(ctx, h, p)
			lines = append(lines, fmt.Sprintf("%s\n  blocks: %q, adds: %q, error: %v", h.Command, reply.Block, reply.Context, err))
		}
		return report{lines, cmp.Or(strings.Join(lines, "\n"), "No hook fits; see: talaria hooks list")}, nil
	})
	cmd.Flags().StringVar(&tool, "for-tool", "terminal", "the tool's name")
	cmd.Flags().StringVar(&file, "payload-file", "", "a `FILE` of JSON, laid over the payload")
	return cmd
}
