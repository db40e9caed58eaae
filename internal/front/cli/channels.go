package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/channel"
	"github.com/talaria/talaria/internal/channel/slack"
	"github.com/talaria/talaria/internal/channel/webhook"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/front/gateway"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/termtext"
)

func platformNamed(s post.Settings, name string) (post.Platform, error) {
	p, known := s.Lookup(strings.ToLower(name))
	if !known {
		return p, usagef("there is no platform %q; choose from %s", name, strings.Join(each(s.All(), func(p post.Platform) string { return p.Name }), ", "))
	}
	return p, nil
}

func gatewaySetupCommand() *cobra.Command {
	return platformSetupCommand("setup [PLATFORM]", "Connect a chat platform, and check its credentials", "")
}

func whatsappCommand() *cobra.Command {
	return platformSetupCommand("whatsapp", "Link a WhatsApp account by its QR code", "whatsapp")
}

// setupFlags are the answers that a script gives.
type setupFlags struct {
	tokens, sets []string
	allow        string
}

func platformSetupCommand(use, short, platform string) *cobra.Command {
	var flags setupFlags
	cmd := withSettings(use, short, func(ctx context.Context, cfg *settings.Settings, args []string) (_ report, err error) {
		name := cmp.Or(platform, strings.Join(args, ""))
		if name == "" && isTerminal(os.Stdin) {
			var choices []command.Choice
			for _, p := range cfg.Post().All() {
				choices = append(choices, command.Choice{Label: p.Title, Value: p.Name})
			}
			if name, err = choose(ctx, "Which platform?", choices); err != nil {
				return report{}, err
			}
		}
		p, err := platformNamed(cfg.Post(), name)
		if err != nil {
			return report{}, err
		}
		values, err := flags.values(ctx, p)
		if err != nil {
			return report{}, err
		}
		return connect(ctx, cfg, p, values)
	})
	cmd.Flags().StringArrayVar(&flags.sets, "set", nil, "give one of the platform's variables as `NAME=VALUE`; with no value, skip it")
	cmd.Flags().StringArrayVar(&flags.tokens, "token", nil, `the value of each variable that --set does not name, in order. "-" reads them from standard input`)
	cmd.Flags().StringVar(&flags.allow, "allow", "", "the owners' `IDS`, separated by commas")
	return cmd
}

// values returns the variables to save. It asks for them if no flag gives any.
func (f setupFlags) values(ctx context.Context, p post.Platform) (values map[string]string, err error) {
	values, prefix := map[string]string{}, strings.ToUpper(p.Name)+"_"
	for _, set := range f.sets {
		name, value, ok := strings.Cut(set, "=")
		if !ok || !slices.Contains(p.Variables, name) && !strings.HasPrefix(name, prefix) {
			return nil, usagef("--set takes NAME=VALUE, where NAME is %s or another that begins with %s", strings.Join(p.Variables, ", "), prefix)
		}
		values[name] = strings.TrimSpace(value)
	}
	scripted := f.tokens != nil || f.sets != nil
	asks := !scripted && isTerminal(os.Stdin)
	if slices.Contains(f.tokens, "-") || !scripted && !asks {
		piped, err := readPiped(ctx)
		if f.tokens = strings.Fields(piped); err != nil {
			return nil, err
		}
	}
	if asks {
		fmt.Println(termtext.Safe(p.Guide) + "\nEnter skips a question, and keeps what is set.")
	}
	for _, name := range p.Variables {
		switch _, given := values[name]; {
		case given:
		case name == prefix+"ENABLED":
			values[name] = "true"
		case len(f.tokens) > 0:
			values[name], f.tokens = strings.TrimSpace(f.tokens[0]), f.tokens[1:]
		case asks && err == nil:
			values[name], err = input(ctx, name, config.IsSecret(name))
		}
	}
	if asks && p.Who != "" && f.allow == "" && err == nil {
		f.allow, err = input(ctx, p.Who+cond.If(!p.Personal, ", or Enter to pair by a code"), false)
	}
	values[prefix+"ALLOWED_USERS"] = strings.Join(post.Words(cmp.Or(f.allow, values[prefix+"ALLOWED_USERS"])), ",")
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values, err
}

// withAdapter lends one that remembers and logs nothing.
func withAdapter(s post.Settings, p post.Platform, use func(channel.Adapter) (string, error)) (string, error) {
	adapter, err := s.Open(p, new(channel.Fleeting), slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	defer (&post.Line{Adapter: adapter}).Close()
	return use(adapter)
}

func askName(ctx context.Context, adapter channel.Adapter) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	return adapter.Whoami(ctx)
}

func whoami(ctx context.Context, s post.Settings, p post.Platform) (string, error) {
	return withAdapter(s, p, func(adapter channel.Adapter) (string, error) { return askName(ctx, adapter) })
}

// connect saves credentials that the platform has accepted.
func connect(ctx context.Context, cfg *settings.Settings, p post.Platform, values map[string]string) (report, error) {
	trial, advice := cfg.Post(), ""
	trial.Getenv = func(name string) string { return cmp.Or(values[name], cfg.Getenv(name)) }
	name, err := withAdapter(trial, p, func(adapter channel.Adapter) (_ string, err error) {
		if pairer, can := adapter.(channel.Pairer); can {
			if advice, err = pairer.Pair(ctx, func(text string) { fmt.Fprintln(os.Stderr, termtext.Safe(text)) }); err != nil {
				return "", err
			}
		}
		return askName(ctx, adapter)
	})
	if err != nil {
		return report{}, fmt.Errorf("nothing was saved: %w", err)
	}
	for variable, value := range values {
		if _, err := command.SetConfig(ctx, cfg.Home, variable, value); err != nil {
			return report{}, err
		}
	}
	strangers := cmp.Or(trial.Option(p, "unauthorized_dm_behavior"), cond.If(p.Personal, "ignore"), cfg.Strangers)
	switch {
	case advice != "":
	case !slices.ContainsFunc(trial.Enabled(), func(on post.Platform) bool { return on.Name == p.Name }):
		advice = fmt.Sprintf("It is still off: that takes %s, and no enabled: false under platforms.%s.", p.Variables[0], p.Name)
	case p.Name == webhook.Name:
		advice = p.Guide
	case trial.Option(p, "allowed_users")+trial.Option(p, "allow_from")+cfg.Getenv("GATEWAY_ALLOWED_USERS") != "":
		advice = "Then write to the bot."
	case strangers == "pair":
		advice = "Then write to the bot. It answers with a code, and the command that makes you its owner."
	default:
		advice = fmt.Sprintf("It ignores strangers, and nobody is allowed yet. Name its owners: talaria gateway setup %s --allow IDS", p.Name)
	}
	text := fmt.Sprintf("%s knows the bot as %s.\nStart the gateway with \"talaria gateway install\" or \"talaria gateway run\".\n%s", p.Title, name, advice)
	return report{map[string]string{"bot": name}, text}, nil
}

func slackCommand() *cobra.Command {
	var name string
	manifest := leaf("manifest", "Print the manifest from which to make the Slack app", func(*cobra.Command, []string) error {
		_, err := fmt.Printf("%s\n", slack.Manifest(name, gateway.Commands()))
		return err
	})
	manifest.Flags().StringVar(&name, "name", "Talaria", "what the app is called")
	return group("slack", "Help with setting up Slack", manifest)
}
