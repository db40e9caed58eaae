package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/settings"
)

// release is set by the linker; see .goreleaser.yaml.
var release string

// Version describes this build, beginning with its number.
func Version() string {
	number := release
	if info, ok := debug.ReadBuildInfo(); ok && number == "" {
		number = info.Main.Version
	}
	return fmt.Sprintf("%s %s %s/%s", cmp.Or(number, "(devel)"), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func showVersion(context.Context, Conversation, string) (string, error) {
	return "Talaria " + Version(), nil
}

// ShowConfig lists the settings in force, with secrets masked.
func ShowConfig(home string) (string, error) {
	cfg, err := settings.Load(home)
	if err != nil {
		return "", err
	}
	lines := append([]string{"# " + filepath.Join(cfg.Home, config.YAMLFile)}, config.Show(cfg.File)...)
	if len(cfg.Env) > 0 {
		lines = append(lines, "\n# "+filepath.Join(cfg.Home, config.EnvFile))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Env)) {
		lines = append(lines, name+"="+config.Mask(cfg.Env[name]))
	}
	return strings.Join(lines, "\n"), nil
}

// SetConfig changes one setting, and says where.
func SetConfig(ctx context.Context, home, key, value string) (string, error) {
	if _, err := time.LoadLocation(value); err != nil && key == "timezone" {
		return "", fmt.Errorf("%w; give a name such as Europe/Berlin", err)
	}
	return config.Set(ctx, home, key, value, &settings.File{})
}

func configure(ctx context.Context, c Conversation, args string) (string, error) {
	switch words := strings.SplitN(args, " ", 3); {
	case args == "" || args == "show":
		return ShowConfig(c.Runtime().Home())
	case len(words) == 3 && words[0] == "set":
		report, err := SetConfig(ctx, c.Runtime().Home(), words[1], strings.TrimSpace(words[2]))
		if !strings.Contains(report, "does not use") {
			report += ". /reload puts it to use."
		}
		return report, err
	}
	return "", errors.New("write it as /config, or /config set KEY VALUE")
}

// ToolTable lists toolsets.
func ToolTable(sets []talaria.Toolset) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	for _, set := range sets {
		about := strings.Join(set.Tools[:min(len(set.Tools), 12)], ", ")
		if more := len(set.Tools) - 12; more > 0 {
			about += fmt.Sprintf(" and %d more", more)
		}
		if set.Needs != "" {
			about = strings.TrimPrefix(about+"; needs "+set.Needs, "; ")
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", set.Name, cond.Pick(set.On && set.Tools != nil, "on", "off"), about)
	}
	_ = w.Flush() // a builder takes everything
	return strings.TrimSpace(b.String())
}

func toolsets(ctx context.Context, c Conversation, args string) (string, error) {
	switch words := strings.Fields(strings.ReplaceAll(args, ",", " ")); {
	case args == "" || args == "list":
		return ToolTable(c.Runtime().Toolsets(c.Source())), nil
	case len(words) > 1 && (words[0] == "enable" || words[0] == "disable"):
		return "Saved. A session keeps the tools that it began with, so /new puts that to use.",
			c.Runtime().SwitchToolsets(ctx, c.Source(), words[0] == "enable", words[1:]...)
	}
	return "", errors.New("write it as /tools, /tools enable NAMES or /tools disable NAMES")
}

func yolo(ctx context.Context, c Conversation, args string) (string, error) {
	if args != "" && args != "on" && args != "off" {
		return "", errors.New("write it as /yolo, /yolo on or /yolo off")
	}
	id, err := c.Ensure(ctx)
	if err != nil {
		return "", err
	}
	was, err := c.Runtime().Yolo(ctx, id)
	if err != nil {
		return "", err
	}
	on := args == "on" || args == "" && !was
	return cond.Pick(on, "This session no longer asks before risky commands. The sandbox stays.", "This session asks before risky commands again."), c.Runtime().SetYolo(ctx, id, on)
}
