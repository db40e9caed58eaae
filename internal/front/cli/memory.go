package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/memory/remote"
	"github.com/talaria/talaria/internal/settings"
)

// journalCommands are the verbs with which the owner reviews what was learned.
func journalCommands(kind string) (commands []*cobra.Command) {
	for _, verb := range command.Verbs() {
		commands = append(commands, reporting(verb.Use, verb.Help, func(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
			changes, text, err := verb.Run(ctx, rt, kind, strings.Join(args, ""))
			return report{changes, text}, err
		}))
	}
	return commands
}

func memoryCommand() *cobra.Command {
	show := func(ctx context.Context, rt *talaria.Runtime, args []string) (report, error) {
		text, err := command.Memory(ctx, rt, strings.Join(args, " "))
		return report{map[string]string{"text": text}, text}, err
	}
	return group("memory", "See and undo what the agent remembers", append([]*cobra.Command{
		reporting("show", "Print the memory", show),
		reporting("search WORDS...", "Find entries, also those that have left", show),
		reportingInHome("status", "Show how full the memory is, and test any external provider", memoryStatus),
		reportingInHome("setup PROVIDER", "Add an external memory: mem0 or supermemory. It is sent every turn.", setUpMemory),
		reportingInHome("off", "Stop using the external memory", func(ctx context.Context, home string, _ []string) (report, error) {
			return report{true, "No external memory is used now."}, config.Edit(ctx, home, func(doc *config.Document) error { return doc.Delete("memory.provider") })
		}),
	}, journalCommands(memory.Kind)...)...)
}

func memoryStatus(ctx context.Context, home string, _ []string) (report, error) {
	cfg, err := settings.Load(home)
	if err != nil {
		return report{}, err
	}
	status, lines := map[string]any{"provider": cfg.Memory.Provider}, []string{}
	for _, target := range memory.Targets {
		entries, err := memory.Read(home, target)
		if err != nil {
			return report{}, err
		}
		status[target] = append([]string{}, entries...)
		lines = append(lines, fmt.Sprintf("%s: %d entries, %d of %d characters", filepath.Join(home, memory.File(home, target)), len(entries), memory.Size(entries), cfg.Memory.LimitOf(target)))
	}
	_, profile := config.Locate(home)
	provider, err := remote.Open(cfg.Memory.Provider, profile, cfg.Getenv, llm.NewHTTPClient())
	if provider != nil {
		if _, err = remote.Recall(ctx, provider, "status"); err == nil {
			lines = append(lines, "The provider "+cfg.Memory.Provider+" answers.")
		}
	}
	if err != nil {
		err = partialError{err}
	}
	return report{status, strings.Join(lines, "\n")}, err
}

func setUpMemory(ctx context.Context, home string, args []string) (report, error) {
	name := strings.ToLower(args[0])
	service, ok := remote.Services[name]
	if !ok {
		return report{}, usagef("the provider is mem0 or supermemory")
	}
	cfg, err := settings.Load(home)
	if err == nil && cfg.Getenv(service.Key) == "" {
		key, failure := new(addFlags).readKey(ctx)
		if err = failure; err == nil {
			_, err = config.Set(ctx, home, service.Key, key.Token, nil)
		}
	}
	if err == nil {
		_, err = config.Set(ctx, home, "memory.provider", name, &settings.File{})
	}
	if err != nil {
		return report{}, err
	}
	return memoryStatus(ctx, home, nil)
}
