package talaria

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/engine"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/logs"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/memory/remote"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools"
	"github.com/talaria/talaria/internal/tools/plan"
	"github.com/talaria/talaria/internal/tools/script"
)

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

func (r *Runtime) notify(id, text string) {
	in := core.Input{From: core.Speaker{ID: session.Runtime}, Op: core.Say{Text: text, Mode: core.Steer}}
	if err := r.Submit(context.Background(), id, in); err != nil {
		r.engine.Log.Warn("a notice was not stored", "session", id, "error", err)
	}
}
