package cli

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/settings"
)

func configCommand() *cobra.Command {
	set := leaf("set KEY VALUE", "Change one setting; a key in CAPITALS, or a secret, goes to .env", configSet)
	set.Flags().SetInterspersed(false) // a value may start with a dash
	set.Example = "  talaria config set model.default gpt-5.5\n  talaria config set OPENAI_API_KEY sk-..."
	return group("config", "Show, change and check the settings",
		leaf("show", "Print the settings in force, with secrets masked", configShow),
		set,
		leaf("check", "Report mistakes, unused keys and the model that would be used", configCheck),
		leaf("path", "Print where config.yaml is", printPath(config.YAMLFile)),
		leaf("env-path", "Print where .env is", printPath(config.EnvFile)),
	)
}

func configShow(*cobra.Command, []string) error {
	cfg, err := settings.Load("")
	if err != nil {
		return err
	}
	fmt.Println("#", filepath.Join(cfg.Home, config.YAMLFile))
	for _, line := range config.Show(cfg.File) {
		fmt.Println(line)
	}
	if len(cfg.Env) > 0 {
		fmt.Println("\n#", filepath.Join(cfg.Home, config.EnvFile))
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Env)) {
		fmt.Printf("%s=%s\n", name, config.Mask(cfg.Env[name]))
	}
	return nil
}

func configSet(cmd *cobra.Command, args []string) error {
	home, err := config.Home("", "")
	if err != nil {
		return err
	}
	if _, err := time.LoadLocation(args[1]); err != nil && args[0] == "timezone" {
		return fmt.Errorf("%w; give a name such as Europe/Berlin", err)
	}
	report, err := config.Set(cmd.Context(), home, args[0], args[1], &settings.File{})
	if err == nil {
		fmt.Println(report)
	}
	return err
}

func configCheck(cmd *cobra.Command, _ []string) error {
	cfg, err := settings.Load("")
	if err != nil {
		return err
	}
	for _, note := range cfg.Notes {
		fmt.Printf("%s: %s\n", config.YAMLFile, note)
	}
	return withRuntime(cmd.Context(), talaria.Options{}, func(rt *talaria.Runtime) error {
		warn(rt)
		model, err := rt.Model(cmd.Context(), "")
		if err == nil {
			fmt.Printf("The settings are valid.\nThe model is %s, with a window of %d tokens.\n%s\n", model.Name, model.Window, rt.Confinement())
		}
		return err
	})
}

func printPath(name string) func(*cobra.Command, []string) error {
	return func(*cobra.Command, []string) error {
		home, err := config.Home("", "")
		if err == nil {
			fmt.Println(filepath.Join(home, name))
		}
		return err
	}
}
