// Package policy answers one question: may this call run?
//
// It judges the paths that a tool declares. Commands are not judged, so it is
// no boundary against a model that has the terminal.
package policy

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/talaria/talaria/core"
	"github.com/talaria/talaria/internal/paths"
)

// The agent's own controls, by their names in the home.
var (
	unreadable = []string{"state.db", "state.db-wal", "state.db-shm", "search.db", "backups", ".env", "auth.json"}
	unwritable = append([]string{"config.yaml", "locks", "active_profile"}, unreadable...)
	learned    = []string{"memories", "skills"}
)

// Policy is the built-in gate of one home.
type Policy struct {
	Home string
	// Root is the first home, which has the other profiles below it.
	Root string
}

// foreign reports whether a path is another profile's.
func (p Policy) foreign(path string) bool {
	home, root, target := paths.Real(p.Home), paths.Real(p.Root), paths.Real(path)
	if home == root {
		return paths.Within(filepath.Join(root, "profiles"), target)
	}
	return paths.Within(root, target) && !paths.Within(home, target)
}

// Judge implements [core.Gate].
func (p Policy) Judge(_ context.Context, proposal core.Proposal) core.Verdict {
	for _, path := range slices.Concat(proposal.Effects.Reads, proposal.Effects.Writes) {
		if p.foreign(path) {
			return core.Verdict{Decision: core.Deny, Reason: path + " belongs to another profile"}
		}
	}
	for _, path := range proposal.Effects.Reads {
		if p.isControl(path, unreadable) {
			return core.Verdict{Decision: core.Deny, Reason: path + " is Talaria's own, and tools cannot read it"}
		}
	}
	var verdict core.Verdict
	for _, path := range proposal.Effects.Writes {
		if p.isControl(path, unwritable) {
			return core.Verdict{Decision: core.Deny, Reason: path + " is Talaria's own, and only the user can change it"}
		}
		if p.isControl(path, learned) {
			return core.Verdict{Decision: core.Deny, Reason: path + " changes only through the memory and skill_manage tools, so that the user can undo it"}
		}
		target := paths.Real(path)
		if !paths.Within(paths.Real(proposal.Workspace), target) && !paths.Within(paths.Real(os.TempDir()), target) {
			if verdict.Reason != "" {
				verdict.Reason += "; "
			}
			verdict.Decision = core.AskFirst
			verdict.Reason += fmt.Sprintf("write to %s, outside the workspace", target)
		}
	}
	return verdict
}

// Hidden returns a test for the files that a tool must skip as it walks a folder.
func (p Policy) Hidden() func(path string, info os.FileInfo) bool {
	isControl, dir, foreign := p.sameFileAs(unreadable), "", false
	return func(path string, info os.FileInfo) bool {
		if filepath.Dir(path) != dir {
			dir = filepath.Dir(path)
			foreign = p.foreign(dir)
		}
		return foreign || isControl(info)
	}
}

func (p Policy) isControl(path string, names []string) bool {
	if info, err := os.Stat(path); err == nil && p.sameFileAs(names)(info) {
		return true
	}
	home, target := paths.Real(p.Home), paths.Real(path)
	return slices.ContainsFunc(names, func(name string) bool { return paths.Within(filepath.Join(home, name), target) })
}

// sameFileAs sees through hard links and case-blind file systems. It only ever
// stats: opening the database would drop SQLite's locks.
func (p Policy) sameFileAs(names []string) func(os.FileInfo) bool {
	var controls []os.FileInfo
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(p.Home, name)); err == nil {
			controls = append(controls, info)
		}
	}
	return func(info os.FileInfo) bool {
		return slices.ContainsFunc(controls, func(control os.FileInfo) bool { return os.SameFile(control, info) })
	}
}
