package provider

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/auth"
	"github.com/talaria/talaria/internal/catalog"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/store"
)

// The longest that a server may ask us to wait, with no other model to go to and with one.
const (
	alonePatience    = 2 * time.Minute
	fallbackPatience = 10 * time.Second
)

// Config is what a resolver works with.
type Config struct {
	Options
	Home    string
	Getenv  func(string) string
	HTTP    *http.Client
	Store   *store.Store
	Meter   *spend.Meter
	Retries int
}

// Resolver is the one way from a name to a model. It is safe for concurrent use.
type Resolver struct {
	Config
	cache    *catalog.Cache
	targets  once[target]
	detected once[detection]

	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
}

// New returns a resolver. It does nothing until it is asked.
func New(cfg Config) *Resolver {
	r := &Resolver{Config: cfg, cache: &catalog.Cache{Dir: filepath.Join(cfg.Home, "cache", "models")}}
	r.life, r.end = context.WithCancel(context.Background())
	return r
}

// Close ends any look-ups in the background.
func (r *Resolver) Close() {
	r.end()
	r.background.Wait()
	r.HTTP.CloseIdleConnections()
}

// Resolved is a model that is ready to call, with its retries and fallbacks.
type Resolved struct {
	core.Model
	// Spec is what was chosen, with its provider and model named.
	Spec Spec
	Name string
	// Window is that of the model which will be asked first.
	Window int
	// Found says how the provider was detected, if the user named none.
	Found string
}

// Main resolves the model of a turn, with fallback_providers behind it. issuer is
// the model that gave the turn's last reply, if any.
func (r *Resolver) Main(ctx context.Context, spec Spec, effort, issuer string) (Resolved, error) {
	found := ""
	if spec.Provider = providerOf(spec); spec.Provider == "" {
		d, err := r.detect(ctx, spec)
		if err != nil {
			return Resolved{}, err
		}
		spec.Provider, spec.Model, found = d.Provider, d.Model, d.how
	}
	spec.effort = effort
	if spec.Provider == mixtureProvider {
		return r.mixture(ctx, spec, issuer)
	}
	spec.Chain = slices.Concat(spec.Chain, r.Fallbacks, r.LegacyFallback)
	resolved, err := r.chain(ctx, spec, issuer)
	resolved.Found = found
	return resolved, err
}

// Task resolves the model of a side task, such as "compression". With none of its
// own it is the main one, or the aggregator of a mixture.
func (r *Resolver) Task(ctx context.Context, task string, main Resolved) (Resolved, error) {
	entry := r.Auxiliary[task]
	if providerOf(entry) == "" && entry.Model == "" {
		if main.Spec.Provider == "" {
			return main, nil // a program's own model
		}
		entry.Chain = slices.Concat(entry.Chain, r.Fallbacks, r.LegacyFallback)
	}
	return r.chain(ctx, r.expand(entry, r.acting(main.Spec)), "")
}

// acting returns a mixture's aggregator, and any other spec as it is.
func (r *Resolver) acting(spec Spec) Spec {
	if spec.Provider != mixtureProvider {
		return spec
	}
	return r.expand(r.MoA.Presets[spec.Model].Aggregator, r.Model.Spec)
}

// chain opens a spec now, so that a mistake in it shows at once, and its fallbacks
// when they are needed.
func (r *Resolver) chain(ctx context.Context, spec Spec, issuer string) (Resolved, error) {
	specs := []Spec{spec}
	for _, entry := range spec.Chain {
		next := r.expand(entry, spec)
		next.effort, next.temperature = spec.effort, spec.temperature
		specs = append(specs, next)
	}
	if i := slices.IndexFunc(specs, func(s Spec) bool { return providerOf(s) == mixtureProvider || providerOf(s) == "" }); i >= 0 {
		return Resolved{}, fmt.Errorf("the model %q needs a provider of its own here, and that cannot be moa", specs[i].Model)
	}
	first, err := r.open(ctx, spec)
	if err != nil {
		return Resolved{}, err
	}
	ep := first.current()
	resolved := Resolved{Spec: spec, Name: ep.Name(), Window: ep.Window}
	resolved.Spec.Model, resolved.Spec.Chain = ep.Model, nil

	links := make([]llm.Link, len(specs))
	for i, s := range specs {
		patience := fallbackPatience
		if i == len(specs)-1 {
			patience = alonePatience
		}
		links[i] = llm.Link{Name: r.nameOf(s), Open: func(ctx context.Context) (core.Model, int, error) {
			t, err := r.open(ctx, s)
			if err != nil {
				return nil, 0, err
			}
			return llm.Retry(t, r.Retries, patience), t.current().Window, nil
		}}
		if i > 0 && links[i].Name == issuer && issuer != resolved.Name {
			_, window, _ := links[i].Open(ctx) // it has just answered
			resolved.Window = cmp.Or(window, resolved.Window)
		}
	}
	links[0].Name = resolved.Name
	resolved.Model = llm.Fallback(links, issuer)
	return resolved, nil
}

func (r *Resolver) nameOf(spec Spec) string {
	s, _ := r.site(spec) // a mistake is reported if it is ever opened
	return r.label(s) + "/" + cmp.Or(s.Model, spec.Model)
}

func (r *Resolver) mixture(ctx context.Context, spec Spec, issuer string) (Resolved, error) {
	spec.Model = cmp.Or(spec.Model, r.DefaultPreset())
	preset, ok := r.MoA.Presets[spec.Model]
	if !ok || preset.Aggregator.Model+preset.Aggregator.Provider == "" {
		return Resolved{}, fmt.Errorf("there is no mixture %q with an aggregator; run: talaria moa configure %[1]s --aggregator PROVIDER:MODEL --reference PROVIDER:MODEL", spec.Model)
	}
	acting := r.acting(spec)
	acting.effort, acting.temperature = spec.effort, cmp.Or(preset.AggregatorTemperature, new(0.4))
	acting.Chain = slices.Concat(acting.Chain, r.Fallbacks, r.LegacyFallback)
	resolved, err := r.chain(ctx, acting, issuer)
	if err != nil {
		return resolved, err
	}
	var references []llm.Link
	for _, entry := range preset.References {
		s := r.expand(entry, r.Model.Spec)
		s.temperature, s.MaxTokens = cmp.Or(preset.ReferenceTemperature, new(0.6)), cmp.Or(s.MaxTokens, preset.MaxTokens, 4096)
		if preset.Enabled == nil || *preset.Enabled {
			references = append(references, llm.Link{Name: r.nameOf(s), Open: func(ctx context.Context) (core.Model, int, error) {
				reference, err := r.chain(ctx, s, "")
				return reference.Model, reference.Window, err
			}})
		}
	}
	resolved.Model = llm.Mixture(references, resolved.Model, resolved.Window/2/max(len(references), 1))
	resolved.Spec, resolved.Name = spec, mixtureProvider+"/"+spec.Model
	return resolved, nil
}

// Pool returns a provider's credentials, and the URL at which the settings reach it.
func (r *Resolver) Pool(provider string) (pool *auth.Pool, url string, err error) {
	spec := Spec{Provider: provider}
	if providerOf(spec) == providerOf(r.Model.Spec) {
		spec = r.Model.Spec
		spec.Provider = provider
	}
	s, err := r.site(spec)
	if !s.foreign && s.row.url != "" && r.Getenv(s.row.overrideVariable()) == "" {
		s.BaseURL = "" // the provider's own, wherever that is
	}
	return s.pool, s.BaseURL, err
}
