package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/channel/webhook"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/store"
)

func withRoutes(use, short string, run func(ctx context.Context, b cron.Book, hooks *webhook.Adapter, name string) (report, error)) *cobra.Command {
	return withJobs(use, short, func(ctx context.Context, b cron.Book, args []string) (report, error) {
		adapter, err := b.Open(webhook.Platform(), nil, b.Log)
		if err != nil {
			return report{}, err
		}
		return run(ctx, b, adapter.(*webhook.Adapter), strings.Join(args, ""))
	})
}

func webhookCommand() *cobra.Command {
	var kind, payload string
	test := withRoutes("test NAME", "Post a signed event to a route of the running gateway", func(ctx context.Context, _ cron.Book, hooks *webhook.Adapter, name string) (report, error) {
		answer, err := hooks.Test(ctx, name, kind, payload)
		return report{answer, "The gateway says: " + answer["status"] + "."}, err
	})
	test.Flags().StringVar(&payload, "payload", `{"message": "This is a test."}`, "the event's `JSON`")
	test.Flags().StringVar(&kind, "event", "", "its kind; the default is the route's first")
	list := withRoutes("list", "List the routes", listRoutes)
	remove := withRoutes("remove NAME", "Remove a route", func(ctx context.Context, _ cron.Book, hooks *webhook.Adapter, name string) (report, error) {
		return report{true, "Removed " + name + "."}, hooks.Remove(ctx, name)
	})
	list.Aliases, remove.Aliases = []string{"ls"}, []string{"rm"}
	return group("webhook", "Let other services start the agent", subscribeCommand(), list, test, remove)
}

func subscribeCommand() *cobra.Command {
	var r webhook.Route
	var events, skills, chat string
	cmd := withRoutes("subscribe NAME", "Add a route, or replace one", func(ctx context.Context, b cron.Book, hooks *webhook.Adapter, name string) (report, error) {
		old, _ := hooks.Routes() // subscribing reports a file that is wrong
		r.Events, r.Skills, r.Secret = webhook.Words(events), webhook.Words(skills), cmp.Or(r.Secret, old[name].Secret, rand.Text())
		if chat != "" {
			r.Extra = map[string]any{"chat_id": chat}
		}
		if r.Deliver != "log" && r.Deliver != "github_comment" {
			if _, err := b.Resolve(ctx, strings.TrimSuffix(r.Deliver+":"+chat, ":"), store.Target{}); err != nil {
				return report{}, usageError{err}
			}
		}
		err := hooks.Subscribe(ctx, name, r)
		if err == nil && !slices.ContainsFunc(b.Enabled(), func(p post.Platform) bool { return p.Name == webhook.Name }) {
			_, err = command.SetConfig(ctx, b.Home, "platforms.webhook.enabled", "true")
		}
		text := fmt.Sprintf("URL:    %s\nSecret: %s\n\nThe gateway serves it, in plain HTTP: give the other service the address of a TLS proxy or tunnel in front of it.\nTo try it: talaria webhook test %s", hooks.URL(name), r.Secret, name)
		if b.Store.Cluster != nil {
			text += "\nA route holds a secret, so it is not shared: copy " + webhook.File + " to the other nodes' homes."
		}
		return report{map[string]string{"url": hooks.URL(name), "secret": r.Secret}, text}, err
	})
	cmd.Aliases = []string{"add"}
	flags := cmd.Flags()
	flags.StringVar(&r.Prompt, "prompt", "", "a `TEMPLATE`, in which {a.b} is a field of the event; the default is the whole event")
	flags.StringVar(&events, "events", "", "the `KINDS` to take, separated by commas; the default is all")
	flags.StringVar(&skills, "skills", "", "`SKILLS` to load, separated by commas")
	flags.StringVar(&r.Deliver, "deliver", "log", "where the answer goes: log, github_comment or a `PLACE`")
	flags.StringVar(&chat, "deliver-chat-id", "", "a `CHAT` other than the platform's home channel")
	flags.BoolVar(&r.Only, "deliver-only", false, "send the filled-in template, with no model")
	flags.StringVar(&r.Secret, "secret", "", "what the other service signs with; the default is a new one")
	flags.StringVar(&r.Description, "description", "", "a note for the list")
	return cmd
}

func listRoutes(_ context.Context, _ cron.Book, hooks *webhook.Adapter, _ string) (report, error) {
	routes, err := hooks.Routes()
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(routes)) {
		r := routes[name]
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s  %s  %s → %s  %s", name, hooks.URL(name), cmp.Or(strings.Join(r.Events, ","), "every event"), r.Deliver, r.Description)))
		if r.Problem != "" {
			lines = append(lines, "  It cannot be used: "+r.Problem)
		}
		r.Secret = ""
		routes[name] = r
	}
	return report{routes, cmp.Or(strings.Join(lines, "\n"), `There are no routes. "talaria webhook subscribe NAME" makes one.`)}, err
}
