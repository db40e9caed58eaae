package talaria

import (
	"cmp"
	"context"
	"sync"

	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/settings"
)

// ModelInfo describes the model in use.
type ModelInfo struct {
	Name   string // as "provider/model"
	Window int    // in tokens
	// Found names the key or the server that was detected, if no provider was chosen.
	Found string
}

// Model resolves the model that the options and the settings choose. With none
// chosen it looks for a provider's key, then for a local server.
func (r *Runtime) Model(ctx context.Context) (ModelInfo, error) {
	m, err := r.models.get(ctx)
	return ModelInfo{m.Name, m.Window, m.Found}, err
}

// models resolves the model on first use.
type models struct {
	resolver provider.Resolver
	spec     provider.Spec

	mu       sync.Mutex
	resolved provider.Resolved
}

func newModels(opts Options, cfg *settings.Settings) *models {
	m := &models{resolver: provider.Resolver{Getenv: cfg.Getenv, HTTP: llm.NewHTTPClient(), Retries: cfg.Agent.Retries}, spec: cfg.Model}
	if opts.Provider != "" && opts.Provider != cfg.Model.Provider {
		m.spec = provider.Spec{Provider: opts.Provider}
	}
	m.spec.Model, m.spec.Window = cmp.Or(opts.ModelName, m.spec.Model), cmp.Or(opts.ContextWindow, m.spec.Window)
	if opts.Model != nil {
		m.resolved = provider.Resolved{Model: opts.Model, Name: cmp.Or(opts.ModelName, "custom"), Window: cmp.Or(opts.ContextWindow, 128_000)}
	}
	return m
}

func (m *models) get(ctx context.Context) (_ provider.Resolved, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.resolved.Model == nil {
		m.resolved, err = m.resolver.Resolve(ctx, m.spec)
	}
	return m.resolved, err
}

func (m *models) close() { m.resolver.HTTP.CloseIdleConnections() }
