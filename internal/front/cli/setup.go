package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/talaria/talaria"
	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/front/tui"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/termtext"
)

// modelChoice is what a wizard or its flags have settled on.
type modelChoice struct {
	provider, model, baseURL, key string
	unchecked                     bool
}

func (m *modelChoice) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&m.provider, "provider", "", "the provider")
	cmd.Flags().StringVar(&m.baseURL, "base-url", "", "the `URL` of any compatible server")
	cmd.Flags().StringVar(&m.key, "api-key", "", `the key; "-" reads it from standard input`)
	cmd.Flags().BoolVar(&m.unchecked, "no-check", false, "save it without a trial request")
}

func setupCommand() *cobra.Command {
	var m modelChoice
	var scripted bool
	cmd := leaf("setup [model|tools|gateway]", "Choose a model and check that it answers, or set up another part", func(cmd *cobra.Command, args []string) error {
		switch part := strings.Join(args, ""); part {
		case "", "model":
			return m.run(cmd.Context(), scripted)
		case "tools":
			return runSelf(cmd.Context(), "tools")
		case "gateway":
			return runSelf(cmd.Context(), "gateway", "setup")
		default:
			return usagef("there is no wizard for %q; see \"talaria config show\" for its settings", part)
		}
	})
	m.flags(cmd)
	cmd.Flags().StringVarP(&m.model, "model", "m", "", "the model (default: the provider's usual one)")
	cmd.Flags().BoolVar(&scripted, "non-interactive", false, "ask nothing: take the flags, or else the first key or server that is found")
	cmd.Flags().Bool("quick", false, "it always is")
	cmd.Flags().Lookup("quick").Hidden = true
	return cmd
}

func modelCommand() *cobra.Command {
	var m modelChoice
	var list bool
	cmd := leaf("model [NAME]", "Choose the model of new sessions", func(cmd *cobra.Command, args []string) error {
		if m.model = strings.Join(args, ""); !list && (m != modelChoice{} || isTerminal(os.Stdin)) {
			return m.run(cmd.Context(), false)
		}
		return withRuntime(cmd.Context(), talaria.Options{}, func(rt *talaria.Runtime) error {
			if list {
				fmt.Println(termtext.Safe(strings.Join(rt.Models(cmd.Context()), "\n")))
				return nil
			}
			info, err := rt.Model(cmd.Context(), "")
			if err == nil {
				fmt.Println(termtext.Safe(info.Name))
			}
			return err
		})
	})
	m.flags(cmd)
	cmd.Flags().BoolVar(&list, "list", false, "list the models of the providers that are set up")
	return cmd
}

func (m *modelChoice) run(ctx context.Context, scripted bool) (err error) {
	if m.key == "-" {
		if m.key, err = readSecret(ctx, ""); err != nil {
			return err
		}
	}
	if !scripted && m.provider+m.model+m.baseURL+m.key == "" && isTerminal(os.Stdin) {
		return pickModel(ctx, "Which model should Talaria use?", true)
	} else if m.key != "" && m.provider+m.baseURL == "" && !strings.Contains(m.model, ":") {
		return usagef("say whose key it is, with --provider or --base-url")
	}
	return resolving(ctx, m.adopt)
}

func firstRun(ctx context.Context) error {
	fmt.Println("Welcome to Talaria. It needs a model, and then you can chat.")
	return pickModel(ctx, "Where should the model come from?", false)
}

// pickModel asks until a choice answers. A first run takes the provider's usual model, to be quick.
func pickModel(ctx context.Context, title string, askModel bool) error {
	for {
		var m modelChoice
		err := resolving(ctx, func(ctx context.Context, r *provider.Resolver) error { return m.ask(ctx, r, title, askModel) })
		if err == nil {
			err = resolving(ctx, m.adopt) // afresh, as a migration or a login has changed the home
		}
		if err == nil || errors.Is(err, tui.ErrLeft) || ctx.Err() != nil {
			return err
		}
		fmt.Printf("%s %s\n\n", termtext.Red.Of("✗"), termtext.Safe(err.Error()))
	}
}

func (m *modelChoice) ask(ctx context.Context, r *provider.Resolver, title string, askModel bool) (err error) {
	const migrate, server = "(hermes)", "(server)"
	var choices []command.Choice
	hermes := paths.Abs("", cmp.Or(os.Getenv("HERMES_HOME"), "~/.hermes"))
	if _, err := os.Stat(filepath.Join(hermes, config.YAMLFile)); err == nil && !r.Chosen() {
		choices = append(choices, command.Choice{Label: "Move in from Hermes", Detail: "found " + hermes + ", which stays as it is", Value: migrate})
	}
	ready := r.Usable()
	for _, found := range r.Discover(ctx) {
		choices, ready = append(choices, command.Choice{Label: found.Provider, Detail: "found " + found.How, Value: found.Provider}), append(ready, found.Provider)
	}
	for _, id := range slices.Concat(ready, []string{server}, r.IDs()) {
		switch {
		case id == server:
			choices = append(choices, command.Choice{Label: "Another server", Detail: "any that speaks the OpenAI or Anthropic API", Value: id})
		case slices.ContainsFunc(choices, func(c command.Choice) bool { return c.Value == id }), id == "custom" && !slices.Contains(ready, id):
		default:
			choices = append(choices, command.Choice{Label: id, Detail: cond.If(slices.Contains(ready, id), "set up already"), Value: id})
		}
	}
	switch m.provider, err = choose(ctx, title, choices); {
	case err != nil:
		return err
	case m.provider == migrate:
		m.provider = ""
		return runSelf(ctx, "hermes", "migrate", "--yes")
	case m.provider == server:
		if m.baseURL, err = input(ctx, "Its URL, such as http://localhost:8080/v1", false); err == nil {
			m.key, err = input(ctx, "Its key, or Enter for none", true)
		}
		m.provider = "custom"
	case !slices.Contains(ready, m.provider):
		err = m.askKey(ctx, r)
	}
	if err != nil {
		return err
	}
	return m.askModel(ctx, r, askModel)
}

func (m *modelChoice) askKey(ctx context.Context, r *provider.Resolver) error {
	pool, _, err := r.Pool(m.provider)
	if name := provider.KeyVariable(m.provider); err == nil && name != "" {
		m.key, err = input(ctx, "Paste your "+name+cond.If(pool.Login.Ready(), ", or Enter to log in"), true)
	}
	if err == nil && m.key == "" && pool.Login.Ready() {
		return runSelf(ctx, "auth", "add", m.provider)
	}
	return err
}

func (m *modelChoice) askModel(ctx context.Context, r *provider.Resolver, always bool) (err error) {
	names, usual := r.Models(ctx, m.spec(r))
	switch {
	case len(names) == 0:
		m.model, err = input(ctx, "The model's name", false)
	case len(names) == 1 || usual && !always:
		m.model = names[0]
	default:
		choices := make([]command.Choice, len(names))
		for i, name := range names {
			choices[i] = command.Choice{Label: name, Value: name}
		}
		m.model, err = choose(ctx, "Which model?", choices)
	}
	return err
}

func (m *modelChoice) spec(r *provider.Resolver) (spec provider.Spec) {
	switch {
	case m.baseURL != "":
		spec = provider.Spec{Provider: cmp.Or(m.provider, "custom"), Model: m.model, BaseURL: m.baseURL}
	case m.provider != "":
		spec = r.With(m.provider, m.model)
	default:
		spec = r.Parse(m.model, r.Default())
	}
	spec.Key = cmp.Or(m.key, spec.Key)
	return spec
}

// adopt saves the choice, once it has answered.
func (m *modelChoice) adopt(ctx context.Context, r *provider.Resolver) error {
	r.Fallbacks, r.LegacyFallback, r.Retries = nil, nil, 1 // another model's answer would prove nothing
	model, err := r.Main(ctx, m.spec(r), "", "")
	if err == nil && !m.unchecked {
		fmt.Printf("Trying %s… ", termtext.Safe(model.Name))
		if err = tryModel(ctx, model); err == nil {
			fmt.Print(cond.If(isTerminal(os.Stdout), termtext.Green).Of("it answers."))
		}
		fmt.Println()
	}
	if err != nil && m.key != "" {
		err = errors.New(strings.ReplaceAll(err.Error(), m.key, config.Mask(m.key)))
	}
	if err != nil {
		return fmt.Errorf("nothing was saved: %w", err)
	}
	if err := m.save(ctx, r.Home, model); err != nil {
		return err
	}
	fmt.Printf("New sessions use %s. \"talaria model\" changes that.\n\n", termtext.Safe(model.Name))
	return nil
}

func tryModel(ctx context.Context, model core.Model) error {
	ctx, cancel := context.WithTimeout(ctx, 90*time.Second)
	defer cancel()
	hello := core.Message{Role: core.RoleUser, Parts: []core.Part{{Kind: core.PartText, Text: "Reply with the word OK."}}}
	_, err := model.Generate(ctx, core.Request{System: "This is a connection test.", Messages: []core.Message{hello}}, func(core.Delta) {})
	return err
}

func (m *modelChoice) save(ctx context.Context, home string, model provider.Resolved) (err error) {
	if m.baseURL != "" {
		return command.SaveServer(ctx, home, provider.Spec{Provider: model.Spec.Provider, Model: model.Spec.Model, BaseURL: m.baseURL, Key: m.key})
	}
	key := cmp.Or(provider.KeyVariable(model.Spec.Provider), "model.api_key")
	if err = command.SaveModel(ctx, home, m.model, model.Name); err == nil && m.key != "" {
		_, err = command.SetConfig(ctx, home, key, m.key)
	}
	return err
}
