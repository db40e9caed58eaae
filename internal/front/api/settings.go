package api

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"unicode"

	"github.com/talaria/talaria/internal/command"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/settings"
)

const (
	maxModelName = 300
	maxAddress   = 2000
	maxFallbacks = 20
	maxKeyBytes  = 16 << 10
)

func settingsRoutes() []route {
	const ok = http.StatusOK
	return []route{
		handle("PUT /api/settings/model", scopeAdmin, ok, "Choose the model of new sessions", (*call).settingsChooseModel),
		handle("PUT /api/settings/server", scopeAdmin, ok, "Choose a model by its server's address", (*call).settingsChooseServer),
		handle("POST /api/settings/fallbacks", scopeAdmin, ok, "Add a model to the end of the fallbacks", (*call).settingsAddFallback),
		handle("POST /api/settings/fallbacks/{id}/raise", scopeAdmin, ok, "Move a fallback up, by its place from 1 and its name", settingsOnFallback(func(doc *config.Document, _ provider.Options, index int) error {
			return command.RaiseFallback(doc, index)
		})),
		handle("POST /api/settings/fallbacks/{id}/remove", scopeAdmin, ok, "Remove a fallback, by its place from 1 and its name", settingsOnFallback(command.RemoveFallback)),
		handle("PUT /api/settings/toolsets", scopeAdmin, ok, "Switch a toolset on or off for a front end", (*call).settingsSwitchToolset),
		handle("PUT /api/settings/keys", scopeAdmin, ok, "Set or replace a key in .env; no route reads one", (*call).settingsSetKey),
		handle("DELETE /api/settings/keys/{id}", scopeAdmin, ok, "Remove a key from .env", (*call).settingsRemoveKey),
		handle("POST /api/profiles", scopeAdmin, ok, "Create a profile", (*call).settingsCreateProfile),
		handle("POST /api/profiles/{id}/use", scopeAdmin, ok, "Make a profile the default for new commands", func(c *call, _ none) (condition, error) {
			return condition{Status: "ok"}, theirs(c.Profiles().Use(c.r.PathValue("id")))
		}),
		handle("DELETE /api/access/{id}", scopeAdmin, ok, "Revoke an API key or a browser's login, by its name", (*call).settingsRevoke),
	}
}

type settingsModel struct {
	Model string `json:"model"`
}

// settingsWithModel settles a change that needs a model, which must be one that could be called.
func (c *call) settingsWithModel(name string, change func(ctx context.Context, home string, r *provider.Resolver, resolved string) error) (condition, error) {
	if name == "" || len(name) > maxModelName || strings.ContainsFunc(name, settingsOdd) {
		return condition{}, invalid("name a model as PROVIDER:MODEL, in one word of up to %d characters", maxModelName)
	}
	cfg, err := settings.Load(c.Runtime.Home())
	if err != nil {
		return condition{}, theirs(err)
	}
	r := cfg.Resolver(c.Store)
	defer r.Close()
	r.Fallbacks, r.LegacyFallback = nil, nil // another model's key would prove nothing
	model, err := r.Main(c.ctx, r.Parse(name, r.Default()), "", "")
	if err != nil {
		return condition{}, theirs(err)
	}
	return c.settle(func(ctx context.Context, home string) error { return change(ctx, home, r, model.Name) })
}

func (c *call) settingsChooseModel(in settingsModel) (condition, error) {
	name := strings.TrimSpace(in.Model)
	return c.settingsWithModel(name, func(ctx context.Context, home string, _ *provider.Resolver, resolved string) error {
		return command.SaveModel(ctx, home, name, resolved)
	})
}

func (c *call) settingsChooseServer(in struct {
	URL   string `json:"url"`
	Model string `json:"model,omitempty" jsonschema:"By default, the first that the server lists"`
	Key   string `json:"key,omitempty"`
}) (condition, error) {
	spec := provider.Spec{Provider: "custom", BaseURL: strings.TrimSpace(in.URL), Model: strings.TrimSpace(in.Model), Key: strings.TrimSpace(in.Key)}
	if spec.BaseURL == "" || len(spec.BaseURL) > maxAddress || len(spec.Model) > maxModelName || len(spec.Key) > maxKeyBytes ||
		strings.ContainsFunc(spec.BaseURL+spec.Model+spec.Key, settingsOdd) {
		return condition{}, invalid("give an address such as http://localhost:8080/v1; it, the model and the key are each one word, with no $, of up to %d, %d and %d bytes",
			maxAddress, maxModelName, maxKeyBytes)
	}
	cfg, err := settings.Load(c.Runtime.Home())
	if err != nil {
		return condition{}, theirs(err)
	}
	r := cfg.Resolver(c.Store)
	defer r.Close()
	if spec.Model == "" {
		names, _ := r.Models(c.ctx, spec)
		if len(names) == 0 {
			return condition{}, invalid("that server lists no models; check that it runs, its address and its key, or name the model")
		}
		spec.Model = names[0]
	}
	r.Fallbacks, r.LegacyFallback = nil, nil
	if _, err := r.Main(c.ctx, spec, "", ""); err != nil {
		return condition{}, settingsHide(theirs(err), "key="+spec.Key)
	}
	done, err := c.settle(func(ctx context.Context, home string) error { return command.SaveServer(ctx, home, spec) })
	return done, settingsHide(err, "key="+spec.Key)
}

// settingsOdd is true of what would split a word, or make it a reference to a secret.
func settingsOdd(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) || r == '$' }

func (c *call) settingsAddFallback(in settingsModel) (condition, error) {
	name := strings.TrimSpace(in.Model)
	return c.settingsWithModel(name, func(ctx context.Context, home string, r *provider.Resolver, _ string) error {
		entry, err := command.ModelEntry(r, name)
		if err != nil {
			return err
		}
		return config.Edit(ctx, home, func(doc *config.Document) error {
			if chain, _ := doc.Items("fallback_providers"); len(chain) >= maxFallbacks { // appending reports a file that is wrong
				return fmt.Errorf("there are %d fallbacks already; remove one first", len(chain))
			}
			return doc.Append("fallback_providers", entry)
		})
	})
}

// The name is asked for too, so that a page which is out of date cannot hit another fallback.
func settingsOnFallback(edit func(*config.Document, provider.Options, int) error) func(*call, settingsModel) (condition, error) {
	return func(c *call, in settingsModel) (condition, error) {
		place, _ := strconv.Atoi(c.r.PathValue("id"))
		return c.settle(func(ctx context.Context, home string) error {
			cfg, err := settings.Load(home)
			if err != nil {
				return err
			} else if chain := command.Fallbacks(cfg.Options); place < 1 || place > len(chain) || c.Runtime.Mask(command.ModelName(chain[place-1])) != in.Model {
				return fmt.Errorf("%.100q is not in that place among the fallbacks; look at them again", in.Model)
			}
			return config.Edit(ctx, home, func(doc *config.Document) error { return edit(doc, cfg.Options, place-1) })
		})
	}
}

func (c *call) settingsSwitchToolset(in struct {
	Source  string `json:"source"`
	Toolset string `json:"toolset"`
	On      bool   `json:"on"`
}) (condition, error) {
	if in.Source == "" || len(in.Source) > 64 || !unicode.IsLetter(rune(in.Source[0])) || strings.Trim(in.Source, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" || len(in.Toolset) > 200 {
		return condition{}, invalid("name a toolset, and as its source a front end such as cli, cron or telegram")
	}
	defer c.holdSettings()()
	return condition{Status: "ok"}, theirs(c.Runtime.SwitchToolsets(c.ctx, in.Source, in.On, in.Toolset))
}
