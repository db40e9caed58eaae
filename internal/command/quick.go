package command

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/clip"
	"github.com/talaria/talaria/internal/codepage"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/settings"
)

const quickTimeout = 30 * time.Second

// quickCommands are read afresh, so that a new one works at once.
func quickCommands(rt *talaria.Runtime) map[string]settings.QuickCommand {
	all := map[string]settings.QuickCommand{}
	for name, help := range rt.Commands() {
		all[name] = settings.QuickCommand{Type: "plugin", Target: help}
	}
	if cfg, err := settings.Load(rt.Home()); err == nil {
		for name, quick := range cfg.QuickCommands {
			if quick.Type == "" {
				quick.Type = cond.Pick(quick.Target == "", "exec", "alias")
			}
			all[strings.ToLower(strings.TrimPrefix(name, "/"))] = quick
		}
	}
	return all
}

func ownCommands(rt *talaria.Runtime) (all []Command) {
	quick := quickCommands(rt)
	for _, name := range slices.Sorted(maps.Keys(quick)) {
		all = append(all, Command{Names: []string{name}, Help: fmt.Sprintf("%.60s", cmp.Or(quick[name].Command, quick[name].Target))})
	}
	return all
}

func runQuick(ctx context.Context, c Conversation, name string, quick settings.QuickCommand, args string) (string, error) {
	if rt, id := c.Runtime(), c.Session(); quick.Type == "plugin" {
		return meanwhile(ctx, c, "", func(ctx context.Context) (string, error) { return rt.Command(ctx, id, name, args) })
	} else if quick.Type == "alias" && quick.Target != "" {
		target, given, _ := strings.Cut(strings.TrimPrefix(quick.Target, "/"), " ")
		return dispatch(ctx, c, strings.ToLower(target), strings.TrimSpace(given+" "+args))
	} else if quick.Type != "exec" || quick.Command == "" {
		return "", fmt.Errorf("quick_commands.%s needs type: exec and a command, or type: alias and a target", name)
	}
	rt := c.Runtime()
	return meanwhile(ctx, c, "", func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, quickTimeout)
		defer cancel()
		shell, err := local.Shell()
		if err != nil {
			return "", err
		}
		// The words become $1 and so on, and are never part of the script.
		cmd := exec.CommandContext(ctx, shell, append([]string{"-c", quick.Command, name}, strings.Fields(args)...)...)
		output := clip.New(20_000, filepath.Join(rt.Home(), "scratch"))
		printed := codepage.NewWriter(output)
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = secrets.Clean(os.Environ()), printed, printed, time.Second
		err = cmd.Run()
		printed.Flush()
		text := rt.Mask(strings.TrimRight(output.Finish(), "\r\n"))
		if ctx.Err() != nil {
			err = fmt.Errorf("stopped after %v", quickTimeout)
		}
		if err != nil {
			return "", fmt.Errorf("/%s: %w\n%s", name, err, text)
		}
		return cmp.Or(text, "It printed nothing."), nil
	})
}
