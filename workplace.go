package talaria

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/backend"
	"github.com/talaria/talaria/internal/backend/local"
	"github.com/talaria/talaria/internal/backend/remote"
	"github.com/talaria/talaria/internal/cond"
	"github.com/talaria/talaria/internal/config"
	"github.com/talaria/talaria/internal/guard"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/policy"
	"github.com/talaria/talaria/internal/prompt"
	"github.com/talaria/talaria/internal/sandbox"
	"github.com/talaria/talaria/internal/secrets"
	"github.com/talaria/talaria/internal/tools/shell"
)

// openBackend chooses where commands run and files live. It starts nothing.
func (r *Runtime) openBackend() error {
	cfg, options := r.settings, r.settings.Terminal.Common
	root, profile := config.Locate(cfg.Home)
	userHome, unset := os.UserHomeDir()
	if unset != nil { // as in a system service
		if account, err := user.Current(); err == nil {
			userHome = account.HomeDir
		}
	}
	r.policy.Planner = &sandbox.Planner{Home: cfg.Home, Root: root, UserHome: userHome, Getenv: os.Getenv, Network: options.Network}
	r.shell = &shell.Shell{Config: shell.Config{
		Options: options, Confined: func() bool { return r.policy.Setting() == policy.Sandboxed },
		Grants: r.standing, Getenv: cfg.Getenv, Masker: cfg.Vault.Masker, Notify: r.notify,
	}}
	if !r.isLocal() {
		r.policy.Setting = func() policy.Setting {
			return cond.Pick(cfg.Terminal.Remote.Isolated(options.Backend), policy.Isolated, policy.Remote)
		}
		shared, err := remote.Open(options, cfg.Terminal.Remote, cfg.Home, cfg.Getenv)
		r.shell.Place = &remote.Router{Shared: shared}
		return err
	}
	here := local.New(r.policy.Planner, options.Sandbox, func() []string { return append(secrets.Clean(os.Environ()), config.ProfileVariable+"="+profile) })
	r.shell.Place, r.policy.Setting = here, func() policy.Setting {
		if !options.Sandbox {
			return policy.Unconfined
		} else if !here.Confines() {
			return policy.Bare
		}
		return policy.Sandboxed
	}
	return nil
}

func (r *Runtime) isLocal() bool { return r.settings.Terminal.Common.Backend == "local" }

// Confinement says where commands run, and what holds them, in a sentence.
func (r *Runtime) Confinement() string {
	return map[policy.Setting]string{
		policy.Sandboxed: "Commands run in the sandbox" + cond.Pick(r.settings.Terminal.Common.Network, ".", ", with no network."), policy.Bare: noSandbox, policy.Unconfined: "Commands run with the sandbox switched off.",
		policy.Remote: "Commands run on the " + r.settings.Terminal.Common.Backend + " backend.", policy.Isolated: "Commands run in an isolated " + r.settings.Terminal.Common.Backend + " container.",
	}[r.policy.Setting()]
}

// Confined says the same in a word or two, and whether anything holds them.
func (r *Runtime) Confined() (label string, held bool) {
	switch setting := r.policy.Setting(); setting {
	case policy.Sandboxed:
		return "sandbox", true
	case policy.Bare, policy.Unconfined:
		return "no sandbox", false
	default:
		return r.settings.Terminal.Common.Backend, setting == policy.Isolated
	}
}

const noSandbox = "This system has no sandbox, so every command that could change something is asked about. Use the docker backend, or set terminal.sandbox to off to accept the risk."

// Workspace returns the folder for sessions that no person launched from a directory, such
// as scheduled ones: terminal.cwd if that is an absolute path, or else workspace in the home.
func (r *Runtime) Workspace() (string, error) {
	dir := r.settings.Terminal.Common.Dir
	if filepath.IsAbs(dir) && r.isLocal() {
		return dir, nil
	}
	dir = filepath.Join(r.Home(), "workspace")
	return dir, os.MkdirAll(dir, 0o700)
}

// Enclose makes the folder dir a throwaway workspace until leave is called: it has no checkpoints,
// and on a remote backend a container of its own. image and cwd, if set, choose that container's
// image and where commands begin. On this machine cwd is the workspace, in place of dir.
func (r *Runtime) Enclose(ctx context.Context, dir, image, cwd string) (workspace string, leave func() error, err error) {
	cfg, remove := r.settings, func() error { return nil }
	switch dir, err = filepath.Abs(dir); {
	case err != nil:
		return "", nil, err
	case !r.isLocal():
		own, err := remote.OpenEnclosed(ctx, cfg.Terminal.Common, cfg.Terminal.Remote, cfg.Home, cfg.Getenv, dir, image, cwd)
		if err != nil {
			return "", nil, err
		}
		remove = r.shell.Place.(*remote.Router).Add(dir, own)
	case image != "":
		return "", nil, errors.New("an image needs a container, and terminal.backend is local; set it to docker")
	case cwd != "":
		if info, err := os.Stat(paths.Abs(".", cwd)); err != nil || !info.IsDir() {
			return "", nil, fmt.Errorf("the cwd %s is not a folder; create it", cwd)
		}
		return paths.Abs(".", cwd), remove, nil
	}
	r.enclosed.Store(dir, true)
	return dir, func() error {
		r.enclosed.Delete(dir)
		r.known.Lock()
		delete(r.known.stamps, dir)
		delete(r.known.top, dir)
		delete(r.known.below, dir)
		r.known.Unlock()
		return remove()
	}, nil
}

// filesAt returns the file system in which a call finds a path. Saved outputs and skills are on this machine, wherever commands run.
func (r *Runtime) filesAt(ctx context.Context, inv core.Invocation, path string) backend.Files {
	if r.isLocal() {
		return r.localFiles(ctx, inv.Session)
	} else if path != "" && (paths.Within(paths.Real(inv.Scratch), paths.Real(path)) || paths.Within(paths.Real(filepath.Join(r.Home(), "skills")), paths.Real(path))) {
		return local.Files{}
	}
	return r.shell.Place.Files(ctx, inv.Workspace)
}

// hidden returns a test for what a walk through a folder must pass over.
func (r *Runtime) hidden(ctx context.Context, inv core.Invocation) func(string, fs.FileInfo) bool {
	if !r.isLocal() {
		return func(path string, _ fs.FileInfo) bool {
			return !paths.Within(r.Home(), path) && sandbox.IsCredential(path)
		}
	}
	standing, _ := r.standing(ctx, inv.Session) // without them it hides more
	return r.policy.Hidden(inv.Session, inv.Workspace, standing)
}

// backendDir is a session's directory where its commands run. Until one changes it, that is the backend's first.
func (r *Runtime) backendDir(workspace, dir string) string {
	if dir == workspace {
		return r.shell.Place.Dir(workspace)
	}
	return dir
}

// guarded surrounds a tool: it starts in the backend's directory, what it changes has a
// checkpoint, and what it returns is masked.
func (r *Runtime) guarded(tool core.Tool) core.Tool {
	placed := func(inv core.Invocation) core.Invocation {
		inv.Remote, inv.Dir = !r.isLocal(), r.backendDir(inv.Workspace, inv.Dir)
		return inv
	}
	effects := func(inv core.Invocation) (core.Effects, error) {
		if tool.Effects == nil {
			return core.Effects{}, nil
		}
		e, err := tool.Effects(placed(inv))
		if mark := r.settings.Vault.Masker.MarkIn(string(inv.Args)); mark != "" && len(e.Writes)+len(e.Commands) > 0 {
			err = fmt.Errorf("nothing was done: %s stands for a value that you cannot see, and is not that value. "+
				"Patch only the text around it, or have a command read it from its variable or file", mark)
		}
		return e, err
	}
	preview := func(ctx context.Context, inv core.Invocation) string {
		if tool.Preview == nil {
			return ""
		}
		e, _ := effects(inv)
		r.learnFiles(inv.Workspace, e.Writes...)
		return r.mask(tool.Preview(ctx, placed(inv)))
	}
	return core.Tool{ToolSpec: tool.ToolSpec, Effects: effects, Preview: preview, Run: func(ctx context.Context, inv core.Invocation) (core.Output, error) {
		e, _ := effects(inv) // the gate has seen any error
		if err := r.claimFiles(ctx, inv.Session, e); err != nil {
			return core.Output{}, err
		}
		r.learnBelow(inv.Workspace)
		r.learnFiles(inv.Workspace, e.Reads...)
		notice, show := r.checkpoint(ctx, inv, e), inv.Progress
		inv.Progress = func(text string) { show(r.mask(text)) }
		return r.hooked(ctx, tool.Name, placed(inv), func() (core.Output, error) {
			out, err := tool.Run(ctx, placed(inv))
			r.learnFiles(inv.Workspace) // the call may have fetched some
			out.Text, out.Detail, out.Notice = r.mask(out.Text), r.mask(out.Detail), r.mask(strings.TrimSpace(notice+" "+out.Notice))
			return out, r.maskError(err)
		})
	}}
}

// nestedContext is for this machine only: the paths of another mean nothing here.
func (r *Runtime) nestedContext(workspace, path string, known func(string) bool) (files, notes []string, warning string) {
	if r.isLocal() {
		files, notes = prompt.Nested(workspace, path, known, func(text string) { warning = strings.TrimSpace(warning + " " + text) })
	}
	for i, note := range notes {
		notes[i] = r.mask(note)
	}
	return files, notes, warning
}

// HTTPClient returns a client for a tool that fetches what a model names. At every hop it
// refuses private addresses, unless security.allow_private_urls is set.
func (r *Runtime) HTTPClient() *http.Client { return guard.Client(r.settings.Security.AllowPrivate) }
