package sandbox

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/talaria/talaria/internal/paths"
)

// The grants that widen a sandbox. The first three are followed by a path or a name.
const (
	GrantRead    = "read:"
	GrantWrite   = "write:"
	GrantEnv     = "env:"
	GrantNetwork = "network"
	GrantOutside = "unsandboxed"
)

const (
	runsLater  = "run or obeyed later, outside the sandbox"
	credential = "a store of credentials"
	wayOut     = "a way out of the sandbox"
)

// These lie below the user's home. A plus stands for a space.
const (
	credentials = `.ssh .gnupg .aws .azure .kube .docker .password-store .netrc .git-credentials .pgpass .my.cnf .pypirc .vault-token .env
		.config/gcloud .config/gh .config/glab-cli .config/hub .config/op .config/rclone .config/sops .config/git/credentials .config/github-copilot
		.config/himalaya .config/google-chrome .config/chromium .config/BraveSoftware .mozilla .thunderbird .local/share/keyrings .local/share/kwalletd
		.cargo/credentials .cargo/credentials.toml .gem/credentials .terraform.d/credentials.tfrc.json .cache/huggingface/token .cache/huggingface/stored_tokens
		.hermes .talaria .claude/.credentials.json .codex/auth.json .modal.toml .bash_history .zsh_history .Xauthority
		Library/Keychains Library/Cookies Library/Safari Library/Application+Support/Google/Chrome Library/Application+Support/Firefox
		snap/firefox snap/chromium AppData/Local/Google/Chrome AppData/Local/Microsoft/Edge AppData/Roaming/Mozilla AppData/Roaming/gcloud AppData/Roaming/GitHub+CLI`
	startUp = `.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases .zshenv .zprofile .zshrc .zlogin .zlogout .gitconfig
		.xprofile .xinitrc .pam_environment .vimrc .tmux.conf .npmrc .ssh bin Library/LaunchAgents`
	caches = `.cache Library/Caches go/pkg .npm .cargo/registry .cargo/git .m2/repository .gradle/caches .gradle/wrapper .gradle/daemon .gradle/native
		.ivy2 .ccache .pub-cache .nuget/packages .bun/install/cache .yarn/berry/cache .local/share/pnpm/store .pnpm-store`
)

// Planner makes the plans of one Talaria home.
type Planner struct {
	// Home is the profile's, and Root the first home.
	Home, Root string
	UserHome   string
	Getenv     func(string) string
	Network    bool

	base sync.Map // by session
}

// Plan returns what a session may touch, with some grants. Most of it is worked out once
// for each session, so a repository that the agent makes is its own to configure.
func (p *Planner) Plan(session, workspace string, grants []string) Plan {
	base, ok := p.base.Load(session)
	if !ok {
		base, _ = p.base.LoadOrStore(session, p.survey(session, paths.Real(workspace)))
	}
	plan := Plan{slices.Clone(base.([]Rule)), p.Network || slices.Contains(grants, GrantNetwork)}
	for _, grant := range grants { // first, so that a grant of the hooks themselves prevails
		if path, writes := strings.CutPrefix(grant, GrantWrite); writes && filepath.IsAbs(path) && paths.Real(path) == path {
			for _, dir := range gitFolders(path) {
				plan.addRepository(dir)
			}
		}
	}
	for _, grant := range grants {
		path, writes := strings.CutPrefix(grant, GrantWrite)
		path, reads := strings.CutPrefix(path, GrantRead)
		// A link that has taken a granted path's place leads nowhere.
		if now := plan.At(path); !filepath.IsAbs(path) || now.Fixed || paths.Real(path) != path {
			continue
		} else if writes {
			// A plain file then needs no mount of its own, which would keep it from being replaced.
			info, err := os.Stat(path)
			plan.add(Rule{Path: path, Access: Writable, Sockets: err == nil && !info.Mode().IsRegular()})
		} else if reads && now.Access == Hidden && now.Why != wayOut { // a socket is written to
			plan.add(Rule{Path: path})
		}
	}
	return plan
}

// Forget frees what was worked out for a session.
func (p *Planner) Forget(session string) { p.base.Delete(session) }

// Run is the folder in which a session's shells leave their state.
func (p *Planner) Run(session string) string { return filepath.Join(p.Home, "scratch", session, "run") }

func (p *Planner) survey(session, workspace string) []Rule {
	var plan Plan
	user, own := paths.Real(p.UserHome), paths.Real(p.Root)
	for _, dir := range p.temporary(workspace, user) {
		plan.add(Rule{Path: dir, Access: Writable})
	}
	plan.add(Rule{Path: user, Why: "outside the workspace"})
	if !within(own, workspace) || isSpare(paths.Real(p.Home), workspace) {
		plan.add(Rule{Path: workspace, Access: Writable})
	}
	p.addUserHome(&plan, workspace, user)
	for _, dir := range repositories(workspace) {
		plan.addRepository(dir)
	}
	for dir := range strings.FieldsSeq("/etc /usr /bin /sbin /lib /boot /proc /sys /dev") {
		if within(workspace, dir) {
			plan.add(Rule{Path: dir, Why: runsLater})
		}
	}
	for _, path := range waysOut(p.Getenv) {
		if !within(workspace, path) || within(workspace, user) {
			plan.add(Rule{Path: path, Access: Hidden, Why: wayOut})
		}
	}
	p.addOwn(&plan, session, workspace)
	return plan.Rules
}

// isSpare reports whether a folder lies in a home, and is none of those that Talaria keeps there.
func isSpare(home, dir string) bool {
	const kept = ". backups cache checkpoints cron hooks locks logs mcp-tokens memories outbox people platforms plugins profiles sandboxes scratch scripts sessions skills"
	top, _, _ := strings.Cut(paths.Show(home, dir), "/")
	return within(home, dir) && dir != home && !slices.Contains(strings.Fields(kept), strings.ToLower(top))
}

// temporary leaves out the usual folders if TMPDIR says that the user's things are kept in them.
func (p *Planner) temporary(workspace, user string) []string {
	chosen := p.Getenv("TMPDIR")
	return append(slices.DeleteFunc([]string{"/tmp", "/var/tmp", "/dev/shm"}, func(dir string) bool {
		return chosen != "" && (within(paths.Real(dir), workspace) || within(paths.Real(dir), user))
	}), cmp.Or(chosen, os.TempDir()))
}

func (p *Planner) addUserHome(plan *Plan, workspace, user string) {
	atHome := within(workspace, user)
	if atHome {
		plan.add(Rule{Path: user, Access: Writable})
		entries, _ := os.ReadDir(user)
		for _, entry := range entries {
			if entry.Name()[0] == '.' {
				plan.add(Rule{Path: filepath.Join(user, entry.Name()), Why: runsLater})
			}
		}
	}
	for name := range strings.FieldsSeq(startUp) { // wherever links have put them
		if path := paths.Real(filepath.Join(user, name)); path != workspace {
			plan.add(Rule{Path: path, Why: runsLater})
		}
	}
	for _, dir := range p.caches(user) {
		if _, err := os.Stat(dir); err == nil && (!atHome || within(user, paths.Real(dir))) { // at home, a command could have made it a link
			plan.add(Rule{Path: dir, Access: Writable})
		}
	}
	hidden := strings.Fields(credentials)
	if npmrc, _ := os.ReadFile(filepath.Join(user, ".npmrc")); bytes.Contains(npmrc, []byte("_auth")) || bytes.Contains(npmrc, []byte("_password")) {
		hidden = append(hidden, ".npmrc")
	}
	for _, name := range hidden {
		path := filepath.Join(user, strings.ReplaceAll(name, "+", " "))
		if _, err := os.Lstat(path); err == nil {
			plan.add(Rule{Path: path, Access: Hidden, Why: credential})
		} else {
			plan.Rules = append(plan.Rules, Rule{Path: path, Access: Hidden, Why: credential})
		}
	}
}

// caches makes those of the installed tools, as a command could not.
func (p *Planner) caches(user string) []string {
	dirs := []string{p.Getenv("XDG_CACHE_HOME"), p.Getenv("GOCACHE"), p.Getenv("GOMODCACHE"), p.Getenv("npm_config_cache"), p.Getenv("PIP_CACHE_DIR"), p.Getenv("UV_CACHE_DIR")}
	for _, dir := range filepath.SplitList(p.Getenv("GOPATH")) {
		dirs = append(dirs, filepath.Join(dir, "pkg"))
	}
	needed := slices.Clone(dirs)
	for program, name := range map[string]string{"sh": ".cache", "go": "go/pkg", "npm": ".npm", "cargo": ".cargo/registry", "mvn": ".m2/repository"} {
		if _, missing := os.Stat(filepath.Join(user, name)); missing != nil && (program != "go" || p.Getenv("GOPATH") == "") {
			if _, err := exec.LookPath(program); err == nil {
				needed = append(needed, filepath.Join(user, name))
			}
		}
	}
	for _, dir := range slices.DeleteFunc(needed, func(dir string) bool { return !filepath.IsAbs(dir) }) {
		_ = os.MkdirAll(dir, 0o755) // without it, the tool will say what it lacks
	}
	if runtime.GOOS == "darwin" { // the compilers' module caches lie beside the temporary folder
		dirs = append(dirs, filepath.Join(os.TempDir(), "..", "C"))
	}
	for name := range strings.FieldsSeq(caches) {
		dirs = append(dirs, filepath.Join(user, name))
	}
	return dirs
}

func (p *Planner) addOwn(plan *Plan, session, workspace string) {
	const why = "Talaria's own"
	plan.add(Rule{Path: p.Root, Access: Hidden, Why: why, Fixed: true})
	// People link these in from elsewhere.
	for _, name := range []string{".", ".env", "auth.json", "config.yaml", "state.db"} {
		plan.add(Rule{Path: filepath.Join(p.Home, name), Access: Hidden, Why: why, Fixed: true})
	}
	plan.add(Rule{Path: filepath.Join(p.Home, "memories"), Access: Hidden, Why: "reached only through the memory tool", Fixed: true})
	if skills := paths.Real(filepath.Join(p.Home, "skills")); !within(skills, workspace) || within(paths.Real(p.Root), workspace) {
		plan.add(Rule{Path: skills, Why: "changed only through skill_manage", Fixed: true})
	}
	_ = os.MkdirAll(p.Run(session), 0o700) // a command that needs it will say so
	plan.add(Rule{Path: filepath.Dir(p.Run(session)), Why: why, Fixed: true})
	plan.add(Rule{Path: p.Run(session), Access: Writable})
	plan.add(Rule{Path: filepath.Join(p.Home, "workspace"), Access: Writable})
}

// IsCredential reports whether a path, on whatever machine, is named like a store of credentials.
func IsCredential(path string) bool {
	return slices.ContainsFunc(strings.Fields(credentials), func(name string) bool {
		return strings.Contains(filepath.ToSlash(path)+"/", "/"+strings.ReplaceAll(name, "+", " ")+"/")
	})
}
