// Package provider turns what the user named into a model to call: provider,
// model and alias into endpoint, wire format, credentials, window and price.
package provider

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/internal/auth"
	"github.com/talaria/talaria/internal/spend"
)

// Options is every setting about models.
type Options struct {
	Model struct {
		Spec    `yaml:",inline"`
		Aliases map[string]string `yaml:"aliases"`
	} `yaml:"model"`
	Aliases        map[string]Spec       `yaml:"model_aliases"`
	Custom         []Definition          `yaml:"custom_providers"`
	Providers      map[string]Definition `yaml:"providers"`
	Fallbacks      []Spec                `yaml:"fallback_providers"`
	LegacyFallback []Spec                `yaml:"fallback_model"`
	Strategies     map[string]string     `yaml:"credential_pool_strategies" oneof:"fill_first round_robin least_used random"`
	Routing        map[string]any        `yaml:"provider_routing"`
	Auxiliary      map[string]Spec       `yaml:"auxiliary"`
	MoA            struct {
		Default string            `yaml:"default_preset"`
		Presets map[string]Preset `yaml:"presets"`
	} `yaml:"moa"`
	Bedrock struct {
		Region string `yaml:"region"`
	} `yaml:"bedrock"`
}

// Spec names a model, and may say how to reach it.
type Spec struct {
	Provider string `yaml:"provider"`
	Model    string `yaml:"default,model,default_model" scalar:"true"`
	BaseURL  string `yaml:"base_url,url,api"`
	Key      string `yaml:"api_key"`
	KeyEnv   string `yaml:"key_env,api_key_env"`
	Mode     string `yaml:"api_mode,transport" oneof:"chat_completions codex_responses anthropic_messages bedrock_converse"`

	Window    int            `yaml:"context_length"`
	MaxTokens int            `yaml:"max_tokens"`
	Vision    *bool          `yaml:"supports_vision"`
	Price     *spend.Price   `yaml:"price"`
	Extra     map[string]any `yaml:"extra_body"`
	Timeout   time.Duration  `yaml:"timeout,request_timeout_seconds,timeout_seconds"`
	Stall     time.Duration  `yaml:"stale_timeout_seconds"`
	// Chain holds the fallbacks of a side task or of a member of a mixture.
	Chain []Spec `yaml:"fallback_chain"`
	// Enabled switches off a side task that nothing depends on.
	Enabled *bool `yaml:"enabled"`

	effort      string
	temperature *float64
}

// over fills the gaps in a spec from a more general one.
func (s Spec) over(general Spec) Spec {
	s.Provider, s.Model, s.BaseURL = cmp.Or(s.Provider, general.Provider), cmp.Or(s.Model, general.Model), cmp.Or(s.BaseURL, general.BaseURL)
	s.Key, s.KeyEnv, s.Mode = cmp.Or(s.Key, general.Key), cmp.Or(s.KeyEnv, general.KeyEnv), cmp.Or(s.Mode, general.Mode)
	s.Window, s.MaxTokens = cmp.Or(s.Window, general.Window), cmp.Or(s.MaxTokens, general.MaxTokens)
	s.Vision, s.Price = cmp.Or(s.Vision, general.Vision), cmp.Or(s.Price, general.Price)
	s.Timeout, s.Stall = cmp.Or(s.Timeout, general.Timeout), cmp.Or(s.Stall, general.Stall)
	extra := map[string]any{}
	maps.Copy(extra, general.Extra)
	maps.Copy(extra, s.Extra)
	s.Extra = extra
	return s
}

// Definition adds a provider, or adjusts one of the table.
type Definition struct {
	Name    string `yaml:"name"`
	Spec    `yaml:",inline"`
	Models  map[string]Spec   `yaml:"models"`
	Headers map[string]string `yaml:"headers"`
	OAuth   auth.Login        `yaml:"oauth"`
}

// Preset is a mixture of agents.
type Preset struct {
	References            []Spec   `yaml:"reference_models"`
	Aggregator            Spec     `yaml:"aggregator"`
	ReferenceTemperature  *float64 `yaml:"reference_temperature"`
	AggregatorTemperature *float64 `yaml:"aggregator_temperature"`
	MaxTokens             int      `yaml:"max_tokens"`
	Enabled               *bool    `yaml:"enabled"`
}

// Wants reports whether a side task is left on.
func (o Options) Wants(task string) bool {
	on := o.Auxiliary[task].Enabled
	return on == nil || *on
}

// DefaultPreset is the preset that "moa" alone stands for.
func (o Options) DefaultPreset() string { return cmp.Or(o.MoA.Default, "default") }

// definitions returns those of both sections, by id.
func (o Options) definitions() map[string]Definition {
	all := map[string]Definition{}
	for name, d := range o.Providers {
		all[providerID(name)] = d
	}
	for _, d := range o.Custom {
		all["custom:"+slug(d.Name)] = d
	}
	return all
}

// providerID gives a provider's one name: that of the table, or "custom:NAME".
func providerID(name string) string {
	if r, ok := lookup(slug(name)); ok {
		return r.id()
	}
	return "custom:" + strings.TrimPrefix(slug(name), "custom:")
}

func slug(name string) string { return strings.Join(strings.Fields(strings.ToLower(name)), "-") }

// IDs lists every provider, the user's own last.
func (o Options) IDs() (ids []string) {
	for _, r := range table {
		ids = append(ids, r.id())
	}
	for _, id := range slices.Sorted(maps.Keys(o.definitions())) {
		if !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// KeyVariables lists the variables that hold a provider's key and nothing else.
func (o Options) KeyVariables() []string {
	names := []string{o.Model.KeyEnv}
	for _, r := range table {
		names = append(names, strings.Fields(r.keys)...)
	}
	for _, d := range o.definitions() {
		names = append(names, d.KeyEnv)
	}
	for _, s := range o.Fallbacks {
		names = append(names, s.KeyEnv)
	}
	return names
}

// IsMainProvider reports whether the model section is that provider's.
func (o Options) IsMainProvider(name string) bool {
	return providerOf(o.Model.Spec) == providerOf(Spec{Provider: name})
}
