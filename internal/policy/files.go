package policy

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/paths"
	"github.com/talaria/talaria/internal/sandbox"
)

// files judges the paths that a tool declares, and what a command asks for beyond the sandbox.
func (p Policy) files(proposal core.Proposal, standing []string) (concerns []concern) {
	e, setting := proposal.Effects, p.Setting()
	if len(e.Commands) > 0 {
		e.Reads = nil // the folder that it runs in is the sandbox's business
	}
	if len(e.Reads)+len(e.Writes)+len(e.Grants) == 0 {
		return nil
	}
	plan := p.Planner.Plan(proposal.Session, proposal.Workspace, standing)
	for _, grant := range e.Grants {
		if setting == Sandboxed || strings.HasPrefix(grant, sandbox.GrantEnv) {
			concerns = append(concerns, p.need(plan, grant, e.Commands, standing)...)
		}
	}
	for i, path := range slices.Concat(e.Reads, e.Writes) {
		if writes := i >= len(e.Reads); setting < Remote {
			concerns = append(concerns, p.local(plan, path, writes)...)
		} else if saved := paths.Within(p.Planner.Home, path) && plan.At(paths.Real(path)).Access != sandbox.Hidden; setting == Remote && (writes || !saved) {
			concerns = append(concerns, remote(p.Dir(proposal.Workspace), path, writes)...)
		}
	}
	return concerns
}

func (p Policy) need(plan sandbox.Plan, grant string, commands, standing []string) []concern {
	c := concern{grant: grant, widens: true}
	switch kind, subject, _ := strings.Cut(grant, ":"); {
	case kind+":" == sandbox.GrantRead || kind+":" == sandbox.GrantWrite:
		return p.local(plan, subject, kind+":" == sandbox.GrantWrite)
	case grant == sandbox.GrantNetwork && plan.Network:
		return nil
	case grant == sandbox.GrantNetwork:
		c.reason = "use the network"
	case grant == sandbox.GrantOutside:
		// An answer that lasts is for that one command.
		if c.reason = "leave the sandbox"; !slices.Contains(standing, grant) {
			c.grant += ":" + strings.Join(commands, "\n")
		}
	default:
		c.reason = "pass on the variable " + subject
	}
	return []concern{c}
}

func (p Policy) local(plan sandbox.Plan, path string, writes bool) []concern {
	target := paths.Real(path)
	rule, widens := plan.At(target), p.Setting() != Unconfined
	if info, err := os.Stat(target); err == nil && p.isOwn()(target, info) {
		rule = sandbox.Rule{Access: sandbox.Hidden, Why: "Talaria's own", Fixed: true}
	}
	switch why := cmp.Or(rule.Why, "outside the workspace"); {
	case rule.Access == sandbox.Writable, rule.Access == sandbox.ReadOnly && !writes:
		return nil
	case rule.Fixed:
		return []concern{{decision: core.Deny, reason: path + " is " + why}}
	case writes:
		return []concern{{reason: "write to " + target + ", which is " + why, grant: sandbox.GrantWrite + target, widens: widens}}
	default:
		return []concern{{reason: "read " + target + ", which is " + why, grant: sandbox.GrantRead + target, widens: widens}}
	}
}

// RemoteRules name what is asked about the files of another machine.
var RemoteRules = []string{"remote credentials", "remote files"}

// remote can judge a path only by its name.
func remote(dir, path string, writes bool) []concern {
	switch {
	case sandbox.IsCredential(path):
		return []concern{{reason: "use " + path + ", which is a store of credentials", grant: GrantRule + RemoteRules[0]}}
	case writes && !paths.Within(dir, path) && !paths.Within("/tmp", path):
		return []concern{{reason: "write to " + path + ", which is outside the workspace", grant: GrantRule + RemoteRules[1]}}
	}
	return nil
}

// Hidden returns a test for the files that a tool must skip as it walks a folder.
func (p Policy) Hidden(session, workspace string, standing []string) func(path string, info fs.FileInfo) bool {
	plan, isOwn, dir, resolved := p.Planner.Plan(session, workspace, standing), p.isOwn(), "", ""
	return func(path string, info fs.FileInfo) bool {
		if filepath.Dir(path) != dir {
			dir = filepath.Dir(path)
			resolved = paths.Real(dir)
		}
		path = filepath.Join(resolved, filepath.Base(path))
		return plan.At(path).Access == sandbox.Hidden || isOwn(path, info)
	}
}

// isOwn sees through hard links, and knows that our keys are in our process too. It only
// ever stats: opening the database would drop SQLite's locks.
func (p Policy) isOwn() func(path string, info fs.FileInfo) bool {
	var own []fs.FileInfo
	for name := range strings.FieldsSeq("state.db state.db-wal state.db-shm search.db .env auth.json config.yaml") {
		if info, err := os.Stat(filepath.Join(p.Planner.Home, name)); err == nil {
			own = append(own, info)
		}
	}
	return func(path string, info fs.FileInfo) bool {
		return strings.HasPrefix(path, "/proc/") && (info.Name() == "environ" || info.Name() == "mem") ||
			slices.ContainsFunc(own, func(other fs.FileInfo) bool { return os.SameFile(other, info) })
	}
}
