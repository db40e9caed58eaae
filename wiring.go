package talaria

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/logs"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/memory/remote"
	"github.com/talaria/talaria/internal/policy"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools"
	"github.com/talaria/talaria/internal/tools/files"
	"github.com/talaria/talaria/internal/tools/plan"
	"github.com/talaria/talaria/internal/tools/recall"
	"github.com/talaria/talaria/internal/tools/shell"
)

const customToolset = "custom"

// wire builds the runtime's parts. It starts nothing.
func (r *Runtime) wire() (closeLogs func() error, err error) {
	cfg := r.settings
	root, profile := config.Locate(cfg.Home)
	rules := policy.Policy{Home: cfg.Home, Root: root}
	r.skills = cfg.Library(r.store)
	r.memory = memory.Memory{Options: cfg.Memory, Journal: r.skills.Journal}
	r.remote.client, r.remote.mark = llm.NewHTTPClient(), filepath.Join(cfg.Home, "cache", "memory-provider-is-slow")
	if r.remote.Provider, err = remote.Open(cfg.Memory.Provider, profile, cfg.Getenv, r.remote.client); err != nil {
		r.remote.problem = err.Error()
	}
	r.shell = shell.New(cfg.Terminal, r.commandEnvironment, r.notify)
	past := recall.Archive{Store: r.store, Recap: r.recap}
	r.toolsets = tools.Sets{
		{Name: "terminal", Tools: r.shell.Tools()},
		{Name: "file", Tools: files.Tools(rules.Hidden)},
		{Name: "todo", Tools: []core.Tool{plan.Todo()}},
		{Name: "clarify", Tools: []core.Tool{plan.Clarify()}},
		{Name: "memory", Tools: r.memory.Tools()},
		{Name: "skills", Tools: r.skills.Tools()},
		{Name: "session_search", Tools: []core.Tool{past.Search()}},
		{Name: customToolset, Tools: r.opts.Tools},
	}
	enabled, err := r.enabledTools(past.Recall())
	if err != nil {
		return nil, err
	}
	log, closeLogs := logs.Open(filepath.Join(cfg.Home, "logs"), cfg.Logging)
	r.models, r.chores = cfg.Resolver(r.store), newChores(log)
	r.engine = engine.New(engine.Config{
		Store: followed{r.store, r},
		Model: func(ctx context.Context, use session.Use) (core.Model, int, error) {
			if use.Source == store.ReviewSource {
				return r.reviewer(ctx, use)
			}
			m, err := r.resolve(ctx, use)
			return billed(m.Model, use, ""), m.Window, err
		},
		Tools:           enabled,
		Gate:            r.gate(rules.Judge),
		Compactor:       engine.Compactor{Compression: cfg.Compression, Summarise: r.summarise, Pinned: plan.Pinned, Fetchers: []string{"session_search", "recall"}},
		Recall:          r.recall,
		Context:         prompt.Nested,
		Scratch:         filepath.Join(cfg.Home, "scratch"),
		MaxSteps:        cmp.Or(max(r.opts.MaxTurns, 0), cfg.Agent.MaxTurns),
		ApprovalTimeout: cfg.Approvals.Timeout,
		QuestionTimeout: cfg.Clarify.Timeout,
		Now:             cfg.Now,
		Log:             log,
	})
	return closeLogs, nil
}

// enabledTools applies agent.disabled_toolsets, which binds old sessions too. The
// others are in no toolset.
func (r *Runtime) enabledTools(others ...core.Tool) (map[string]core.Tool, error) {
	all, _ := r.toolsets.Select([]string{"all"})
	enabled := map[string]core.Tool{}
	for _, tool := range append(all, others...) {
		if _, taken := enabled[tool.Name]; taken || tool.Name == "" || tool.Run == nil || tool.Schema == nil {
			return nil, fmt.Errorf("the tool %q needs a name of its own, a Schema and a Run function", tool.Name)
		}
		enabled[tool.Name] = tool
	}
	disabled, _ := r.toolsets.Select(r.settings.Agent.DisabledToolsets)
	for _, tool := range disabled {
		delete(enabled, tool.Name)
	}
	return enabled, nil
}

func (r *Runtime) gate(builtIn core.Gate) core.Gate {
	return func(ctx context.Context, p core.Proposal) core.Verdict {
		verdict := builtIn(ctx, p)
		if r.opts.Gate != nil {
			if other := r.opts.Gate(ctx, p); other.Decision > verdict.Decision {
				verdict = other
			}
		}
		if verdict.Decision == core.AskFirst && (r.opts.Yolo || r.settings.ApprovalsOff()) {
			return core.Verdict{}
		}
		return verdict
	}
}

// commandEnvironment is ours without the providers' keys, which a command could
// print for the model to read.
func (r *Runtime) commandEnvironment() []string {
	keys := r.settings.KeyVariables()
	for _, service := range remote.Services {
		keys = append(keys, service.Key)
	}
	_, profile := config.Locate(r.settings.Home)
	return append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(keys, name)
	}), config.ProfileVariable+"="+profile)
}

func (r *Runtime) notify(id, text string) {
	in := core.Input{From: core.Speaker{ID: session.Runtime}, Op: core.Say{Text: text, Mode: core.Steer}}
	if err := r.Submit(context.Background(), id, in); err != nil {
		r.engine.Log.Warn("a notice was not stored", "session", id, "error", err)
	}
}
