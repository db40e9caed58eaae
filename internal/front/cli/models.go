package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/settings"
)

// withResolver makes a verb that works on the model settings.
func withResolver(run func(ctx context.Context, r *provider.Resolver, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return resolving(cmd.Context(), func(ctx context.Context, r *provider.Resolver) error { return run(ctx, r, args) })
	}
}

func resolving(ctx context.Context, run func(context.Context, *provider.Resolver) error) error {
	cfg, err := settings.Load("")
	if err != nil {
		return err
	}
	db, err := cfg.Store(ctx)
	if err != nil {
		return err
	}
	r := cfg.Resolver(db)
	err = run(ctx, r)
	r.Close()
	return errors.Join(err, db.Close())
}

func describeSpec(s provider.Spec) string {
	text := command.ModelName(s)
	if s.BaseURL != "" {
		text += " at " + s.BaseURL
	}
	return text
}

func entryFor(r *provider.Resolver, name string, more ...string) (string, error) {
	entry, err := command.ModelEntry(r, name, more...)
	if err != nil {
		return "", usageError{err}
	}
	return entry, nil
}

func fallbackCommand() *cobra.Command {
	var extra provider.Spec
	add := leaf("add [PROVIDER:MODEL]", "Add a model to the end of the chain", withResolver(func(ctx context.Context, r *provider.Resolver, args []string) error {
		return addFallback(ctx, r, cmp.Or(strings.Join(args, ""), extra.Model), extra)
	}))
	add.Flags().StringVar(&extra.Provider, "provider", "", "the provider, if the name has none")
	add.Flags().StringVar(&extra.Model, "model", "", "the model, instead of the argument")
	add.Flags().StringVar(&extra.BaseURL, "base-url", "", "the server of a custom provider")
	add.Flags().StringVar(&extra.Mode, "api-mode", "", "its wire format")
	add.Flags().StringVar(&extra.KeyEnv, "key-env", "", "the `VARIABLE` that holds its key")
	return group("fallback", "Manage the models that take over when the main one fails",
		leaf("list", "Show the chain", withResolver(listFallbacks)),
		add,
		leaf("remove INDEX", "Remove a model, by its number in the list", withResolver(removeFallback)),
		leaf("clear", "Remove them all", withResolver(func(ctx context.Context, r *provider.Resolver, _ []string) error {
			return editAndSay(ctx, r, "There are no fallbacks now.", func(doc *config.Document) error {
				return cmp.Or(doc.Delete("fallback_providers"), doc.Delete("fallback_model"))
			})
		})),
	)
}

func listFallbacks(_ context.Context, r *provider.Resolver, _ []string) error {
	chain := command.Fallbacks(r.Options)
	if len(chain) == 0 {
		fmt.Println("There are no fallbacks. Add one with: talaria fallback add PROVIDER:MODEL")
	}
	for i, spec := range chain {
		fmt.Printf("%d. %s\n", i+1, describeSpec(spec))
	}
	return nil
}

func addFallback(ctx context.Context, r *provider.Resolver, name string, extra provider.Spec) error {
	if extra.BaseURL != "" && r.Split(name).Provider == "" {
		extra.Provider = cmp.Or(extra.Provider, "custom")
	}
	if extra.Provider != "" {
		if _, _, err := r.Pool(extra.Provider); err != nil {
			return err
		}
		name = extra.Provider + ":" + name
	}
	entry, err := entryFor(r, name, "base_url", extra.BaseURL, "api_mode", extra.Mode, "key_env", extra.KeyEnv)
	if err != nil {
		return err
	}
	if err := config.Check("fallback_providers", entry, &settings.File{}); err != nil {
		return err
	}
	return editAndSay(ctx, r, "Added "+name+".", func(doc *config.Document) error { return doc.Append("fallback_providers", entry) })
}

func removeFallback(ctx context.Context, r *provider.Resolver, args []string) error {
	chain := command.Fallbacks(r.Options)
	n, _ := strconv.Atoi(args[0])
	if n < 1 || n > len(chain) {
		return usagef("there is no fallback %s; \"talaria fallback list\" numbers them", args[0])
	}
	return editAndSay(ctx, r, "Removed "+describeSpec(chain[n-1])+".", func(doc *config.Document) error { return command.RemoveFallback(doc, r.Options, n-1) })
}

func editAndSay(ctx context.Context, r *provider.Resolver, done string, change func(*config.Document) error) error {
	err := config.Edit(ctx, r.Home, change)
	if err == nil {
		fmt.Println(done)
	}
	return err
}

func moaCommand() *cobra.Command {
	var references []string
	var aggregator string
	configure := leaf("configure [NAME]", "Create or change a preset", withResolver(func(ctx context.Context, r *provider.Resolver, args []string) error {
		return configureMixture(ctx, r, cmp.Or(strings.Join(args, ""), r.DefaultPreset()), aggregator, references)
	}))
	configure.Flags().StringVar(&aggregator, "aggregator", "", "the `PROVIDER:MODEL` that acts")
	configure.Flags().StringSliceVar(&references, "reference", nil, "a `PROVIDER:MODEL` that advises; can be repeated")
	return group("moa", "Manage mixtures of agents",
		leaf("list", "Show the presets", withResolver(listMixtures)),
		configure,
		leaf("delete NAME", "Delete a preset", withResolver(func(ctx context.Context, r *provider.Resolver, args []string) error {
			if _, ok := r.MoA.Presets[args[0]]; !ok || !presetName().MatchString(args[0]) {
				return usagef("there is no preset %q; see: talaria moa list", args[0])
			}
			return editAndSay(ctx, r, "Deleted "+args[0]+".", func(doc *config.Document) error { return doc.Delete("moa.presets." + args[0]) })
		})),
	)
}

var presetName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z][\w-]*$`) })

func listMixtures(_ context.Context, r *provider.Resolver, _ []string) error {
	if len(r.MoA.Presets) == 0 {
		fmt.Println("There are no presets. See: talaria moa configure --help")
	}
	for _, name := range slices.Sorted(maps.Keys(r.MoA.Presets)) {
		preset := r.MoA.Presets[name]
		if name == r.DefaultPreset() {
			name += " (used by /moa)"
		}
		fmt.Printf("%s\n  aggregator  %s\n", name, describeSpec(preset.Aggregator))
		for _, reference := range preset.References {
			fmt.Println("  reference  ", describeSpec(reference))
		}
	}
	return nil
}

func configureMixture(ctx context.Context, r *provider.Resolver, name, aggregator string, references []string) error {
	_, exists := r.MoA.Presets[name]
	switch {
	case !presetName().MatchString(name):
		return usagef("a preset's name has letters, digits, - and _, and begins with a letter")
	case !exists && (aggregator == "" || references == nil), aggregator == "" && references == nil:
		return usagef("give --aggregator PROVIDER:MODEL and at least one --reference PROVIDER:MODEL")
	}
	key := "moa.presets." + name
	return editAndSay(ctx, r, fmt.Sprintf("Saved. Use it with: talaria --provider moa -m %s, or /moa %[1]s", name), func(doc *config.Document) error {
		if aggregator != "" {
			entry, err := entryFor(r, aggregator)
			if err == nil {
				_, err = doc.Set(key+".aggregator", entry, &settings.File{})
			}
			if err != nil || references == nil {
				return err
			}
		}
		err := doc.Delete(key + ".reference_models")
		for _, reference := range references {
			entry, entryErr := entryFor(r, reference)
			if err = cmp.Or(err, entryErr); err == nil {
				err = doc.Append(key+".reference_models", entry)
			}
		}
		return err
	})
}
