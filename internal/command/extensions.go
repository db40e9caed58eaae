package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/plugins"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
)

// PluginTable lists plugins.
func PluginTable(all []plugins.Plugin) string {
	var lines []string
	for _, p := range all {
		lines = append(lines, fmt.Sprintf("%s %s  %s  %s", p.Name, p.Version, cond.Pick(p.On, "on", "off"), cmp.Or(p.Problem, p.Description)))
	}
	return cmp.Or(strings.Join(lines, "\n"), `There are no plugins; see "talaria plugins install --help".`)
}

func listPlugins(_ context.Context, c Conversation, _ string) (string, error) {
	cfg, err := settings.Load(c.Runtime().Home())
	if err != nil {
		return "", err
	}
	return PluginTable(cfg.Plugins.All(cfg.Home, cfg.Getenv)), nil
}

func reloadMCP(ctx context.Context, c Conversation, _ string) (string, error) {
	return meanwhile(ctx, c, "", c.Runtime().ReloadMCP)
}

// VoiceMark names the mark that holds a chat's choice: "on" answers speech with speech, and "tts" everything.
func VoiceMark(to store.Target) string { return "voice:" + to.String() }

func voice(ctx context.Context, c Conversation, args string) (string, error) {
	effects := map[string]string{"off": "Replies are not spoken.", "on": "What you say aloud is answered aloud.", "tts": "Every reply is spoken too."}
	choose := func(mode *string) (string, error) {
		if effects[args] != "" {
			*mode = args
		} else if args != "" && args != "status" {
			return "", errors.New("write it as /voice on, /voice tts or /voice off")
		}
		return effects[cmp.Or(*mode, "off")], nil
	}
	chat, isChat := c.(Chat)
	if terminal, ok := c.(Terminal); ok {
		text, err := choose(&terminal.Screen().Voice)
		if terminal.Screen().Voice == "on" || terminal.Screen().Voice == "tts" {
			text += " Ctrl+B starts and ends a recording."
		}
		return text, err
	} else if !isChat {
		return "", errors.New("there is no voice here")
	}
	return WithJobs(ctx, c.Runtime().Home(), func(b cron.Book) (string, error) {
		mode, err := b.Store.Mark(ctx, VoiceMark(chat.Where()))
		text, wrong := choose(&mode)
		return text, cmp.Or(err, wrong, b.Store.SetMark(ctx, VoiceMark(chat.Where()), mode))
	})
}
