package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/settings"
)

const (
	sourcesKey     = "secret_sources."
	maxSecretBytes = 64 << 10
)

func secretsCommand() *cobra.Command {
	var source secrets.Source
	set := reportingInHome("set NAME [VALUE]", "Keep a secret; with no value it is typed unseen, or read from standard input", func(ctx context.Context, home string, args []string) (report, error) {
		return setSecret(ctx, home, args[0], strings.Join(args[1:], ""), source)
	})
	set.Flags().BoolVar(&source.Keyring, "keyring", false, "keep it in the system's keyring, not in .env")
	set.Flags().StringVar(&source.Command, "command", "", "get it from this `COMMAND`'s first line whenever it is needed")
	return group("secrets", "Keep keys in .env, the keyring or a password manager",
		reportingInHome("list", "List the names, and where each is kept", listSecrets), set,
		reportingInHome("remove NAME", "Forget a secret", func(ctx context.Context, home string, args []string) (report, error) {
			cfg, err := settings.Load(home)
			if err == nil && placesOf(cfg)[args[0]] == "" {
				err = fmt.Errorf("there is no secret %q; see: talaria secrets list", args[0])
			} else if err == nil {
				err = keepOnly(ctx, cfg, args[0], secrets.Source{}, false)
			}
			return report{args[0], "Removed " + args[0]}, err
		}),
	)
}

func placesOf(cfg *settings.Settings) map[string]string {
	places := map[string]string{}
	for name, source := range cfg.Secrets {
		places[name] = cond.Pick(source.Command == "", "keyring", "command")
	}
	for name := range cfg.Env {
		places[name] = config.EnvFile
	}
	return places
}

func listSecrets(_ context.Context, home string, _ []string) (report, error) {
	cfg, err := settings.Load(home)
	if err != nil {
		return report{}, err
	}
	places, lines := placesOf(cfg), []string{}
	for _, name := range slices.Sorted(maps.Keys(places)) {
		lines = append(lines, fmt.Sprintf("%-32s %s", name, places[name]))
	}
	return report{places, cmp.Or(strings.Join(lines, "\n"), "No secret is kept.")}, nil
}

func setSecret(ctx context.Context, home, name, value string, source secrets.Source) (report, error) {
	if !config.IsVariable(name) {
		return report{}, usagef("a secret's name is in capitals, such as OPENAI_API_KEY")
	} else if source.Command != "" && (source.Keyring || value != "") {
		return report{}, usagef("--command takes neither a value nor --keyring")
	}
	cfg, err := settings.Load(home)
	if err == nil && source.Command == "" {
		value, err = readSecret(ctx, value)
	}
	place := config.EnvFile
	switch {
	case err != nil:
	case source.Command != "":
		place = "its command"
		_, err = source.Get(cfg.Vault.Profile, name)
	case source.Keyring:
		place, err = "the keyring", secrets.Store(cfg.Vault.Profile, name, value)
	default:
		_, err = config.Set(ctx, home, name, value, nil)
	}
	if err == nil {
		err = keepOnly(ctx, cfg, name, source, source == secrets.Source{})
	}
	return report{name, name + " now comes from " + place + "."}, err
}

// keepOnly records a secret's source, and only then removes it from wherever else it was.
func keepOnly(ctx context.Context, cfg *settings.Settings, name string, source secrets.Source, inEnv bool) (err error) {
	old, had := cfg.Secrets[name]
	if had || source != (secrets.Source{}) {
		err = config.Edit(ctx, cfg.Home, func(doc *config.Document) (err error) {
			if err = doc.Delete(sourcesKey + name); err == nil && source.Keyring {
				_, err = doc.Set(sourcesKey+name+".keyring", "true", &settings.File{})
			} else if err == nil && source.Command != "" {
				_, err = doc.Set(sourcesKey+name+".command", source.Command, &settings.File{})
			}
			return err
		})
	}
	if _, assigned := cfg.Env[name]; err == nil && assigned && !inEnv {
		err = config.Unassign(ctx, cfg.Home, name)
	}
	if err == nil && old.Keyring && !source.Keyring {
		err = secrets.Forget(cfg.Vault.Profile, name)
	}
	return err
}

func readSecret(ctx context.Context, given string) (value string, err error) {
	if value = given; value == "" && isTerminal(os.Stdin) {
		fmt.Fprint(os.Stderr, "Value (not shown): ")
		var typed []byte
		typed, err = term.ReadPassword(int(os.Stdin.Fd()))
		fmt.Fprintln(os.Stderr)
		value = string(typed)
	} else if value == "" {
		value, err = readPiped(ctx)
	}
	if value = strings.TrimSpace(value); err == nil && (value == "" || len(value) > maxSecretBytes) {
		err = usagef("a secret has between 1 byte and %d KiB", maxSecretBytes>>10)
	}
	return value, err
}
