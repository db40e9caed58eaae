package talaria

import (
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/settings"
	"github.com/talaria/talaria/internal/tools"
	"github.com/talaria/talaria/internal/tools/browser"
	"github.com/talaria/talaria/internal/tools/files"
	"github.com/talaria/talaria/internal/tools/media"
	"github.com/talaria/talaria/internal/tools/plan"
	"github.com/talaria/talaria/internal/tools/recall"
	"github.com/talaria/talaria/internal/tools/web"
)

const customToolset = "custom"

// wireTools lists every built-in toolset.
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
