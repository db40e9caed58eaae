package talaria

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/store"
)

// SessionOptions describes a new session. Every field is optional.
type SessionOptions struct {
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
}

// Create stores a new session and returns its id. The prompt and the tools are
// fixed from here on.
func (r *Runtime) Create(ctx context.Context, opts SessionOptions) (string, error) {
	setup := core.Setup{Source: cmp.Or(opts.Source, "library"), Parent: opts.Parent, Job: opts.Job}
	chosen, err := r.chooseTools(setup.Source, opts.Toolsets)
	if err != nil {
		return "", err
	}
	if setup.Dir, err = filepath.Abs(opts.Dir); err != nil {
		return "", err
	}
	if info, err := os.Stat(setup.Dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("the workspace %s is not a folder", setup.Dir)
	}
	model, err := r.Model(ctx, "")
	if err != nil {
		return "", err
	}
	setup.Model = model.Name
	layers := prompt.Layers{Home: r.settings.Home, Dir: setup.Dir, Source: setup.Source, Model: model.Name, FileLimit: r.settings.ContextFileChars}
	// A small window has no room for long files.
	layers.FileLimit = min(layers.FileLimit, max(model.Window/4, 1000))
	for _, tool := range chosen {
		setup.Tools, layers.Tools = append(setup.Tools, tool.ToolSpec), append(layers.Tools, tool.Name)
	}
	if setup.System, err = prompt.Build(layers); err != nil {
		return "", err
	}
	return r.store.Create(ctx, setup, r.engine.Now())
}

// chooseTools is strict about names given for this run, and lenient about those
// in the settings, which may have come from Hermes.
func (r *Runtime) chooseTools(source string, names []string) ([]core.Tool, error) {
	strict := names != nil
	if !strict {
		var set bool
		if names, set = r.settings.PlatformToolsets[source]; !set {
			names = r.settings.Toolsets
		}
		names = append(slices.Clip(names), customToolset)
	}
	chosen, unknown := r.toolsets.Select(names)
	if strict && unknown != nil {
		return nil, fmt.Errorf("%w %q; choose from %s", ErrNoToolset, unknown[0], strings.Join(r.toolsets.Names(), ", "))
	}
	return slices.DeleteFunc(chosen, func(tool core.Tool) bool {
		_, enabled := r.engine.Tools[tool.Name]
		return !enabled
	}), nil
}

// Session describes a stored session.
type Session struct {
	ID      string
	Source  string
	Parent  string
	Dir     string
	Model   string // the one that it began with
	Created time.Time
	Updated time.Time // when its last input arrived
}

// Filter narrows [Runtime.List]. Empty fields match everything.
type Filter struct {
	ID     string
	Source string
	Limit  int // the default is 20
}

// List returns sessions, the one with the newest input first. A session that has
// had no input is found only by its ID.
func (r *Runtime) List(ctx context.Context, f Filter) ([]Session, error) {
	f.Limit = cmp.Or(max(f.Limit, 0), 20)
	rows, err := r.store.List(ctx, store.Filter(f))
	sessions := make([]Session, len(rows))
	for i, row := range rows {
		sessions[i] = Session(row)
	}
	return sessions, err
}
