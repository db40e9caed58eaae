// Package provider turns what the user named into a model to call.
package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/llm/anthropic"
	"github.com/talaria/talaria/internal/llm/chat"
	"github.com/talaria/talaria/internal/llm/responses"
)

// Spec is the model section of the settings.
type Spec struct {
	Provider string `yaml:"provider"`
	Model    string `yaml:"default,model" scalar:"true"`
	BaseURL  string `yaml:"base_url"`
	Key      string `yaml:"api_key"`
	Mode     string `yaml:"api_mode" oneof:"chat_completions codex_responses anthropic_messages"`
	Window   int    `yaml:"context_length"`
}

// Resolver resolves specs.
type Resolver struct {
	Getenv  func(string) string
	HTTP    *http.Client
	Retries int
}

// Resolved is a model that is ready to call.
type Resolved struct {
	core.Model
	Name   string
	Window int
	// Found says how it was detected, if the user named no provider.
	Found string
}

var formats = map[string]llm.Format{chatMode: chat.Format{}, responsesMode: responses.Format{}, anthropicMode: anthropic.Format{}}

// Resolve returns the model that a spec stands for.
func (r *Resolver) Resolve(ctx context.Context, spec Spec) (Resolved, error) {
	if name := config.Unset(spec.Provider + spec.Model + spec.BaseURL + spec.Key); name != "" {
		return Resolved{}, fmt.Errorf("the model settings use ${%s}, which is not set; run: talaria config set %[1]s VALUE", name)
	}
	p, found, err := r.provider(ctx, &spec)
	if err != nil {
		return Resolved{}, err
	}
	ep := llm.Endpoint{Provider: p.ID, Model: cmp.Or(spec.Model, p.Model), BaseURL: cmp.Or(spec.BaseURL, p.BaseURL), Key: spec.Key}
	for _, name := range p.Keys {
		if ep.Key == "" {
			ep.Key, ep.KeySource = r.Getenv(name), name
			ep.BaseURL = cmp.Or(spec.BaseURL, r.Getenv(strings.TrimSuffix(name, "_API_KEY")+"_BASE_URL"), p.BaseURL)
		}
	}
	if u, err := url.Parse(ep.BaseURL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return Resolved{}, errors.New("model.base_url must be a URL; run, for example: talaria config set model.base_url http://localhost:8080/v1")
	}
	if ep.Model == "" {
		ep.Model = r.served(ctx, ep.BaseURL)
	}
	switch {
	case ep.Key == "" && len(p.Keys) > 0 && !p.Local:
		return Resolved{}, fmt.Errorf("%s needs a key; run: talaria config set %s YOUR_KEY", p.ID, p.Keys[0])
	case ep.Model == "":
		return Resolved{}, errors.New("no model is named; run: talaria config set model.default NAME")
	}
	ep.Window = cmp.Or(spec.Window, 128_000)
	client := &llm.Client{Endpoint: ep, Format: formats[cmp.Or(spec.Mode, p.Mode, chatMode)], HTTP: r.HTTP}
	return Resolved{llm.Retry(client, r.Retries), ep.Name(), ep.Window, found}, nil
}

func (r *Resolver) provider(ctx context.Context, spec *Spec) (p Provider, found string, err error) {
	name := strings.ToLower(spec.Provider)
	if name == "auto" || name == "" {
		if spec.BaseURL == "" {
			return r.detect(ctx, spec)
		}
		name = "custom"
	}
	p, ok := lookup(name)
	if !ok {
		return p, "", fmt.Errorf("unknown provider %q; for any compatible server, use custom with model.base_url", spec.Provider)
	}
	return p, "", nil
}

func (r *Resolver) detect(ctx context.Context, spec *Spec) (Provider, string, error) {
	for _, p := range table {
		if !p.Local && len(p.Keys) > 0 && r.Getenv(p.Keys[0]) != "" {
			return p, p.Keys[0], nil
		}
		if p.Local {
			if model := r.served(ctx, p.BaseURL); model != "" {
				spec.Model = cmp.Or(spec.Model, model)
				return p, "the server at " + p.BaseURL, nil
			}
		}
	}
	return Provider{}, "", errors.New(`no model is set up. Do one of these:
  talaria config set OPENROUTER_API_KEY YOUR_KEY    (or ANTHROPIC_API_KEY, OPENAI_API_KEY)
  talaria config set model.base_url http://HOST:PORT/v1    (any compatible server)
  start Ollama, LM Studio or llama-server with a model`)
}

func (r *Resolver) served(ctx context.Context, base string) string {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, llm.URLs(base, "models")[0], nil)
	if err != nil {
		return ""
	}
	resp, err := r.HTTP.Do(req)
	if err != nil {
		return ""
	}
	defer resp.Body.Close()
	var list struct{ Data []struct{ ID string } }
	if json.NewDecoder(io.LimitReader(resp.Body, 4<<20)).Decode(&list) != nil || len(list.Data) == 0 {
		return ""
	}
	return list.Data[0].ID
}
