package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/front/api"
	"github.com/talaria/talaria/internal/front/tui"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/termtext"
)

func apiCommand() *cobra.Command {
	stored := func(use, short string, run func(context.Context, *store.Store, []string) (report, error)) *cobra.Command {
		return reportingInHome(use, short, func(ctx context.Context, home string, args []string) (report, error) {
			db, err := settings.OpenStore(ctx, home)
			if err != nil {
				return report{}, err
			}
			defer db.Close()
			return run(ctx, db, args)
		})
	}
	var scopes []string
	create := stored("create NAME", "Make a key, and print it this once", func(ctx context.Context, db *store.Store, args []string) (report, error) {
		key, err := api.NewKey(ctx, db, args[0], scopes)
		return report{map[string]string{"name": args[0], "key": key}, key}, err
	})
	create.Flags().StringSliceVar(&scopes, "scope", []string{"chat"}, "what it is for, of: "+strings.Join(api.Scopes(), ", "))
	keys := group("keys", "Manage the keys beside API_SERVER_KEY",
		stored("list", "List them", func(ctx context.Context, db *store.Store, _ []string) (report, error) {
			all, err := db.APIKeys(ctx, "")
			var lines []string
			for _, k := range all {
				lines = append(lines, fmt.Sprintf("%-20s %s  %s", k.Name, k.Created.Format(time.DateOnly), strings.Join(k.Scopes, ", ")))
			}
			return report{append([]store.APIKey{}, all...), cmp.Or(strings.Join(lines, "\n"), "There are none.")}, err
		}),
		create,
		stored("revoke NAME", "End one, at once", func(ctx context.Context, db *store.Store, args []string) (report, error) {
			if found, err := db.RevokeAPIKey(ctx, args[0]); !found {
				return report{}, cmp.Or(err, fmt.Errorf("there is no key %q; see: talaria api keys list", args[0]))
			}
			return report{map[string]string{"revoked": args[0]}, "Revoked."}, nil
		}))
	return group("api", "Manage the HTTP API, which the gateway serves", keys,
		leaf("openapi", "Print its OpenAPI document", func(*cobra.Command, []string) error {
			document, err := api.OpenAPI()
			out := json.NewEncoder(os.Stdout)
			out.SetIndent("", "  ")
			return cmp.Or(err, out.Encode(document))
		}))
}

// connect holds the chat with an agent in a gateway.
func (c *conversation) connect(ctx context.Context) error {
	cfg, err := settings.Load("")
	if err != nil {
		return err
	}
	remote, err := api.Connect(ctx, c.flags.connect, cfg.Getenv("TALARIA_API_KEY"))
	if err == nil && !canDraw() {
		err = usagef("--connect needs a terminal that can be drawn on; a script can POST to /v1/runs")
	}
	if err == nil && c.flags.resuming() {
		err = remote.Resume(ctx, c.flags.resume)
	}
	if err != nil {
		return err
	}
	c.configure(cfg, true)
	c.id, remote.Screen = remote.Session, c.screen
	if err = tui.Run(ctx, remote, c.drawing(cfg)); remote.Session != "" {
		fmt.Println("\nTo come back: talaria --connect", c.flags.connect, "-r", termtext.Safe(remote.Session))
	}
	return err
}
