package talaria

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/logs"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/memory/remote"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools"
	"github.com/talaria/talaria/internal/tools/browser"
	"github.com/talaria/talaria/internal/tools/files"
	"github.com/talaria/talaria/internal/tools/media"
	"github.com/talaria/talaria/internal/tools/plan"
	"github.com/talaria/talaria/internal/tools/recall"
	"github.com/talaria/talaria/internal/tools/script"
	"github.com/talaria/talaria/internal/tools/web"
)

const customToolset = "custom"

// wire builds the runtime's parts, and returns what closes them. It starts nothing.
func (r *Runtime) wire() (closeParts func() error, err error) {
	cfg := r.settings
	_, profile := config.Locate(cfg.Home)
	r.learnSecrets()
	r.skills = cfg.Library(r.store)
	r.skills.ExternalDirs = append(r.skills.ExternalDirs, pluginSkills(cfg, r.opts.SafeMode)...)
	r.memory = memory.Memory{Options: cfg.Memory, Journal: r.skills.Journal}
	r.remote.client, r.remote.mark = llm.NewHTTPClient(), filepath.Join(cfg.Home, "cache", "memory-provider-is-slow")
	if r.remote.Provider, err = remote.Open(cfg.Memory.Provider, profile, cfg.Getenv, r.remote.client); err != nil {
		r.remote.problem = err.Error()
	}
	if err = r.openBackend(); err == nil {
		err = r.wirePolicy()
	}
	if err != nil {
		return nil, err
	}
	log, closeLogs := logs.Open(filepath.Join(cfg.Home, "logs"), cfg.Logging, r.mask)
	host := local.New(&sandbox.Planner{Home: cfg.Home}, false, cleanEnv)
	r.wireAgents(host)
	if err := r.wireTools(log); err != nil {
		return nil, err
	}
	r.wirePlugins()
	r.wireHooks()
	r.mcp = mcp.New(mcp.Config{Home: cfg.Home, Servers: r.servers(cfg.MCP), Host: host, Log: log, Sample: r.sample, AllowPrivate: cfg.Security.AllowPrivate})
	r.models, r.chores, r.hooks.Log = cfg.Resolver(r.store), newChores(log), log
	var peers engine.Peers
	if r.store.Cluster != nil {
		peers = r.store.Cluster
	}
	r.engine = engine.New(engine.Config{
		Peers: peers, Preface: r.moved,
		Store: followed{r.store, r},
		Model: func(ctx context.Context, use session.Use) (core.Model, int, error) {
			if agent, ok := strings.CutPrefix(use.Model, agentModel); ok && use.ForTurn {
				return relay(agent, use.Turn), relayWindow, nil
			} else if use.Source == store.ReviewSource {
				model, window, err := r.reviewer(ctx, use)
				return r.maskModel(model), window, err
			}
			m, err := r.resolve(ctx, use)
			return r.hookedModel(r.maskModel(billed(m.Model, use, ""))), m.Window, r.maskError(err)
		},
		Find:            r.find,
		Gate:            r.gate,
		Decided:         r.decided,
		Compactor:       engine.Compactor{Compression: cfg.Compression, Summarise: r.summarise, Pinned: plan.Pinned, Fetchers: []string{"session_search", "recall"}},
		Judge:           r.judgeGoal,
		Recall:          r.beforeTurn,
		Context:         r.nestedContext,
		Scratch:         filepath.Join(cfg.Home, "scratch"),
		MaxSteps:        cmp.Or(max(r.opts.MaxTurns, 0), cfg.Agent.MaxTurns),
		ApprovalTimeout: max(cfg.Approvals.Timeout, r.opts.Patience),
		QuestionTimeout: max(cfg.Clarify.Timeout, r.opts.Patience),
		Now:             cfg.Now,
		Log:             log,
	})
	return func() error {
		return errors.Join(r.mcp.Close(), host.Close(), r.browser.Close(), r.shell.Close(), r.office.Close(), closeLogs())
	}, nil
}

func (r *Runtime) wireTools(log *slog.Logger) error {
	cfg, services := r.settings, r.remote.client
	guarded := sync.OnceValue(func() *http.Client { return r.HTTPClient() })
	r.web = &web.Web{Options: cfg.Web, Getenv: cfg.Getenv, Guarded: guarded, Services: services}
	r.media = &media.Media{Options: cfg.Media, Getenv: cfg.Getenv, Env: cleanEnv, Services: services, Guarded: guarded, Read: r.ReadFile, Save: r.SaveFile, Look: r.look}
	r.browser = &browser.Browser{Options: cfg.Browser, Getenv: cfg.Getenv, Env: cleanEnv, Save: r.SaveFile, Look: r.look}
	r.browser.AllowPrivate = r.browser.AllowPrivate || cfg.Security.AllowPrivate

	office := cfg.Office(r.store, log)
	r.office = office
	if r.opts.SafeMode {
		office.Plugged = nil
	}
	messaging := tools.Set{Name: "messaging", About: "send to chats", Deferred: true, Needs: "a chat platform; run: talaria gateway setup"}
	if len(office.Enabled()) > 0 || r.opts.Chats {
		messaging.Tools, messaging.Needs = []core.Tool{office.Tool(r.ReadFile, r.mask)}, ""
	}
	past := recall.Archive{Store: r.store, Recap: r.recap}
	r.toolsets = slices.Concat(tools.Sets{
		{Name: "terminal", Tools: r.shell.Tools()},
		{Name: "file", Tools: files.Place{Files: r.filesAt, Hidden: r.hidden}.Tools()},
		{Name: "todo", Tools: []core.Tool{plan.Todo()}},
		{Name: "clarify", Tools: []core.Tool{plan.Clarify()}},
		{Name: "memory", Tools: r.memory.Tools()},
		{Name: "skills", Tools: r.skills.Tools()},
		{Name: "session_search", Tools: []core.Tool{past.Search()}},
		r.web.Set(),
		{Name: "delegation", About: strings.Join(append([]string{"subagents"}, r.Agents()...), ", "), Deferred: true, Tools: []core.Tool{r.delegateTool()}},
		r.codeExecution(),
		{Name: "cronjob", About: "reminders, schedules", Deferred: true, Tools: []core.Tool{cfg.Jobs(office).Tool()}},
		messaging,
		board.Desk{Home: cfg.Home, Open: settings.OpenStore, Store: r.store}.Set(),
		r.browser.Set(),
	}, r.media.Sets(), tools.Sets{{Name: customToolset, Tools: r.opts.Tools}})
	return r.enable(append(r.deferralTools(), past.Recall()))
}

func (r *Runtime) codeExecution() tools.Set {
	set := tools.Set{Name: "code_execution", About: "Python that calls tools", Deferred: true}
	python := local.Python
	if !r.isLocal() {
		python = "python3"
	} else if _, err := exec.LookPath(python); err != nil {
		set.Needs = python
		return set
	}
	set.Tools = []core.Tool{script.Runner{
		Options: r.settings.Code, Python: python, Start: r.shell.Start, Mask: r.mask,
		Call: func(ctx context.Context, inv core.Invocation, name string, args json.RawMessage) (core.Output, error) {
			setup, err := r.setupOf(ctx, inv.Session)
			if err != nil {
				return core.Output{}, err
			}
			return r.callAside(ctx, setup, inv, name, args)
		},
	}.Tool()}
	return set
}

// enable applies agent.disabled_toolsets, which binds old sessions too. The others are in no toolset.
func (r *Runtime) enable(others []core.Tool) error {
	all, _ := r.toolsets.Select([]string{"all"})
	r.enabled = map[string]core.Tool{}
	for _, tool := range append(all, others...) {
		if _, taken := r.enabled[tool.Name]; taken || tool.Name == "" || tool.Run == nil || tool.Schema == nil {
			return fmt.Errorf("the tool %q needs a name of its own, a Schema and a Run function", tool.Name)
		}
		r.enabled[tool.Name] = r.guarded(tool)
	}
	disabled, _ := r.toolsets.Select(r.settings.Agent.DisabledToolsets)
	for _, tool := range disabled {
		delete(r.enabled, tool.Name)
	}
	return nil
}

func (r *Runtime) notify(id, text string) {
	in := core.Input{From: core.Speaker{ID: session.Runtime}, Op: core.Say{Text: text, Mode: core.Steer}}
	if err := r.Submit(context.Background(), id, in); err != nil {
		r.engine.Log.Warn("a notice was not stored", "session", id, "error", err)
	}
}
