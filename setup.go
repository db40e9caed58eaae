package talaria

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/session"
	"github.com/talaria/talaria/internal/store"
)

// SessionOptions describes a new session. Every field is optional.
type SessionOptions struct {
	// ID is for a program that must find the session again with no record of its own. It is up
	// to 100 letters, digits, - and _, and must not be taken. The default is a new one.
	ID string
	// Source names the front end, and chooses its entry in platform_toolsets. The
	// default is "library".
	Source string
	// Dir is the workspace. The default is the current directory.
	Dir string
	// Parent is the session that this one comes from.
	Parent string
	// Job names the scheduled job that the session is a run of, for spending.per_job.
	Job string
	// Toolsets replaces those of the settings, unless it is nil.
	Toolsets []string
	// Skills are loaded whole into the prompt.
	Skills []string
	// Guest names a person who is no owner. Their session has its own memory, and no tool
	// that reaches other sessions, the skills' files, the schedule or other chats.
	Guest string
	// Budget is the most that the session's model calls may cost, in US dollars.
	Budget float64
	// Without names toolsets to leave out.
	Without []string
	// Brief tells the model about the place where it is, at the end of its prompt.
	Brief string
	// History is a conversation that took place elsewhere, for the session to go on from. Its
	// messages take turns, from a user's to an assistant's, and have only text and images.
	History []core.Message
	// Like names a session whose workspace, prompt, tools and model this one takes, instead of new ones.
	Like string
	// Bare leaves the soul, the memory and the project's files out of the prompt.
	Bare bool
	// TellID puts the session's id in the prompt.
	TellID bool
	// Warn is told of a project file that looks planted. By default the log is.
	Warn func(text string)
}

// Create stores a new session and returns its id. The prompt and the tools are
// fixed from here on.
func (r *Runtime) Create(ctx context.Context, opts SessionOptions) (string, error) {
	if len(opts.ID) > 100 || strings.Trim(strings.ToLower(opts.ID), "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return "", fmt.Errorf("the id %q must be up to 100 letters, digits, - and _", opts.ID)
	} else if opts.Like != "" {
		return r.createLike(ctx, opts)
	} else if err := r.store.PullFiles(ctx); err != nil {
		return "", err
	}
	model, err := r.Model(ctx, "")
	if err != nil {
		return "", err
	}
	now := r.engine.Now()
	id := cmp.Or(opts.ID, store.NewID(now)) // first, as a skill in the prompt can name it
	setup, _, err := r.setup(ctx, id, opts, model)
	if err != nil {
		return "", err
	}
	defer r.observe("on_session_start", id, map[string]any{"model": setup.Model, "platform": setup.Source})
	bodies, err := r.retell(opts.History)
	if err != nil {
		return "", err
	}
	return id, r.store.Put(ctx, store.Session{ID: id, Created: now}, new(session.State).Entries(now, append([]core.Body{setup}, bodies...)...))
}

func (r *Runtime) retell(history []core.Message) (bodies []core.Body, _ error) {
	for i, m := range history {
		foreign := func(p core.Part) bool { return p.Kind != core.PartText && (p.Kind != core.PartImage || p.Image == nil) }
		if m.Role != []core.Role{core.RoleUser, core.RoleAssistant}[i%2] || len(history)%2 != 0 || len(m.Parts) == 0 || slices.ContainsFunc(m.Parts, foreign) {
			return nil, errors.New("a history's messages take turns, from a user's to an assistant's, and have only text and images")
		}
		m = core.Message{Role: m.Role, Parts: slices.Clone(m.Parts)}
		for j := range m.Parts {
			m.Parts[j].Text = r.mask(m.Parts[j].Text)
		}
		if bodies = append(bodies, m); m.Role == core.RoleAssistant {
			bodies = append(bodies, core.End{Reason: core.EndDone})
		}
	}
	return bodies, nil
}

func (r *Runtime) createLike(ctx context.Context, opts SessionOptions) (string, error) {
	err := r.adopt(ctx, opts.Like)
	if err != nil {
		return "", err
	}
	setup, err := r.setupOf(ctx, opts.Like)
	if err != nil {
		return "", err
	}
	setup.Source, setup.Parent = cmp.Or(opts.Source, setup.Source), opts.Parent
	id := cmp.Or(opts.ID, store.NewID(r.engine.Now()))
	return id, r.putLike(ctx, id, setup, opts.Like, core.Switch{})
}

// putLike stores a session that begins on another's model, but for some change.
func (r *Runtime) putLike(ctx context.Context, id string, setup core.Setup, like string, change core.Switch) error {
	use, err := r.use(ctx, like)
	if err != nil {
		return err
	}
	if _, since := r.switched.Load(like); since {
		r.switched.Store(id, true)
	}
	now := r.engine.Now()
	return r.store.Put(ctx, store.Session{ID: id, Created: now}, new(session.State).Entries(now, setup, session.Over(change, use.Switch)))
}

// PromptPart is one of the things that every request of a session begins with.
type PromptPart struct {
	Name   string `json:"name"`
	Tool   bool   `json:"tool,omitempty"`
	Bytes  int    `json:"bytes"`
	Tokens int    `json:"tokens"` // estimated
}

// PromptSize measures the layers of the prompt and the tools that a new session would have.
func (r *Runtime) PromptSize(ctx context.Context, opts SessionOptions) (parts []PromptPart, err error) {
	model, _ := r.Model(ctx, "") // little depends on it
	model.Window = cmp.Or(model.Window, 128_000)
	setup, sections, err := r.setup(ctx, "", opts, model)
	for _, section := range sections {
		parts = append(parts, PromptPart{section.Name, false, len(section.Text), core.Request{System: section.Text}.Tokens()})
	}
	for i, tool := range setup.Tools {
		parts = append(parts, PromptPart{tool.Name, true, len(tool.Name) + len(tool.Description) + len(tool.Schema), core.Request{Tools: setup.Tools[i : i+1]}.Tokens()})
	}
	return parts, err
}

func (r *Runtime) setup(ctx context.Context, id string, opts SessionOptions, model ModelInfo) (setup core.Setup, _ prompt.Prompt, err error) {
	setup = core.Setup{Source: cmp.Or(opts.Source, "library"), Parent: opts.Parent, Job: opts.Job, Guest: opts.Guest, Budget: opts.Budget}
	if setup.Toolsets, err = r.chooseToolsets(setup.Source, opts.Toolsets); err != nil {
		return setup, nil, err
	}
	setup.Without = opts.Without
	r.mcp.Warm(ctx)
	if setup.Dir, err = filepath.Abs(opts.Dir); err != nil {
		return setup, nil, err
	}
	if info, err := os.Stat(setup.Dir); err != nil || !info.IsDir() {
		return setup, nil, fmt.Errorf("the workspace %s is not a folder", setup.Dir)
	}
	setup.Model = model.Name
	layers := prompt.Layers{Home: r.settings.Home, Dir: setup.Dir, Source: setup.Source, Model: model.Name, FileLimit: r.settings.ContextFileChars}
	// A small window has no room for long files.
	layers.FileLimit = min(layers.FileLimit, max(model.Window/4, 1000))
	setup.Tools, layers.Deferred = r.present(setup, opts.Toolsets)
	for _, tool := range setup.Tools {
		layers.Tools = append(layers.Tools, tool.Name)
	}
	layers.Brief = opts.Brief
	layers.Manner = r.settings.Manners()[strings.ToLower(r.settings.Display.Personality)]
	layers.Skills = r.skillIndex(setup, model.Window)
	if layers.Memory, err = r.memory.Of(opts.Guest).Prompt(slices.Contains(layers.Tools, "memory")); err != nil {
		return setup, nil, err
	}
	for _, name := range opts.Skills {
		text, err := r.LoadSkill(ctx, name, id)
		if layers.Preloaded += "The user chose this skill for the session. Follow it.\n" + text + "\n"; err != nil {
			return setup, nil, err
		}
	}
	if opts.Warn == nil {
		opts.Warn = func(text string) { r.engine.Log.Warn(text) }
	}
	if !r.isLocal() {
		layers.Elsewhere = r.Confinement() + " They and the file tools begin in " + r.shell.Place.Dir(setup.Dir) + " there."
	}
	if layers.Bare = opts.Bare; opts.TellID {
		layers.Session = id
	}
	sections, err := prompt.Build(layers, opts.Warn)
	r.learnFiles(setup.Dir)
	setup.System = r.mask(sections.String())
	return setup, sections, err
}

// adopt gives a session that came from Hermes a prompt, tools and the current
// directory, when it is first used.
func (r *Runtime) adopt(ctx context.Context, id string) error {
	row, err := r.store.Get(ctx, id)
	if err != nil || row.Dir != "" {
		return nil // a failure shows in what follows
	}
	model, err := r.Model(ctx, id)
	if err != nil {
		return err
	}
	setup, _, err := r.setup(ctx, id, SessionOptions{Source: row.Source, Parent: row.Parent}, model)
	if setup.Model = row.Model; err != nil {
		return err
	}
	return r.store.Adopt(ctx, id, setup)
}

// adopted is some work on a session, which is adopted first.
func (r *Runtime) adopted(ctx context.Context, id string, work iter.Seq2[core.Event, error]) iter.Seq2[core.Event, error] {
	return func(yield func(core.Event, error) bool) {
		if err := r.adopt(ctx, id); err != nil {
			yield(core.Event{}, err)
			return
		}
		work(yield)
	}
}
