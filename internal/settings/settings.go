// Package settings is the shape of config.yaml: each package's options under
// their key. Only the wiring and the front ends import it.
package settings

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Windows and small containers have no zone files

	"github.com/talaria/talaria/internal/agents"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/remote"
	"github.com/talaria/talaria/internal/board"
	"github.com/talaria/talaria/internal/checkpoint"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/cron"
	"github.com/talaria/talaria/internal/hooks"
	"github.com/talaria/talaria/internal/journal"
	"github.com/talaria/talaria/internal/llm"
	"github.com/talaria/talaria/internal/logs"
	"github.com/talaria/talaria/internal/mcp"
	"github.com/talaria/talaria/internal/memory"
	"github.com/talaria/talaria/internal/plugins"
	"github.com/talaria/talaria/internal/post"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/provider"
	"github.com/talaria/talaria/internal/risk"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/skills"
	"github.com/talaria/talaria/internal/spend"
	"github.com/talaria/talaria/internal/store"
	"github.com/talaria/talaria/internal/tools/browser"
	"github.com/talaria/talaria/internal/tools/media"
	"github.com/talaria/talaria/internal/tools/script"
	"github.com/talaria/talaria/internal/tools/web"
	"github.com/talaria/talaria/internal/update"
)

// File is every setting that Talaria uses.
type File struct {
	provider.Options `yaml:",inline"`
	Spending         spend.Caps `yaml:"spending"`
	Agent            struct {
		MaxTurns         int                           `yaml:"max_turns" min:"1"`
		Retries          int                           `yaml:"api_max_retries"`
		Effort           string                        `yaml:"reasoning_effort" oneof:"none minimal low medium high xhigh max"`
		Drain            time.Duration                 `yaml:"restart_drain_timeout"`
		DisabledToolsets []string                      `yaml:"disabled_toolsets"`
		Personalities    map[string]prompt.Personality `yaml:"personalities"`
	} `yaml:"agent"`
	Toolsets         []string            `yaml:"toolsets"`
	PlatformToolsets map[string][]string `yaml:"platform_toolsets"`
	Compression      session.Compression `yaml:"compression"`
	Memory           memory.Options      `yaml:"memory"`
	Skills           skills.Options      `yaml:"skills"`
	Curator          struct {
		Enabled      bool `yaml:"enabled"`
		ArchiveAfter int  `yaml:"archive_after_days" min:"1" max:"36500"`
	} `yaml:"curator"`
	Personalities map[string]prompt.Personality `yaml:"personalities"`
	Terminal      struct {
		Common backend.Options `yaml:",inline"`
		Remote remote.Options  `yaml:",inline"`
	} `yaml:"terminal"`
	Approvals struct {
		Mode           string        `yaml:"mode" oneof:"manual smart off false"`
		Timeout        time.Duration `yaml:"timeout" min:"1"`
		Rules          []risk.Rule   `yaml:"rules"`
		GatewayTimeout time.Duration `yaml:"gateway_timeout" min:"1"`
		CronMode       string        `yaml:"cron_mode" oneof:"deny approve"`
	} `yaml:"approvals"`
	Allowlist   []string           `yaml:"command_allowlist"`
	Checkpoints checkpoint.Options `yaml:"checkpoints"`
	Security    struct {
		AllowPrivate bool `yaml:"allow_private_urls"`
	} `yaml:"security"`
	Sources `yaml:",inline"`
	Clarify struct {
		Timeout time.Duration `yaml:"timeout" min:"1"`
	} `yaml:"clarify"`
	ContextFileChars int `yaml:"context_file_max_chars" min:"100"`
	Display          struct {
		BusyMode      string `yaml:"busy_input_mode" oneof:"interrupt queue steer"`
		Personality   string `yaml:"personality"`
		ShowReasoning bool   `yaml:"show_reasoning"`
		ToolProgress  string `yaml:"tool_progress" oneof:"off new all verbose false"`
		Interface     string `yaml:"interface" oneof:"tui cli"`
		Resume        string `yaml:"resume_display" oneof:"full minimal"`
		Bell          bool   `yaml:"bell_on_complete"`
		Diffs         bool   `yaml:"inline_diffs"`
	} `yaml:"display"`
	Goals struct {
		MaxTurns int `yaml:"max_turns" min:"1"`
	} `yaml:"goals"`
	QuickCommands map[string]QuickCommand `yaml:"quick_commands"`
	Worktree      bool                    `yaml:"worktree"`
	Channels      post.Options            `yaml:",inline"`
	Chats         `yaml:",inline"`
	Cron          cron.Options            `yaml:"cron"`
	Kanban        board.Options           `yaml:"kanban"`
	Web           web.Options             `yaml:"web"`
	Browser       browser.Options         `yaml:"browser"`
	Media         media.Options           `yaml:",inline"`
	Code          script.Options          `yaml:"code_execution"`
	MCP           map[string]mcp.Server   `yaml:"mcp_servers"`
	Agents        map[string]agents.Agent `yaml:"agents"`
	Hooks         hooks.Options           `yaml:",inline"`
	Plugins       plugins.Options         `yaml:"plugins"`
	Delegation    struct {
		Model      string `yaml:"model"`
		Provider   string `yaml:"provider"`
		Effort     string `yaml:"reasoning_effort" oneof:"none minimal low medium high xhigh max"`
		MaxSteps   int    `yaml:"max_iterations" min:"1"`
		Concurrent int    `yaml:"max_concurrent_children" min:"1"`
		MaxDepth   int    `yaml:"max_spawn_depth" min:"1" max:"5"`
	} `yaml:"delegation"`
	Database struct {
		URL string `yaml:"url"`
	} `yaml:"database"`
	Update   update.Options `yaml:"update"`
	Timezone string         `yaml:"timezone"`
	Logging  logs.Options   `yaml:"logging"`
}

// QuickCommand is a slash command of the user's own: a shell command, or another name for one of ours.
type QuickCommand struct {
	Type    string `yaml:"type" oneof:"exec alias"`
	Command string `yaml:"command"`
	Target  string `yaml:"target"`
}

// Sources is read before the rest, which may refer to its secrets.
type Sources struct {
	Secrets map[string]secrets.Source `yaml:"secret_sources"`
}

// Settings is a home's settings, laid over the defaults.
type Settings struct {
	File
	*config.Config
	Home  string
	Zone  *time.Location
	Vault *secrets.Vault
	// Notes tell of keys that are not used and variables that are not set.
	Notes []string
}

// Load reads the settings of a home; "" means the usual one.
func Load(home string) (s *Settings, err error) {
	s = &Settings{File: defaults(), Zone: time.Local}
	if s.Home, err = config.Home(home, ""); err != nil {
		return nil, err
	}
	if s.Config, err = config.Load(s.Home); err != nil {
		return nil, err
	}
	if _, err = s.Decode(&s.Sources); err != nil {
		return nil, err
	}
	_, profile := config.Locate(s.Home)
	s.Vault = &secrets.Vault{Sources: maps.Clone(s.Secrets), Profile: profile, Masker: &secrets.Masker{}}
	s.Fetch = s.Vault.Get
	if s.Notes, err = s.Decode(&s.File); err != nil {
		return nil, err
	}
	if s.Channels.Platforms == nil {
		s.Channels.Platforms = s.Gateway.Platforms
	}
	if s.Timezone != "" {
		if s.Zone, err = time.LoadLocation(s.Timezone); err != nil {
			return nil, fmt.Errorf("timezone: %w; set it to a name such as Europe/Berlin", err)
		}
	}
	return s, nil
}

func defaults() File {
	f := File{Toolsets: []string{"hermes-cli"}, Checkpoints: checkpoint.Defaults(), ContextFileChars: 20_000, Logging: logs.Defaults()}
	f.Terminal.Common, f.Terminal.Remote = backend.Options{Backend: "local", Timeout: 3 * time.Minute, Sandbox: true, Network: true}, remote.Defaults()
	f.Model.Provider, f.Compression = "auto", session.DefaultCompression()
	f.Memory, f.Skills.ReviewEvery = memory.Defaults(), 10
	f.Curator.Enabled, f.Curator.ArchiveAfter = true, 90
	f.Agent.MaxTurns, f.Agent.Retries = 90, 3
	f.Approvals.Mode, f.Approvals.Timeout = "manual", time.Minute
	f.Approvals.GatewayTimeout, f.Approvals.CronMode, f.Agent.Drain = 5*time.Minute, "deny", 3*time.Minute
	f.Chats, f.Cron, f.Spending.PerJob = defaultChats(), cron.Defaults(), 5
	f.Browser, f.Code = browser.Defaults(), script.Options{Timeout: 5 * time.Minute, MaxCalls: 50}
	f.Delegation.MaxSteps, f.Delegation.Concurrent, f.Delegation.MaxDepth = 50, 3, 1
	f.Clarify.Timeout, f.Kanban = 2*time.Minute, board.Defaults()
	f.Display.BusyMode, f.Display.ToolProgress, f.Display.Diffs = "interrupt", "all", true
	f.Display.ShowReasoning, f.Goals.MaxTurns = true, 20
	return f
}

// ApprovalsOff reports whether the settings switch questions off. Hermes saves
// the mode "off" as false.
func (s *Settings) ApprovalsOff() bool {
	return s.Approvals.Mode == "off" || s.Approvals.Mode == "false"
}

// Manners returns each personality's text, by name.
func (s *Settings) Manners() map[string]string {
	return prompt.Manners(s.Agent.Personalities, s.Personalities)
}

// Store opens this home's database. The caller closes it.
func (s *Settings) Store(ctx context.Context) (*store.Store, error) {
	if name := config.Unset(s.Database.URL); name != "" {
		return nil, fmt.Errorf("database.url needs the variable %s; set it in .env", name)
	}
	db, err := store.Open(ctx, s.Home, strings.TrimSpace(s.Database.URL))
	if err != nil || db.Cluster == nil {
		return db, err
	}
	return s.join(ctx, db)
}

// OpenStore is Store for a home whose settings have not been read.
func OpenStore(ctx context.Context, home string) (*store.Store, error) {
	s, err := Load(home)
	if err != nil {
		return nil, err
	}
	return s.Store(ctx)
}

// SharesDatabase reports whether a home's settings name a PostgreSQL, whatever else is wrong with them.
func SharesDatabase(home string) bool {
	var named struct {
		Database struct {
			URL string `yaml:"url"`
		} `yaml:"database"`
	}
	if files, err := config.Load(home); err == nil {
		_, _ = files.Decode(&named) // Load reports mistakes
	}
	return named.Database.URL != ""
}

// Journal returns the record of what the agent learns in this home.
func (s *Settings) Journal(db *store.Store) *journal.Journal {
	return &journal.Journal{Home: s.Home, Store: db, Kinds: map[string]func() journal.Edit{
		memory.Kind: func() journal.Edit { return &memory.Edit{} },
		skills.Kind: func() journal.Edit { return &skills.Edit{} },
	}}
}

// Library returns this home's skills. Reading them needs no database.
func (s *Settings) Library(db *store.Store) skills.Library {
	return skills.Library{Options: s.Skills, Journal: s.Journal(db), Getenv: s.Getenv}
}

// Office returns this home's post.
func (s *Settings) Office(db *store.Store, log *slog.Logger) *post.Office {
	return &post.Office{Settings: s.Post(), Store: db, Log: log}
}

// Post returns the settings of the chat platforms.
func (s *Settings) Post() post.Settings {
	plugged := sync.OnceValue(func() []post.Platform { return s.Plugins.Channels(s.Home) })
	return post.Settings{Options: s.Channels, Home: s.Home, Getenv: s.Getenv, Plugged: plugged}
}

// Jobs returns this home's scheduled jobs.
func (s *Settings) Jobs(office *post.Office) cron.Book {
	return cron.Book{Options: s.Cron, Office: office, Zone: s.Timezone, Library: s.Library(office.Store)}
}

// Now is the time in the user's zone.
func (s *Settings) Now() time.Time { return time.Now().In(s.Zone) }

// Resolver returns the resolver of these settings. The caller closes it.
func (s *Settings) Resolver(db *store.Store) *provider.Resolver {
	return provider.New(provider.Config{
		Options: s.Options, Home: s.Home, Getenv: s.Getenv, HTTP: llm.NewHTTPClient(), Store: db, Retries: s.Agent.Retries,
		Meter: &spend.Meter{Ledger: db, Caps: s.Spending, Now: s.Now},
	})
}
